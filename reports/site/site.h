// The report: pages that need no network, no server and no script.
#pragma once

#include <filesystem>

#include "reports/formats/template.h"
#include "reports/site/overview.h"

namespace tridiff {

// Writes `report` in the results folder, in place of an earlier one, and returns its path. Throws BadInput if
// something else has that name, and CannotTest if it cannot be written.
std::filesystem::path write_site(const Overview& overview);

// Its parts.
Values finding_values(const Overview& overview, const Entry& entry, bool with_details);
Values facts_values(const Facts& facts);
Values overview_values(const Overview& overview);
std::string junit_text(const Overview& overview);
TestSuite::Result result_of(const StoredGate& gate);

}  // namespace tridiff
