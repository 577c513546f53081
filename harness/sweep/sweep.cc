#include "harness/sweep/sweep.h"

#include <algorithm>

#include "fuzzers/sweep/sweep.h"
#include "kernel/case_file/case_file.h"
#include "reports/store/store.h"
#include "support/json.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

// A folder's name that says what is in it: "sweep-cuda-cast-fp8e5-to-bf16".
std::string finding_id(const SweepRow& row, std::string_view backend) {
  const std::string name = row.name();
  return fmt::format("sweep-{}-{}", backend, fmt::join(split(name, " ,"), "-"));
}

// Stores the row's failures, and returns their findings.
std::vector<Finding> store_row(Store& store, SweptRow& swept, const std::vector<std::string>& backends) {
  std::vector<Finding> findings;
  for (std::size_t b = 0; b < backends.size(); ++b) {
    const std::optional<Reproducer>& reproducer = swept.reproducers[b];
    if (!reproducer) continue;
    SweepCell& cell = swept.row.cells[b];
    const std::string id = finding_id(swept.row, backends[b]);
    cell.dir = store.make_folder(id);
    save_case(reproducer->c, cell.dir / "case.json");
    findings.push_back({.id = id,
                        .title = cell_title(swept.row, cell),
                        .kind = reproducer->kind,
                        .backend = backends[b],
                        .known = !cell.known.empty(),
                        .dir = cell.dir});
    store.put(findings.back());
  }
  return findings;
}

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

SweepReport run_sweep(const Testbed& testbed, const SweepSettings& settings) {
  const Stopwatch clock;
  SweepReport report{start_summary(testbed), {}};
  Summary& summary = report.summary;
  summary.backends.clear();
  std::vector<Backend*> devices;
  for (Backend* backend : settings.backends) {
    summary.backends.emplace_back(backend->name());
    if (backend->device()) devices.push_back(backend);
  }
  std::vector<Operation> operations = settings.operations;
  const std::size_t ordinary = operations.size();
  if (settings.exhaustive) {
    std::ranges::copy_if(settings.operations, std::back_inserter(operations), has_digest);
    if (operations.size() == ordinary) {
      throw BadInput("--exhaustive is for casts from fp32 to narrower floats, and --op and --type leave none");
    }
    if (devices.empty()) {
      const std::string& reason = testbed.no_device_reason();
      throw CannotTest("--exhaustive needs a device: {}", reason.empty() ? "add --backend cuda" : reason);
    }
  }

  Store store(settings.out, json_text({{"command", "sweep"},
                                       {"triton", summary.triton},
                                       {"backends", summary.backends},
                                       {"target", testbed.target().name},
                                       {"exhaustive", settings.exhaustive}}));
  Sweeper sweeper(settings.backends, testbed.target(), settings.explain);
  report.rows.resize(operations.size());
  std::vector<std::vector<Finding>> findings(operations.size());
  std::mutex mutex;
  std::size_t done = 0;
  const auto keep = [&](std::size_t i, SweptRow swept) {
    const std::scoped_lock lock(mutex);
    findings[i] = store_row(store, swept, summary.backends);
    report.rows[i] = std::move(swept.row);
    if (settings.progress) settings.progress(++done, operations.size());
  };
  parallel_for(ordinary, testbed.jobs(), [&](std::size_t i) { keep(i, sweeper.sweep(operations[i])); });
  if (settings.exhaustive) {
    const Stopwatch exhaustive_clock;
    parallel_for(operations.size() - ordinary, testbed.jobs(),
                 [&](std::size_t i) { keep(ordinary + i, sweeper.exhaust(operations[ordinary + i], {}, devices)); });
    report.exhaustive_seconds = exhaustive_clock.seconds();
  }

  for (const std::vector<Finding>& some : findings) {
    summary.findings.insert(summary.findings.end(), some.begin(), some.end());
  }
  sweeper.count_in(summary);
  summary.seconds = clock.seconds();
  store.put(summary);
  return report;
}

}  // namespace tridiff
