#include "reports/store/waivers.h"

#include <algorithm>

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
  expect_keys(json, "a waiver", {"id", "reason", "expires"});
  Waiver waiver{as_text(member(json, "id"), "id"), as_text(member(json, "reason"), "reason")};
  if (trim(waiver.reason).empty()) throw BadInput("the waiver for {} gives no reason", waiver.id);
  if (json.contains("expires")) {
    waiver.expires = as_text(json["expires"], "expires");
    waiver.expired = parse_date(waiver.expires) < today;
  }
  return waiver;
}

}  // namespace

std::vector<Waiver> load_waivers(const std::filesystem::path& path, std::chrono::sys_days today) {
  const std::string text = read_file(path, std::size_t{1} << 24);
  try {
    const Json json = parse_versioned(text, "tridiff-waivers", kWaiverFormat);
    expect_keys(json, "the file", {"format", "version", "waivers"});
    std::vector<Waiver> waivers;
    for (const Json& each : list_member(json, "waivers")) {
      Waiver waiver = parse_waiver(each, today);
      if (std::ranges::count(waivers, waiver.id, &Waiver::id) != 0) throw BadInput("{} is waived twice", waiver.id);
      waivers.push_back(std::move(waiver));
    }
    return waivers;
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", path.string(), error.what());
  }
}

}  // namespace tridiff
