// The report: pages that need no network, no server and no script.
#pragma once

#include <filesystem>

#include "reports/site/overview.h"

namespace tridiff {

// Writes `report` in the results folder, in place of an earlier one, and returns its path. Throws BadInput if
// a folder of that name is not a report, and CannotTest if it cannot be written.
std::filesystem::path write_site(const Overview& overview);

// Its parts. `root` leads from the page to the report's folder.
Markup index_page(const Overview& overview);
Markup finding_details(const Entry& entry, std::string_view root);
Markup facts_list(const Facts& facts);

}  // namespace tridiff
