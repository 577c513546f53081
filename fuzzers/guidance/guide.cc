#include "fuzzers/guidance/guide.h"

#include <algorithm>

#include "backends/core/worker.h"
#include "fuzzers/generator/generator.h"
#include "fuzzers/guidance/guide_protocol.h"
#include "fuzzers/guidance/steering.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr double kAnswerSeconds = 10;
constexpr int kMostLosses = 5;
// In one request. It must fit the socket, or sending it to a process that hangs would block.
constexpr std::size_t kMostShared = 24;
// Generating is far cheaper than compiling, but not free.
constexpr int kMostRepeats = 4;

std::string fresh_input(std::uint64_t seed) {
  std::string bytes(kInputSize, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(mix(seed, i));
  return bytes;
}

// The same for cases that differ only in their data.
std::string kernel_hash(const Case& c) { return stable_hash(kernel_source(c) + launch_source(c, param_names(c))); }

// The case that the generator makes of these bytes.
Case generate_from(const GeneratorSettings& settings, std::string_view bytes) {
  const std::vector<std::uint8_t> data(bytes.begin(), bytes.end());
  Choices choices(data);
  return generate(settings, choices);
}

std::string steered_input(const GeneratorSettings& settings, std::uint64_t seed) {
  std::vector<std::uint8_t> bytes;  // of the candidate at hand
  const auto candidate = [&](std::uint64_t number) {
    const std::string input = fresh_input(mix(seed, number));
    bytes.assign(input.begin(), input.end());
    return Choices(bytes);
  };
  return fresh_input(mix(seed, choose_candidate(settings, seed, candidate)));
}

}  // namespace

std::string corpus_setup(const GeneratorSettings& settings, const Toolchain& toolchain) {
  std::string setup = fmt::format("{} {} {} {} {}", toolchain.fingerprint, kGeneratorVersion, settings.target.name,
                                  static_cast<int>(settings.profile), settings.input_sets);
  for (const Pattern& pattern : settings.target.avoid) setup += fmt::format(" {}", pattern.clauses);
  // Bytes can change their meaning with the build alone (see Choices), which a few cases show.
  for (std::uint64_t seed = 0; seed < 4; ++seed) setup += kernel_source(generate_from(settings, fresh_input(seed)));
  return stable_hash(setup);
}

Guide::Guide(const GeneratorSettings& settings, Corpus& corpus, const Installation& installation,
             const std::filesystem::path& scratch, std::uint64_t seed, const std::atomic<bool>* cancelled)
    : settings_(settings), corpus_(corpus), seed_(seed) {
  const std::filesystem::path program = installation.prefix / "bin" / "tridiff-guide";
  if (!std::filesystem::exists(program))
    throw CannotTest("{} is missing; install tridiff again, with TRIDIFF_GUIDE on", program.string());
  worker_ = std::make_unique<Worker>(Command{{program}}, scratch, cancelled);
}

Guide::~Guide() = default;

Case Guide::make(std::string bytes, std::string_view origin, std::uint64_t index) {
  Case c = generate_from(settings_, bytes);
  c.note = fmt::format("generator {}, guided, seed {}, index {}, {} input, target {}", kGeneratorVersion, seed_, index,
                       origin, settings_.target.name);
  input_ = {std::move(bytes), kernel_hash(c)};
  return c;
}

std::optional<std::string> Guide::mutant(std::uint64_t index) {
  for (;;) {
    const std::vector<Corpus::Entry> entries = corpus_.entries(sent_, kMostShared);
    sent_ += entries.size();
    if (sent_ == 0) return {};
    std::optional<std::string> bytes = ask(entries, index);
    if (!bytes || entries.size() < kMostShared) return bytes;
  }
}

std::optional<std::string> Guide::ask(const std::vector<Corpus::Entry>& shared, std::uint64_t index) {
  // To libFuzzer a seed of 0 means the time.
  Json request{{"seed", 1 + mix(seed_, index) % (1U << 30)},
               {"reached", std::exchange(reached_, {})},
               {"shared", Json::array()}};
  std::string inputs;
  for (const Corpus::Entry& entry : shared) {
    request["shared"].push_back(entry.counters);
    inputs += entry.bytes;
  }
  Reply reply;
  try {
    worker_->send(std::move(request), std::move(inputs));
    reply = worker_->receive(kAnswerSeconds);
  } catch (const CannotTest& error) {
    reply.log = error.what();
  }
  if (reply.payload.size() == kInputSize) {
    losses_ = 0;
    return reply.payload;
  }
  if (++losses_ == kMostLosses)
    throw CannotTest("tridiff-guide failed {} times in a row: {}", losses_, trim(reply.log));
  sent_ = 0;
  return {};
}

Case Guide::next(std::uint64_t index) {
  is_mutant_ = breeds_next_;
  for (int repeats = 0; is_mutant_ && repeats < kMostRepeats; ++repeats) {
    std::optional<std::string> bytes = mutant(index);
    if (!bytes) break;
    Case c = make(std::move(*bytes), "mutated", index);
    if (corpus_.claim(input_.kernel)) return c;
  }
  is_mutant_ = false;
  if (replays_next_) stale_ = corpus_.take_stale();
  replays_next_ = !replays_next_;
  Case c =
      stale_ ? make(stale_->bytes, "stored", index) : make(steered_input(settings_, mix(seed_, index)), "fresh", index);
  corpus_.claim(input_.kernel);
  return c;
}

void Guide::learn(const std::vector<std::string>& features) {
  Corpus::Reception reception = corpus_.offer(input_, features);
  if (is_mutant_) reached_ = std::move(reception.counters);
  // Fresh inputs do better than mutants for as long as most are new. They stay at half or more, since many
  // bugs need no feature that is rare.
  breeds_next_ = !is_mutant_ && !reception.kept;
  if (stale_) corpus_.retire(*std::exchange(stale_, {}));
}

}  // namespace tridiff
