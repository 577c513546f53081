#include "fuzzers/guidance/corpus.h"

#include <algorithm>

#include "fuzzers/guidance/guide_protocol.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "tridiff-input";
constexpr int kVersion = 1;
constexpr std::string_view kExtension = ".input";
constexpr std::size_t kMaxFileBytes = 1 << 20;

std::string to_hex(const std::string& bytes) {
  return fmt::format("{:02x}", fmt::join(std::vector<std::uint8_t>(bytes.begin(), bytes.end()), ""));
}

std::string from_hex(std::string_view hex) {
  if (hex.size() != 2 * kInputSize) throw BadInput("\"bytes\" must have {} hex digits", 2 * kInputSize);
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(parse_number<std::uint8_t>(hex.substr(i, 2), 16));
  return bytes;
}

}  // namespace

Corpus::Corpus(fs::path folder, std::string setup, std::size_t most)
    : folder_(std::move(folder)), setup_(std::move(setup)), most_(most) {
  std::error_code error;
  fs::create_directories(folder_, error);
  const fs::directory_iterator listing = error ? fs::directory_iterator() : fs::directory_iterator(folder_, error);
  if (error) throw CannotTest("cannot keep a corpus in {}: {}", folder_.string(), error.message());
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : listing) {
    if (entry.path().extension() == kExtension) files.emplace_back(entry.last_write_time(error), entry.path());
  }
  // The latest first: they were bred from the earlier ones, and often have all that those had.
  std::ranges::sort(files, std::greater());
  for (const auto& [time, file] : files) {
    try {
      load(file);
    } catch (const BadInput& damage) {
      // Another campaign may have just removed it.
      if (fs::exists(file, error)) throw BadInput("{}: {}; remove that file", file.string(), damage.what());
    }
  }
  // libFuzzer favours the entries that it gets last.
  std::ranges::reverse(entries_);
  while (files_.size() > most_) remove(files_.front());
}

void Corpus::load(const fs::path& file) {
  const Json json = parse_versioned(read_file(file, kMaxFileBytes), kFormat, kVersion);
  GuidedInput input{from_hex(as_text(member(json, "bytes"), "bytes")), file.stem()};
  files_.push_front(input.kernel);
  if (as_text(member(json, "setup"), "setup") != setup_) {
    stale_.push_back(std::move(input));
    return;
  }
  std::vector<std::string> features;
  for (const Json& feature : list_member(json, "features")) features.push_back(as_text(feature, "a feature"));
  const std::size_t before = entries_.size();
  learn(input.bytes, features);
  claimed_.insert(input.kernel);
  if (entries_.size() == before) remove(input.kernel);
}

fs::path Corpus::file_of(const std::string& kernel) const { return folder_ / (kernel + std::string(kExtension)); }

std::vector<std::uint32_t> Corpus::learn(const std::string& bytes, const std::vector<std::string>& features) {
  const std::size_t known = counters_.size();
  std::vector<std::uint32_t> counters;
  counters.reserve(features.size());
  for (const std::string& feature : features)
    counters.push_back(counters_.try_emplace(feature, counters_.size() + 1).first->second);
  if (counters_.size() > known) entries_.push_back({bytes, counters});
  return counters;
}

void Corpus::remove(std::string kernel) {  // NOLINT(performance-unnecessary-value-param): it may be one of files_
  std::error_code ignored;
  fs::remove(file_of(kernel), ignored);
  std::erase(files_, kernel);
}

bool Corpus::claim(const std::string& kernel) {
  const std::scoped_lock lock(mutex_);
  // Repeats are of recent kernels, so a long campaign need not remember all.
  constexpr std::size_t kMostClaimed = 100'000;
  if (claimed_.size() >= kMostClaimed) claimed_ = {files_.begin(), files_.end()};
  return claimed_.insert(kernel).second;
}

Corpus::Reception Corpus::offer(const GuidedInput& input, const std::vector<std::string>& features) {
  const std::scoped_lock lock(mutex_);
  const std::size_t before = entries_.size();
  std::vector<std::uint32_t> counters = learn(input.bytes, features);
  if (entries_.size() == before) return {false, std::move(counters)};
  write_file(file_of(input.kernel), json_text({{"format", kFormat},
                                               {"version", kVersion},
                                               {"setup", setup_},
                                               {"bytes", to_hex(input.bytes)},
                                               {"features", features}}) +
                                        "\n");
  kept_.insert(input.kernel);
  std::erase(files_, input.kernel);
  files_.push_back(input.kernel);
  if (files_.size() > most_) remove(files_.front());
  return {true, std::move(counters)};
}

std::optional<GuidedInput> Corpus::take_stale() {
  const std::scoped_lock lock(mutex_);
  if (stale_.empty()) return {};
  GuidedInput input = std::move(stale_.front());
  stale_.pop_front();
  return input;
}

void Corpus::retire(const GuidedInput& stale) {
  const std::scoped_lock lock(mutex_);
  if (!kept_.contains(stale.kernel)) remove(stale.kernel);
}

std::vector<Corpus::Entry> Corpus::entries(std::size_t first, std::size_t count) const {
  const std::scoped_lock lock(mutex_);
  const auto at = [&](std::size_t i) {
    return entries_.begin() + static_cast<std::ptrdiff_t>(std::min(i, entries_.size()));
  };
  return {at(first), at(first + count)};
}

std::size_t Corpus::files() const {
  const std::scoped_lock lock(mutex_);
  return files_.size();
}

}  // namespace tridiff
