#include "harness/execute/differential.h"

#include "backends/core/image.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

class Differential final : public Backend {
 public:
  Differential(Backend& own, Backend& control) : own_(own), control_(control) {}

  std::string_view name() const override { return own_.name(); }
  std::optional<Device> device() override { return own_.device(); }

  std::vector<Outcome> run(const Job& job) override {
    // An experiment is about this side alone.
    if (!job.switches.environment.empty()) return own_.run(job);
    const std::vector<Expectation> expected = expect_all(job.c);
    Trial trial = try_case(own_, job, expected);
    if (!trial.failure) return std::move(trial.outcomes);
    // The control must not crash at a later stage either.
    Job whole = job;
    whole.through = Through::Everything;
    Trial control = try_case(control_, whole, expected);
    if (control.passed()) return std::move(trial.outcomes);
    if (control.is_skipped()) return {Outcome::skipped(*control.skip())};
    // If both fail and there is no memory to compare, nothing is left that is this side's own.
    if (!trial.failure->mismatch || !control.failure->mismatch) return {{Status::Compiled}};
    const std::size_t set = job.sets.front();
    for (Outcome& outcome : trial.outcomes) {
      for (const Outcome& other : control.outcomes) {
        if (outcome.status == Status::Ran && other.status == Status::Ran)
          outcome.image = without_shared_errors(job.c, set, expected[set], std::move(outcome.image), other.image);
      }
    }
    // What is left of an atomic's result may fit no serial order, though this side is no worse.
    if (!expected[set].atomics.empty() && control.failure->kind == FailureKind::AtomicOrder)
      return {{Status::Compiled}};
    return std::move(trial.outcomes);
  }

 private:
  Backend& own_;
  Backend& control_;
};

}  // namespace

std::string without_shared_errors(const Case& c, std::size_t set, const Expectation& expected, std::string image,
                                  const std::string& control) {
  const ImageLayout layout(c);
  const std::string own = image;
  // First what nothing should have written, and then the elements that the kernel writes.
  const std::string initial = layout.image(set);
  for (std::size_t i = 0; i < image.size(); ++i) {
    if (control[i] != initial[i]) image[i] = initial[i];
  }
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const Expectation::Contents& contents = expected.buffers[b];
    const DType type = c.buffers[b].dtype;
    std::vector<Bits> words(contents.written.size());
    for (std::size_t i = 0; i < words.size(); ++i) {
      words[i] = layout.read(contents.written[i] ? own : image, b, i);
      if (contents.written[i] && !allows(type, contents.allowed.allowed(i), layout.read(control, b, i)))
        words[i] = example_of(type, contents.allowed.allowed(i));
    }
    layout.write(image, b, words);
  }
  return image;
}

std::unique_ptr<Backend> make_differential(Backend& own, Backend& control) {
  return std::make_unique<Differential>(own, control);
}

}  // namespace tridiff
