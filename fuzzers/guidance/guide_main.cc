// tridiff-guide: libFuzzer as a worker. Its inputs go to the campaign's generator, and the features of
// their compilation come back as its only coverage. fuzzers/guidance/guide_protocol.h has the messages.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <list>
#include <random>
#include <span>
#include <vector>

#include "fuzzers/guidance/guide_protocol.h"
#include "support/channel.h"
#include "support/json.h"

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const std::uint8_t* data, std::size_t size));
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace tridiff {
namespace {

// libFuzzer's callbacks take no context, and it finds the counters by their section.
[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] alignas(64) std::array<std::uint8_t, kCounters> counters;

struct SharedInput {
  std::string input;
  std::vector<std::uint32_t> reached;
};
std::list<SharedInput> shared;

void count(const std::vector<std::uint32_t>& reached) {
  for (const std::uint32_t counter : reached) counters[counter % kCounters] = 1;
}

// Sends a reply and returns the next request, whose shared inputs it queues.
Json exchange(const Message& reply) {
  const std::optional<Message> message = send_message(kChannelFd, reply) ? receive_message(kChannelFd) : std::nullopt;
  if (!message) std::_Exit(0);  // libFuzzer takes exit() for a crash
  Json request = Json::parse(message->header);
  std::size_t at = 0;
  for (const Json& reached : request.at("shared")) {
    shared.push_back({message->payload.substr(at, kInputSize), reached});
    at += kInputSize;
  }
  return request;
}

int test(const std::uint8_t* data, std::size_t size) {
  if (size != kInputSize) {
    counters[0] = 1;  // libFuzzer's own first input, without which it would not start
  } else if (!shared.empty()) {
    count(shared.front().reached);
    shared.pop_front();
  } else {
    count(exchange({R"({"status": "input"})", std::string(data, data + size)}).at("reached"));
  }
  return 0;
}

// A shared input poses as a mutant, which is how it gets into libFuzzer's corpus without a compilation.
void mutate(std::span<std::uint8_t> input, std::size_t size, unsigned seed) {
  if (!shared.empty()) {
    std::ranges::copy(shared.front().input, input.begin());
    return;
  }
  std::mt19937 random(seed);
  std::ranges::generate(input.subspan(size), [&] { return static_cast<std::uint8_t>(random()); });
  // Nothing may move. Most choices change little, so fewer places than these seldom give a new feature.
  constexpr std::size_t kPlace = 4;
  for (int places = 16 << (random() % 4); places > 0; --places)
    LLVMFuzzerMutate(&input[random() % (kInputSize - kPlace + 1)], kPlace, kPlace);
}

}  // namespace
}  // namespace tridiff

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t /*max_size*/,
                                               unsigned seed) {
  tridiff::mutate({data, tridiff::kInputSize}, size, seed);
  return tridiff::kInputSize;
}

int main(int /*argc*/, char** argv) {
  const tridiff::Json first = tridiff::exchange({R"({"status": "ready"})"});
  std::vector<std::string> arguments{argv[0], "-seed=" + first.at("seed").dump(),
                                     "-max_len=" + std::to_string(tridiff::kInputSize), "-len_control=0",
                                     // Shared inputs would upset whatever is learned about a mutant's parent. Without
                                     // that, the latest finds breed most.
                                     "-mutate_depth=1", "-entropic=0", "-reduce_inputs=0",
                                     // The campaign keeps the limits, and no file is written here.
                                     "-timeout=0", "-rss_limit_mb=0", "-report_slow_units=2000000000",
                                     "-exact_artifact_path=/dev/null", "-verbosity=0"};
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });
  int count = static_cast<int>(arguments.size());
  argv = pointers.data();
  return LLVMFuzzerRunDriver(&count, &argv, tridiff::test);
}
