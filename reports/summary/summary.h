// A summary for a terminal, and for a program.
#pragma once

#include <string>
#include <string_view>

#include "reports/formats/printable.h"
#include "reports/store/finding.h"

namespace tridiff {

std::string summary_text(const Summary& summary);
std::string summary_json(const Summary& summary);
std::string finding_text(const Finding& finding);
std::string progress_line(const Summary& summary);

}  // namespace tridiff
