#include "kernel/case_file/case_file.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

std::string quoted(const std::string& text) { return json_text(text); }

std::string list(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ", ")); }

// A list with one item a line.
std::string lines(const std::vector<std::string>& items) {
  if (items.empty()) return "[]";
  return fmt::format("[\n{}\n]", indent(fmt::format("{}", fmt::join(items, ",\n")), "  "));
}

// Those that are written only where they are not the default.
std::string rare_options(const Options& options) {
  std::string text;
  if (!options.flush_to_zero) text += R"(, "flush_to_zero": false)";
  if (options.num_ctas != 1) text += fmt::format(R"(, "num_ctas": {})", options.num_ctas);
  if (options.maxnreg != 0) text += fmt::format(R"(, "maxnreg": {})", options.maxnreg);
  if (options.ascend_tolerance) text += R"(, "tolerant": true)";
  if (options.allow_common_idioms) text += R"(, "customary": true)";
  if (!options.tuning.empty()) text += fmt::format(R"(, "tuning": "{}")", options.tuning);
  return text;
}

// The oldest that can hold the case, so that older releases read all that they can.
int version_for(const Case& c) {
  bool is_new = c.options.ascend_tolerance || !c.options.tuning.empty() || c.options.allow_common_idioms ||
                own_source(c) != nullptr;
  walk(c.program.kernel, [&](const Statement& statement) { is_new |= statement.attrs.has("message"); });
  return is_new ? kCaseFormat : 2;
}

// With a line of the file for each of its own.
std::string source_member(const OwnSource& source) {
  std::vector<std::string> places;
  places.reserve(source.locations.size());
  for (const auto& [line, file, file_line] : source.locations)
    places.push_back(fmt::format(R"({{"line": {}, "file": {}, "file_line": {}}})", line, quoted(file), file_line));
  std::vector<std::string> text;
  for (std::size_t start = 0; start < source.text.size();) {
    const std::size_t end = std::min(source.text.find('\n', start), source.text.size());
    text.push_back(quoted(source.text.substr(start, end - start)));
    start = end + 1;
  }
  const std::string unjudged =
      source.unjudged.empty() ? "" : fmt::format(R"("unjudged": {}, )", quoted(source.unjudged));
  return fmt::format("\n\"source\": {{\"name\": {}, \"params\": {}, {}\"places\": {}, \"text\": {}}},",
                     quoted(source.name), json_text(source.params), unjudged, lines(places), lines(text));
}

class Writer {
 public:
  explicit Writer(const Case& c) : case_(c), source_(own_source(c)), names_(c.program.values.size()) {}

