// What the commands write to the terminal, and how they hear of Ctrl-C.
#pragma once

#include <functional>
#include <string>

#include "harness/pipeline/pipeline.h"

namespace tridiff {

// Writes to stdout. Throws CannotTest if that fails.
void print(std::string_view text);
// Writes a line to stderr.
void note(std::string_view text);
// From now on the first Ctrl-C or SIGTERM only makes the returned function true.
std::function<bool()> catch_interrupts();

// Shows a line on stderr. A terminal gets one that is rewritten, and a log a new one now and then.
std::function<void(const std::string&)> progress_writer();

// With all of those. `line` says how far the run has come.
Console terminal_console(const std::function<std::string(const Summary&)>& line);

}  // namespace tridiff
