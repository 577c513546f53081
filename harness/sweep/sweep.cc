#include "harness/sweep/sweep.h"

#include <algorithm>

#include "fuzzers/sweep/sweep.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

// A folder's name that says what is in it: "sweep-cuda-cast-fp8e5-to-bf16".
std::string finding_id(const SweepRow& row, std::string_view backend) {
  const std::string name = row.name();
  return fmt::format("sweep-{}-{}", backend, fmt::join(split(name, " ,"), "-"));
}

// Its cases are the rows: first the ordinary ones, and then the exhaustive ones.
class Sweep final : public Workload {
 public:
  Sweep(const Testbed& testbed, const SweepSettings& settings, std::vector<Operation> operations)
      : Workload(operations.size()), testbed_(testbed), settings_(settings), operations_(std::move(operations)) {
    table_.rows.resize(operations_.size());
  }

  void prepare() override {
    known_ = probe_known_issues(testbed_, settings_.known);
    sweeper_.emplace(testbed_, settings_.backends, known_, settings_.operations);
  }

  const ActiveIssues& known() override { return known_; }

  CaseResult test(std::uint64_t index, std::size_t /*thread*/) override {
    const bool is_exhaustive = index >= settings_.operations.size();
    if (is_exhaustive) std::call_once(exhaustive_started_, [&] { exhaustive_clock_.emplace(); });
    SweptRow swept = is_exhaustive ? sweeper_->exhaust(operations_[index], {}) : sweeper_->sweep(operations_[index]);
    for (std::size_t b = 0; b < settings_.backends.size(); ++b) {
      std::optional<FailureRecord>& record = swept.failures[b];
      SweepCell& cell = swept.row.cells[b];
      if (!record) continue;
      Finding& finding = record->finding;
      cell.finding = finding.id = finding_id(swept.row, finding.backend);
      finding.title = cell_title(swept.row, cell);
      finding.kind = record->failing.failure.kind;
      finding.is_raw = false;
      swept.result.failures.push_back(std::move(*record));
    }
    if (index == 0) swept.result.add(known_.changed);
    if (index == 0) swept.result.add(sweeper_->probe_failures());
    const std::scoped_lock lock(mutex_);
    table_.rows[index] = std::move(swept.row);
    if (is_exhaustive) table_.exhaustive_seconds = exhaustive_clock_->seconds();
    return std::move(swept.result);
  }

  void finish(StoredCampaign& campaign, Ending ending, Changes& changes) override {
    campaign.summary.fixed = known_.fixed;
    if (!ending.is_complete) return;
    std::map<std::string, std::filesystem::path> folders;
    for (const Finding& finding : campaign.summary.findings) folders[finding.id] = finding.dir;
    for (SweepRow& row : table_.rows) {
      for (SweepCell& cell : row.cells) cell.dir = folders[cell.finding];
    }
    campaign.finished = true;
    changes.others[std::string(kSweepTable)] = campaign.table = sweep_json(table_, campaign) + "\n";
  }

  SweepTable take_table() { return std::move(table_); }

 private:
  const Testbed& testbed_;
  const SweepSettings& settings_;
  const std::vector<Operation> operations_;
  ActiveIssues known_;
  std::optional<Sweeper> sweeper_;
  std::once_flag exhaustive_started_;
  std::optional<Stopwatch> exhaustive_clock_;
  std::mutex mutex_;
  SweepTable table_;
};

}  // namespace

std::vector<Operation> select_operations(const std::vector<std::string>& ops, const std::vector<std::string>& types) {
  std::vector<Operation> operations = sweep_operations();
  std::vector<std::string_view> names;
  std::set<std::string_view> families;
  for (const Operation& operation : operations) {
    if (std::ranges::count(names, operation.op->name) == 0) names.push_back(operation.op->name);
    if (operation.op->family != Family::None) families.insert(name_of(operation.op->family));
  }
  for (const std::string& op : ops) {
    if (std::ranges::count(names, op) == 0 && !families.contains(op)) {
      throw BadInput("a sweep has no op '{}'; its ops are {}; their families are {}", op, fmt::join(names, ", "),
                     fmt::join(families, ", "));
    }
  }
  DTypeSet wanted = types.empty() ? kAllTypes : DTypeSet();
  for (const std::string& type : types) wanted = wanted | DTypeSet{parse_dtype(type)};
  std::erase_if(operations, [&](const Operation& operation) {
    const auto named = [&](std::string_view name) { return std::ranges::count(ops, name) != 0; };
    return (!ops.empty() && !named(operation.op->name) && !named(name_of(operation.op->family))) ||
           (!wanted.has(operation.type) && !wanted.has(operation.last_type()));
  });
  if (operations.empty()) {
    throw BadInput("nothing to sweep: {} is not defined on {}", fmt::join(ops, " or "), fmt::join(types, " or "));
  }
  return operations;
}

SweepResults run_sweep(const Testbed& testbed, Store& store, const SweepSettings& settings) {
  std::vector<Operation> operations = settings.operations;
  if (settings.exhaustive) {
    std::ranges::copy_if(settings.operations, std::back_inserter(operations), has_digest);
    if (operations.size() == settings.operations.size())
      throw BadInput("--exhaustive is for casts from fp32 to narrower floats, and --op and --type leave none");
    if (std::ranges::none_of(settings.backends, [](Backend* backend) { return backend->device().has_value(); })) {
      const std::string& reason = testbed.no_device_reason();
      throw CannotTest("--exhaustive needs a device: {}", reason.empty() ? "add --backend cuda" : reason);
    }
  }
  LocalExecutor executor(testbed);
  StoredCampaign campaign = executor.platform().new_campaign(CommandName::Sweep);
  campaign.summary.backends.clear();
  for (const Backend* backend : settings.backends) campaign.summary.backends.emplace_back(backend->name());
  Sweep sweep(testbed, settings, std::move(operations));
  run_pipeline(sweep, executor, &store, campaign, {settings.console});
  return {std::move(campaign), sweep.take_table()};
}

}  // namespace tridiff
