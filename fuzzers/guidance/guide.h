// Chooses the cases of a guided campaign: libFuzzer's mutants, fresh inputs and stale ones.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "backends/core/toolchain.h"
#include "fuzzers/generator/policy.h"
#include "fuzzers/guidance/corpus.h"

namespace tridiff {

class Worker;

// A hash of all that decides which features an input has.
std::string corpus_setup(const GeneratorSettings& settings, const Toolchain& toolchain);

// For one thread, with a libFuzzer process of its own. Guides learn from each other through the corpus.
class Guide {
 public:
  Guide(const GeneratorSettings& settings, Corpus& corpus, const Installation& installation,
        const std::filesystem::path& scratch, std::uint64_t seed, const std::atomic<bool>* cancelled = nullptr);
  Guide(const Guide&) = delete;
  Guide& operator=(const Guide&) = delete;
  ~Guide();

  // The campaign's case with this index. Throws CannotTest if libFuzzer cannot be kept running, or Cancelled.
  Case next(std::uint64_t index);
  // The features of that case; none if it should not be bred from.
  void learn(const std::vector<std::string>& features);

 private:
  Case make(std::string bytes, std::string_view origin, std::uint64_t index);
  // These give nothing if the process is lost. The first sends it all that is new in the corpus.
  std::optional<std::string> mutant(std::uint64_t index);
  std::optional<std::string> ask(const std::vector<Corpus::Entry>& shared, std::uint64_t index);

  const GeneratorSettings& settings_;
  Corpus& corpus_;
  std::uint64_t seed_;
  std::unique_ptr<Worker> worker_;
  std::size_t sent_ = 0;  // of the corpus's entries, to the present process
  int losses_ = 0;        // of processes, in a row
  GuidedInput input_;
  bool is_mutant_ = false;
  bool breeds_next_ = false;
  bool replays_next_ = false;
  std::vector<std::uint32_t> reached_;  // by the last mutant
  std::optional<GuidedInput> stale_;    // what `input_` was stored as
};

}  // namespace tridiff
