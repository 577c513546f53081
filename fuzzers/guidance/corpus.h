// The inputs of guided campaigns that reached a feature first, in a folder. docs/campaigns.md.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tridiff {

struct GuidedInput {
  std::string bytes;   // kInputSize of them
  std::string kernel;  // a hash of what is compiled for them, which names their file
};

// Any number of threads may use one at once, and several campaigns its folder.
class Corpus {
 public:
  struct Entry {
    std::string bytes;
    std::vector<std::uint32_t> counters;  // its features, as numbers from 1
  };

  struct Reception {
    bool kept;
    std::vector<std::uint32_t> counters;
  };

  // `setup` names all that decides which features an input has. Those stored under another are stale.
  // Beyond `most` files the oldest go. Throws BadInput for a damaged file, or CannotTest.
  Corpus(std::filesystem::path folder, std::string setup, std::size_t most = 4000);

  // False if this kernel is in the corpus or was claimed before.
  bool claim(const std::string& kernel);
  // Keeps the input if a feature is new.
  Reception offer(const GuidedInput& input, const std::vector<std::string>& features);
  // A stale input, the latest first. Its file stays until it is retired.
  std::optional<GuidedInput> take_stale();
  void retire(const GuidedInput& stale);

  // Up to `count` of the entries with known features, from the `first` in their order of arrival.
  std::vector<Entry> entries(std::size_t first, std::size_t count) const;
  std::size_t files() const;

 private:
  std::filesystem::path file_of(const std::string& kernel) const;
  std::vector<std::uint32_t> learn(const std::string& bytes, const std::vector<std::string>& features);
  void load(const std::filesystem::path& file);
  void remove(std::string kernel);

  std::filesystem::path folder_;
  std::string setup_;
  std::size_t most_;
  mutable std::mutex mutex_;
  std::map<std::string, std::uint32_t> counters_;  // by feature
  std::vector<Entry> entries_;
  std::deque<GuidedInput> stale_;
  std::set<std::string> claimed_;
  std::set<std::string> kept_;     // by this campaign
  std::deque<std::string> files_;  // the oldest first
};

}  // namespace tridiff
