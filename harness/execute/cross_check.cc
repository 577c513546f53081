#include "harness/execute/cross_check.h"

namespace tridiff {
namespace {

class CrossChecked final : public CompilingBackend {
 public:
  CrossChecked(std::unique_ptr<Backend> device, Backend& simulator)
      : owned_(std::move(device)),
        device_(dynamic_cast<CompilingBackend&>(*owned_)),
        simulator_(dynamic_cast<CompilingBackend&>(simulator)) {}

  std::string_view name() const override { return device_.name(); }
  std::optional<Device> device() override { return device_.device(); }
  bool can_sanitize() const override { return device_.can_sanitize(); }
  std::string remark() const override { return device_.remark(); }
  Compiler& compiler() override { return device_.compiler(); }

  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    std::vector<Outcome> outcomes = device_.launch(job, compiled);
    const std::vector<Outcome> simulated = simulator_.launch(job, compiled);
    for (std::size_t i = 0; i < std::min(outcomes.size(), simulated.size()); ++i)
      hold_to_simulator(outcomes[i], simulated[i]);
    return outcomes;
  }

 private:
  std::unique_ptr<Backend> owned_;
  CompilingBackend& device_;
  CompilingBackend& simulator_;
};

}  // namespace

void hold_to_simulator(Outcome& real, const Outcome& simulated) {
  if (real.status == Outcome::Status::Ran && simulated.status == Outcome::Status::Ran &&
      simulated.simulation->is_determined && simulated.simulation->variants.empty())
    real.simulation = std::make_shared<Simulation>(Simulation{.image = simulated.image});
}

std::unique_ptr<Backend> make_cross_checked(std::unique_ptr<Backend> device, Backend& simulator) {
  return std::make_unique<CrossChecked>(std::move(device), simulator);
}

}  // namespace tridiff
