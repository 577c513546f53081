// Renders the files in reports/templates. cmake/templates.cmake describes their syntax.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace tridiff {

// What a template shows. Unlike Json, an object of this type copies none of its members as it grows.
using Values = nlohmann::json;

// Every string among the values stays text, whichever tag shows it. In HTML and XML it is escaped, in Python it
// becomes a string literal, and in Markdown a code span of at most 200 characters.
// A section is left out for false, null, an empty list and, except in Python, an empty string.
std::string render(std::string_view file, const Values& values);

// Python or Markdown that tridiff wrote, which render() inserts as it is. HTML and XML escape this too.
Values verbatim(std::string_view code);

}  // namespace tridiff