  std::string write() {
    const Options& options = case_.options;
    std::vector<std::string> buffers;
    buffers.reserve(case_.buffers.size());
    for (const Buffer& buffer : case_.buffers) {
      buffers.push_back(fmt::format(R"({{"type": "{}", "size": {}}})", name_of(buffer.dtype), buffer.size));
    }
    const std::string params = lines(write_params());
    const std::string body = write(case_.program.kernel.body);
    std::vector<std::string> inputs;
    inputs.reserve(case_.inputs.size());
    for (const InputSet& input : case_.inputs) inputs.push_back(write(input));
    const std::string members = fmt::format(
        R"("format": "tridiff-case",
"version": {},
"note": {},
"grid": [{}],
"options": {{"num_warps": {}, "num_stages": {}, "fp_fusion": {}, "debug": {}, "sanitize_overflow": {}{}}},
"buffers": {},
"params": {},{}
"body": {},
"inputs": {})",
        version_for(case_), quoted(case_.note), fmt::join(case_.grid, ", "), options.num_warps, options.num_stages,
        options.fp_fusion, options.debug, options.sanitize_overflow, rare_options(options), lines(buffers), params,
        source_ != nullptr ? source_member(*source_) : "", body, lines(inputs));
    return fmt::format("{{\n{}\n}}\n", indent(members, "  "));
  }

 private:
  std::vector<std::string> write_params() {
    const std::vector<std::string> names = param_names(case_);
    std::vector<std::string> params;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const ValueId id = case_.params()[i];
      const Type& type = case_.program.type(id);
      const Binding& binding = case_.bindings[i];
      names_[id] = names[i];
      const std::string place =
          type.pointer ? fmt::format(R"(, "buffer": {}, "offset": {})", binding.buffer, binding.offset) : "";
      params.push_back(fmt::format(R"({{"name": "{}", "type": "{}"{}}})", names[i], type_text(type), place));
    }
    return params;
  }

  std::string write(const InputSet& input) const {
    std::vector<std::string> scalars;
    for (std::size_t i = 0; i < input.scalars.size(); ++i) {
      const Type& type = case_.program.type(case_.params()[i]);
      if (type.pointer) continue;
      scalars.push_back(
          fmt::format(R"("{}": "{}")", names_[case_.params()[i]], number_text(type.dtype, input.scalars[i])));
    }
    std::vector<std::string> buffers;
    for (std::size_t b = 0; b < input.buffers.size(); ++b) {
      const std::vector<Bits>& data = input.buffers[b];
      buffers.push_back(data.empty() ? "null" : '"' + words_text(case_.buffers[b].dtype, data) + '"');
    }
    return fmt::format(R"({{"scalars": {{{}}}, "buffers": {}}})", fmt::join(scalars, ", "), lines(buffers));
  }

  std::string write(const std::vector<Statement>& body) {
    std::vector<std::string> statements;
    statements.reserve(body.size());
    for (const Statement& statement : body) statements.push_back(write(statement));
    return lines(statements);
  }

  std::string write(const Statement& statement) {
    std::string text = "{";
    if (!statement.results.empty()) text += fmt::format(R"("let": {}, )", definitions(statement.results));
    text += fmt::format(R"("op": "{}")", statement.op->name);
    if (!statement.operands.empty()) text += fmt::format(R"(, "args": {})", uses(statement.operands));
    for (const auto& [name, value] : statement.attrs.items) {
      text += fmt::format(R"(, "{}": {})", name, std::visit([](const auto& item) { return json_text(item); }, value));
    }
    if (source_ != nullptr && statement.line != 0) text += fmt::format(R"(, "line": {})", statement.line);
    std::vector<std::string> regions;
    for (const Region& region : statement.regions) {
      const std::string params = definitions(region.params);
      const std::string body = write(region.body);
      regions.push_back(fmt::format(R"({{"params": {}, "body": {}, "yield": {}}})", params, body, uses(region.yields)));
    }
    if (!regions.empty()) text += fmt::format(R"(, "regions": {})", list(regions));
    return text + "}";
  }

  std::string definitions(const std::vector<ValueId>& ids) {
    std::vector<std::string> items;
    for (const ValueId id : ids) {
      names_[id] = fmt::format("v{}", count_++);
      items.push_back(fmt::format(R"("{}: {}")", names_[id], type_text(case_.program.type(id))));
    }
    return list(items);
  }

  std::string uses(const std::vector<ValueId>& ids) const {
    std::vector<std::string> items;
    for (const ValueId id : ids) {
      const Value& value = case_.program.values[id];
      const DType dtype = value.type.dtype;
      items.push_back(quoted(value.constant ? fmt::format("{}: {}", number_text(dtype, *value.constant), name_of(dtype))
                                            : names_[id]));
    }
    return list(items);
  }

  const Case& case_;
  const OwnSource* source_;
  std::vector<std::string> names_;
  int count_ = 0;
};

}  // namespace

std::string words_text(DType type, const std::vector<Bits>& words) {
  return fmt::format("{:0{}x}", fmt::join(words, " "), 2 * size_of(type));
}

std::string case_text(const Case& c) { return Writer(c).write(); }

void save_case(const Case& c, const std::filesystem::path& path) { write_file(path, case_text(c)); }

}  // namespace tridiff
