#include "reports/formats/template.h"

#include <map>
#if __has_include(<kainjow/mustache.hpp>)
#include <kainjow/mustache.hpp>
#else
#include <mustache.hpp>
#endif

#include "reports/formats/markdown.h"
#include "reports/formats/printable.h"
#include "support/error.h"
#include "support/json.h"

namespace tridiff {
namespace {

namespace mustache = kainjow::mustache;

std::string escape(std::string_view file, const std::string& text, bool is_verbatim) {
  if (file.ends_with(".py")) return is_verbatim ? text : json_text(text);  // JSON's strings are Python's too
  if (file.ends_with(".mlir")) return text;
  if (file.ends_with(".md"))
    return is_verbatim || text.empty() ? text : code_span(fmt::format("{:.200}", printable(text)));
  std::string escaped = mustache::html_escape(printable(text));
  // XML has no way to write U+FFFE and U+FFFF.
  for (const std::string_view illegal : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = 0; (at = escaped.find(illegal, at)) != std::string::npos;) escaped.replace(at, 3, "???");
  }
  return escaped;
}

mustache::data data_of(std::string_view file, const Values& value) {
  if (value.is_object()) {
    mustache::data object;
    for (const auto& [key, each] : value.get_ref<const Values::object_t&>()) object[key] = data_of(file, each);
    return object;
  }
  if (value.is_array()) {
    mustache::list list;
    list.reserve(value.size());
    for (const Values& each : value) list.push_back(data_of(file, each));
    return list;
  }
  if (value.is_number()) return value.dump();
  if (value.is_boolean() || value.is_null()) return value == true;
  const std::string text = value.is_string()
                               ? escape(file, value.get_ref<const std::string&>(), false)
                               : escape(file, {value.get_binary().begin(), value.get_binary().end()}, true);
  return text.empty() ? mustache::data(false) : mustache::data(text);
}

// Mustache by itself renders a misspelt name as nothing.
struct StrictContext : mustache::context<std::string> {
  using context::context;
  const mustache::data* get(const std::string& name) const override {
    const mustache::data* const found = context::get(name);
    if (found == nullptr && name != "_") throw std::logic_error("a template has no value for " + name);
    return found;
  }
};

}  // namespace

std::string render(std::string_view file, const Values& values) {
  static const std::map<std::string_view, std::string> kSources{
#include "templates.inc"
  };
  // Each thread parses its own, since the library renders only from an object that it may change.
  thread_local std::map<std::string, mustache::mustache> parsed;
  mustache::mustache& form = parsed.try_emplace(std::string(file), kSources.at(file)).first->second;
  if (!form.is_valid()) throw std::logic_error(fmt::format("{}: {}", file, form.error_message()));
  form.set_custom_escape(std::identity());
  const mustache::data data = data_of(file, values);
  StrictContext context(&data);
  return form.render(context);
}

Values verbatim(std::string_view code) {
  code = code.substr(0, code.find_last_not_of('\n') + 1);
  return Values::binary({code.begin(), code.end()});
}

}  // namespace tridiff
