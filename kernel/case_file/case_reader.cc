#include <algorithm>
#include <cmath>
#include <map>

#include "kernel/case_file/case_file.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"
#include "kernel/targets/target.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

// A float is rounded to its type; an integer must fit.
Bits parse_value(DType type, std::string_view text) {
  if (is_float(type)) {
    const auto value = parse_number<double>(text);
    return encode(type, value, std::isinf(value) ? Rounding::TowardZero : Rounding::NearestEven);
  }
  const Int value = text.starts_with('-') ? Int{parse_number<std::int64_t>(text)} : Int{parse_number<Bits>(text)};
  if (!fits(type, value)) throw BadInput("{} does not fit {}", text, name_of(type));
  return wrap(type, value);
}

int small_integer(const Json& json, std::string_view what) {
  return static_cast<int>(std::clamp<std::int64_t>(as_integer(json, what), -1, 1 << 20));
}

Attrs::Attr parse_attr(const Json& json, const std::string& name) {
  if (json.is_string()) return json.get<std::string>();
  if (!json.is_array()) return as_integer(json, name);
  Shape list;
  for (const Json& item : json) list.push_back(as_integer(item, name));
  return list;
}

class Reader {
 public:
  Case read(const Json& json) {
    expect_keys(json, "the case",
                {"format", "version", "note", "grid", "options", "buffers", "params", "source", "body", "inputs"});
    if (json.contains("note")) case_.note = as_text(json["note"], "note");
    const Json& grid = list_member(json, "grid");
    require(grid.size() <= case_.grid.size(), "the grid has more than 3 axes");
    for (std::size_t axis = 0; axis < grid.size(); ++axis) case_.grid.at(axis) = as_integer(grid[axis], "a grid size");
    if (json.contains("options")) read_options(json["options"]);
    for (const Json& buffer : list_member(json, "buffers")) {
      expect_keys(buffer, "a buffer", {"type", "size"});
      case_.buffers.push_back(
          {parse_dtype(as_text(member(buffer, "type"), "type")), as_integer(member(buffer, "size"), "size")});
    }
    for (const Json& param : list_member(json, "params")) read_param(param);
    member(json, "body");
    case_.program.kernel.body = read_body(json);
    for (const Json& input : list_member(json, "inputs")) read_input(input);
    verify(case_);
    if (json.contains("source")) read_source(json["source"]);
    return std::move(case_);
  }

 private:
  void read_options(const Json& json) {
    expect_keys(json, "options",
                {"num_warps", "num_stages", "fp_fusion", "debug", "sanitize_overflow", "flush_to_zero", "num_ctas",
                 "maxnreg", "tolerant", "tuning", "customary"});
    Options& options = case_.options;
    if (json.contains("num_warps")) options.num_warps = small_integer(json["num_warps"], "num_warps");
    if (json.contains("num_stages")) options.num_stages = small_integer(json["num_stages"], "num_stages");
    if (json.contains("fp_fusion")) options.fp_fusion = as_flag(json["fp_fusion"], "fp_fusion");
    if (json.contains("debug")) options.debug = as_flag(json["debug"], "debug");
    if (json.contains("sanitize_overflow"))
      options.sanitize_overflow = as_flag(json["sanitize_overflow"], "sanitize_overflow");
    if (json.contains("flush_to_zero")) options.flush_to_zero = as_flag(json["flush_to_zero"], "flush_to_zero");
    if (json.contains("num_ctas")) options.num_ctas = small_integer(json["num_ctas"], "num_ctas");
    if (json.contains("maxnreg")) options.maxnreg = small_integer(json["maxnreg"], "maxnreg");
    if (json.contains("tolerant")) options.ascend_tolerance = as_flag(json["tolerant"], "tolerant");
    if (json.contains("customary")) options.allow_common_idioms = as_flag(json["customary"], "customary");
    if (json.contains("tuning")) options.tuning = as_text(json["tuning"], "tuning");
    if (!options.tuning.empty() && std::ranges::count(all_tunings(), options.tuning) == 0)
      throw BadInput("the tuning must be one of {}", fmt::join(all_tunings(), ", "));
  }

  void read_source(const Json& json) {
    expect_keys(json, "the source", {"name", "params", "unjudged", "places", "text"});
    OwnSource source{as_text(member(json, "name"), "name"), {}, {}};
    for (const Json& line : list_member(json, "text")) source.text += as_text(line, "a line of the source") + "\n";
    for (const Json& name : list_member(json, "params")) source.params.push_back(as_text(name, "a parameter's name"));
    require(source.params.size() == case_.params().size(), "the source must name each parameter");
    for (const Json& place : list_member(json, "places")) {
      expect_keys(place, "a place", {"line", "file", "file_line"});
      source.locations.push_back({small_integer(member(place, "line"), "line"), as_text(member(place, "file"), "file"),
                                  small_integer(member(place, "file_line"), "file_line")});
    }
    if (json.contains("unjudged")) source.unjudged = as_text(json["unjudged"], "unjudged");
    require(source.unjudged.empty() || (case_.program.kernel.body.empty() && case_.inputs.size() == 1),
            "an unjudged case has no statements, and one input set");
    attach(case_, std::move(source));
  }

