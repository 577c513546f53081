// For tests: small cases written as text.
//
//   sketch("debug; a = tile int8 127 0; s = add a 1:int8; result s")
//
// Statements end at a newline or ';'. One is `names = op operands key=value...`, and the types of its
// results are inferred. `{ params` after it opens a region, `yield values` ends its body, and `}` closes it
// (`} {` opens the next). A literal is `number:type`; a plain one is an int32, or with a point an fp32.
// Data may also be bit patterns, as `0x7f`. Besides the ops there are:
//
//   grid X Y Z, debug, no_fusion, no_sanitize   the launch
//   p = buffer TYPE data...                     a pointer to an input
//   p = output TYPE size                        a pointer to an output
//   x = tile TYPE data...                       an input, loaded
//   n = scalar TYPE value                       a scalar argument
//   result x                                    stores x in a new output, each program's after the other
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"
#include "support/text.h"

namespace tridiff {

class Sketcher {
 public:
  Case read(std::string_view text) {
    case_.inputs.resize(1);
    for (const std::string_view line : split(text, ";\n")) {
      const std::vector<std::string_view> words = split(line, " ");
      if (!words.empty()) statement(words);
    }
    verify(case_);
    return case_;
  }

 private:
  using Words = std::span<const std::string_view>;

  struct Open {
    Statement statement;
    std::vector<std::string_view> names;
  };

  static Bits number(DType type, std::string_view word) {
    if (word.starts_with("0x")) return parse_number<Bits>(word.substr(2), 16);
    return is_float(type) ? encode(type, parse_number<double>(word)) : wrap(type, parse_number<std::int64_t>(word));
  }

  static Attrs::Attr attr(std::string_view text) {
    if (text.front() >= 'a' || text.front() == '.') return std::string(text);
    if (text.front() != '[') return parse_number<std::int64_t>(text);
    Shape list;
    for (const std::string_view item : split(text, "[,]")) list.push_back(parse_number<std::int64_t>(item));
    return list;
  }

  ValueId value(std::string_view word) {
    if (names_.contains(word)) return names_[word];
    const std::vector<std::string_view> parts = split(word, ":");
    const DType plain = word.find('.') == std::string_view::npos ? DType::I32 : DType::F32;
    const DType type = parts.size() > 1 ? parse_dtype(parts[1]) : plain;
    return case_.program.add_constant(type, number(type, parts[0]));
  }

  Region& region() { return open_.empty() ? case_.program.kernel : open_.back().statement.regions.back(); }

  std::vector<ValueId> append(Statement s) {
    for (const Type& type : infer_results(case_.program, s)) s.results.push_back(case_.program.add_value(type));
    return region().body.emplace_back(std::move(s)).results;
  }

  ValueId emit(std::string_view op, std::vector<ValueId> operands, Attrs attrs = {}) {
    return append({&find_op(op), std::move(operands), std::move(attrs)}).at(0);
  }

  ValueId pointers(ValueId base, const Shape& shape) {
    if (shape.empty()) return base;
    const ValueId flat = emit("arange", {}, {{"start", 0}, {"shape", Shape{count_of(shape)}}});
    return emit("addptr", {base, shape.size() == 1 ? flat : emit("reshape", {flat}, {{"shape", shape}})});
  }

  ValueId parameter(std::string_view kind, DType type, Words data) {
    if (kind == "output") return case_.add_buffer({type, parse_number<std::int64_t>(data[0])});
    InputSet& input = case_.inputs.front();
    if (kind == "scalar") {
      const ValueId id = case_.add_scalar(type);
      input.scalars.back() = number(type, data[0]);
      return id;
    }
    const ValueId base = case_.add_buffer({type, std::ssize(data)});
    for (const std::string_view word : data) input.buffers.back().push_back(number(type, word));
    return kind == "buffer" ? base : emit("load", {pointers(base, {std::ssize(data)})});
  }

  void result(ValueId id) {
    const Type type = case_.program.type(id);
    const std::int64_t size = count_of(type.shape);
    ValueId base = case_.add_buffer({type.dtype, size * case_.grid[0]});
    if (case_.grid[0] > 1) {
      const ValueId stride = case_.program.add_constant(DType::I32, static_cast<Bits>(size));
      base = emit("addptr", {base, emit("mul", {emit("program_id", {}, {{"axis", 0}}), stride})});
    }
    append({&find_op("store"), {pointers(base, type.shape), id}});
  }

  // `rest` is what follows a statement or a '}': nothing, or '{' and the names of a region's parameters.
  void open_or_close(Words rest) {
    Statement& s = open_.back().statement;
    if (rest.empty()) {
      Open done = std::move(open_.back());
      open_.pop_back();
      const std::vector<ValueId> results = append(std::move(done.statement));
      for (std::size_t i = 0; i < done.names.size(); ++i) names_[done.names[i]] = results.at(i);
      return;
    }
    const Types types = s.op->region_params(case_.program.types(s.operands)).at(s.regions.size());
    Region& inner = s.regions.emplace_back();
    for (std::size_t i = 0; i < types.size(); ++i) {
      inner.params.push_back(names_[rest[i + 1]] = case_.program.add_value(types[i]));
    }
  }

  bool directive(std::string_view head, Words rest) {
    if (head == "grid") {
      for (std::size_t i = 0; i < rest.size(); ++i) case_.grid.at(i) = parse_number<std::int64_t>(rest[i]);
    } else if (head == "debug") {
      case_.options.debug = true;
    } else if (head == "no_fusion") {
      case_.options.fp_fusion = false;
    } else if (head == "no_sanitize") {
      case_.options.sanitize_overflow = false;
    } else if (head == "result") {
      result(value(rest[0]));
    } else if (head == "yield") {
      for (const std::string_view word : rest) region().yields.push_back(value(word));
    } else if (head == "}") {
      open_or_close(rest);
    } else {
      return false;
    }
    return true;
  }

  void statement(Words words) {
    std::vector<std::string_view> names;
    for (std::size_t i = 0; i < words.size() && names.empty(); ++i) {
      if (words[i] != "=") continue;
      names.assign(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(i));
      words = words.subspan(i + 1);
    }
    const std::string_view head = words[0];
    words = words.subspan(1);
    if (directive(head, words)) return;
    if (head == "buffer" || head == "output" || head == "tile" || head == "scalar") {
      names_[names.at(0)] = parameter(head, parse_dtype(words[0]), words.subspan(1));
      return;
    }
    Statement s{&find_op(head)};
    for (; !words.empty() && words[0] != "{"; words = words.subspan(1)) {
      const std::vector<std::string_view> parts = split(words[0], "=");
      if (parts.size() == 2) {
        s.attrs.items[std::string(parts[0])] = attr(parts[1]);
      } else {
        s.operands.push_back(value(words[0]));
      }
    }
    open_.push_back({std::move(s), names});
    open_or_close(words);
  }

  Case case_;
  std::map<std::string_view, ValueId> names_;
  std::vector<Open> open_;
};

// A verified case with one input set. Throws BadInput.
inline Case sketch(std::string_view text) { return Sketcher().read(text); }

// The message of the error that `action` throws, or "no error".
template <typename Thrown = BadInput, typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace tridiff
