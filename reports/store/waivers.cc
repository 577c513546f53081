#include "reports/store/waivers.h"

#include <algorithm>
#include <cmath>

#include "kernel/targets/target.h"
#include "reports/store/finding.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

std::chrono::sys_days parse_date(std::string_view text) {
  std::string shape(text);
  std::ranges::replace_if(shape, [](char c) { return c >= '0' && c <= '9'; }, '0');
  if (shape == "0000-00-00") {
    const std::chrono::year_month_day date = std::chrono::year(parse_number<int>(text.substr(0, 4))) /
                                             parse_number<int>(text.substr(5, 2)) / parse_number<int>(text.substr(8));
    if (date.ok()) return date;
  }
  throw BadInput("\"expires\" must be a date such as 2027-03-31, not '{:.40}'", text);
}

Waiver parse_waiver(const Json& json, std::chrono::sys_days today) {
  expect_keys(json, "a waiver", {"id", "reason", "expires", "kernel", "arch", "slower_by"});
  Waiver waiver{as_text(member(json, "id"), "id"), as_text(member(json, "reason"), "reason")};
  if (trim(waiver.reason).empty()) throw BadInput("the waiver for {} gives no reason", waiver.id);
  if (json.contains("expires")) {
    waiver.expires = as_text(json["expires"], "expires");
    waiver.expired = parse_date(waiver.expires) < today;
  }
  if (json.contains("kernel")) {
    waiver.kernel = as_text(json["kernel"], "kernel");
    if (waiver.kernel.empty()) throw BadInput("the waiver for {} has an empty \"kernel\"", waiver.id);
  }
  if (json.contains("arch")) waiver.arch = Arch::parse(as_text(json["arch"], "arch")).name();
  if (json.contains("slower_by")) waiver.slower_by = as_integer(json["slower_by"], "slower_by");
  return waiver;
}

}  // namespace

bool Waiver::covers(const Finding& finding, std::string_view target) const {
  const Difference& difference = finding.difference.value();
  // A former id comes from the look of the source, which another bug may share. Only 0.1.0 wrote waivers for those ids,
  // and its waivers have no architecture.
  const bool is_named = finding.id == id || (arch.empty() && finding.former_ids.contains(id));
  const bool is_slower = slower_by && difference.slower_by > static_cast<double>(*slower_by);
  return is_named && !is_slower && (kernel.empty() || kernel == difference.kernel) && (arch.empty() || arch == target);
}

std::string waiver_entry(const Finding& finding, std::string_view target) {
  constexpr double kRoomForNoise = 1.03;
  const Difference& difference = finding.difference.value();
  Json entry{{"id", finding.id}};
  if (!difference.kernel.empty()) entry["kernel"] = difference.kernel;
  entry["arch"] = target;
  if (difference.slower_by) entry["slower_by"] = std::lround((100 + *difference.slower_by) * kRoomForNoise - 99.5);
  entry["reason"] = "Say here why this is acceptable.";
  return json_text(entry);
}

std::vector<Waiver> load_waivers(const std::filesystem::path& path, std::chrono::sys_days today) {
  const std::string text = read_file(path, std::size_t{1} << 24);
  try {
    const Json json = parse_versioned(text, "tridiff-waivers", kWaiverFormat);
    expect_keys(json, "the file", {"format", "version", "waivers"});
    std::vector<Waiver> waivers;
    for (const Json& each : list_member(json, "waivers")) {
      Waiver waiver = parse_waiver(each, today);
      const auto scope_of = [](const Waiver& other) { return std::tie(other.id, other.kernel, other.arch); };
      if (std::ranges::count(waivers, scope_of(waiver), scope_of) != 0) throw BadInput("{} is waived twice", waiver.id);
      waivers.push_back(std::move(waiver));
    }
    return waivers;
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", path.string(), error.what());
  }
}

}  // namespace tridiff