  void read_param(const Json& json) {
    expect_keys(json, "a parameter", {"name", "type", "buffer", "offset"});
    if (param_names_.size() == kMaxParams) throw BadInput("a kernel has at most {} parameters", kMaxParams);
    const Type type = parse_type(as_text(member(json, "type"), "type"));
    param_names_.push_back(as_text(member(json, "name"), "name"));
    case_.program.kernel.params.push_back(define(param_names_.back(), type));
    Binding& binding = case_.bindings.emplace_back();
    if (type.pointer) binding.buffer = static_cast<std::size_t>(as_integer(member(json, "buffer"), "buffer"));
    require(type.pointer || json.size() == 2, "a scalar parameter has no buffer and no offset");
    if (json.contains("offset")) binding.offset = as_integer(json["offset"], "offset");
  }

  void read_input(const Json& json) {
    expect_keys(json, "an input set", {"scalars", "buffers"});
    InputSet& input = case_.inputs.emplace_back();
    const Json scalars = json.value("scalars", Json::object());
    std::size_t wanted = 0;
    for (std::size_t i = 0; i < param_names_.size(); ++i) {
      const Type& type = case_.program.type(case_.params()[i]);
      const std::string& name = param_names_[i];
      input.scalars.push_back(type.pointer ? 0 : parse_value(type.dtype, as_text(member(scalars, name), name)));
      if (!type.pointer) ++wanted;
    }
    require(scalars.size() == wanted, "an input set gives a scalar that is not a parameter");
    for (const Json& data : list_member(json, "buffers")) {
      input.buffers.push_back(data.is_null() ? std::vector<Bits>() : parse_words(as_text(data, "a buffer's data")));
      require(data.is_null() || !input.buffers.back().empty(), "a buffer's data is empty; an output's is null");
    }
    if (input.buffers.size() != case_.buffers.size()) {
      throw BadInput("an input set lists {} buffers, and the case has {}", input.buffers.size(), case_.buffers.size());
    }
  }

  std::vector<Statement> read_body(const Json& owner) {
    std::vector<Statement> body;
    for (const Json& json : list_member(owner, "body")) {
      const int number = ++statements_;
      if (number > kMaxStatements) throw BadInput("the kernel has more than {} statements", kMaxStatements);
      try {
        body.push_back(read_statement(json));
      } catch (const BadInput& error) {
        throw BadInput("statement {}: {}", number, error.what());
      }
    }
    return body;
  }

  Statement read_statement(const Json& json) {
    Statement statement{&find_op(as_text(member(json, "op"), "op")), uses(json, "args")};
    for (const auto& item : json.items()) {
      const std::string& key = item.key();
      if (key == "line") statement.line = std::max(0, small_integer(item.value(), key));
      if (key == "line" || key == "let" || key == "op" || key == "args" || key == "regions") continue;
      statement.attrs.items[key] = parse_attr(item.value(), key);
    }
    for (const Json& region : list_member(json, "regions")) {
      expect_keys(region, "a region", {"params", "body", "yield"});
      statement.regions.push_back({definitions(region, "params"), read_body(region), uses(region, "yield")});
    }
    statement.results = definitions(json, "let");
    return statement;
  }

  ValueId define(std::string_view name, Type type) {
    const ValueId id = case_.program.add_value(std::move(type));
    if (!ids_.emplace(name, id).second) throw BadInput("'{:.40}' is defined twice", name);
    return id;
  }

  // Each is "name: type".
  std::vector<ValueId> definitions(const Json& owner, const std::string& key) {
    std::vector<ValueId> ids;
    for (const Json& item : list_member(owner, key)) {
      const auto parts = split(as_text(item, key), ":");
      if (parts.size() != 2) throw BadInput("{:.40} is not of the form \"name: type\"", json_text(item));
      ids.push_back(define(trim(parts[0]), parse_type(trim(parts[1]))));
    }
    return ids;
  }

  // Each is a name, or a literal "number: type".
  std::vector<ValueId> uses(const Json& owner, const std::string& key) {
    std::vector<ValueId> ids;
    for (const Json& item : list_member(owner, key)) {
      const std::string& text = as_text(item, key);
      const auto parts = split(text, ":");
      if (parts.size() == 2) {
        const DType dtype = parse_dtype(trim(parts[1]));
        ids.push_back(case_.program.add_constant(dtype, parse_value(dtype, trim(parts[0]))));
      } else if (const auto found = ids_.find(trim(text)); found != ids_.end()) {
        ids.push_back(found->second);
      } else {
        throw BadInput("'{:.40}' is not defined", text);
      }
    }
    return ids;
  }

  Case case_;
  std::vector<std::string> param_names_;
  std::map<std::string, ValueId, std::less<>> ids_;
  int statements_ = 0;
};

}  // namespace

std::vector<Bits> parse_words(std::string_view text) {
  std::vector<Bits> words;
  for (const std::string_view word : split(text, " ")) words.push_back(parse_number<Bits>(word, 16));
  return words;
}

Case parse_case(std::string_view text) { return Reader().read(parse_versioned(text, "tridiff-case", kCaseFormat)); }

Case load_case(const std::filesystem::path& path) {
  const std::string text = read_file(path, kMaxCaseFileBytes);
  try {
    return parse_case(text);
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", path.string(), error.what());
  }
}

}  // namespace tridiff
