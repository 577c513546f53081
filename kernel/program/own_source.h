// The Python source that a captured case brings along. It is foreign code, which runs only once the user trusts it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernel/program/case.h"

namespace tridiff {

struct Expectation;

struct OwnSource {
  // From `line` on, the text is that of `file` from `file_line` on.
  struct Location {
    int line = 0;
    std::string file;
    int file_line = 0;
  };

  std::string name;                 // of the user's kernel
  std::string text;                 // a module that defines `kernel`, which takes the case's parameters
  std::vector<std::string> params;  // their names there
  std::vector<Location> locations = {};
  // Why the model cannot judge it, if it cannot. The case then has no statements.
  std::string unjudged = {};

  // No file sets the rest.
  bool trusted = false;
  std::string meaning = {};  // a digest of the case that it was attached to
  // What an unjudged case is held to.
  std::shared_ptr<const Expectation> reference = {};
};

inline constexpr std::string_view kOnlyOwnSource =
    "the kernel of this case was not imported, so only its own source can run; that needs --trust-source";

// From now on the source stands for the case, until the program or anything else that it was imported for changes.
void attach(Case& c, OwnSource source);

// Null if it has none, or has been changed since.
const OwnSource* own_source(const Case& c);

// The only way to make a case's own source run. No effect on a case that has none.
void trust_source(Case& c);

// For a case that was saved and loaded again: it is trusted if `before` was, and has the same source.
void trust_as_before(Case& c, const Case& before);

bool runs_own_source(const Case& c);
bool is_unjudged(const Case& c);

// The case as the backends get it without its own source.
Case without_source(Case c);

// "ops.py:12 (x = tl.load(p))" for a line of the source's text; empty if it is no line of the user's.
std::string describe_line(const OwnSource& source, int line);

// What the user's kernel calls the buffer, and otherwise buffer_name(). It is for messages, and not for code.
std::string shown_name(const Case& c, std::size_t buffer);

}  // namespace tridiff
