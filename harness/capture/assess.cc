#include "harness/capture/assess.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernel/edits/edit.h"
#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"

namespace tridiff {
namespace {

// Returns the width of a range of floats.
std::optional<double> count_in(Precision& precision, DType type, const Allowed& allowed) {
  if (allowed.is_tight() || allowed.kind == Allowed::Kind::Old) {
    ++precision.exact;
    return {};
  }
  if (allowed.kind == Allowed::Kind::Any) {
    ++precision.open;
    return {};
  }
  if (!is_float(type)) {
    ++(to_int(type, allowed.hi) - to_int(type, allowed.lo) == 1 ? precision.close : precision.loose);
    return {};
  }
  const double lo = decode(type, allowed.lo);
  const double hi = decode(type, allowed.hi);
  const double width = (hi / 2 - lo / 2) / (1 + std::abs(lo / 2 + hi / 2));
  const bool close = width <= usual_tolerance(type) || rank_of(type, allowed.hi) - rank_of(type, allowed.lo) <= 1;
  ++(close && !allowed.or_nan ? precision.close : precision.loose);
  return std::isfinite(width) ? width : 1;
}

Precision precision_of(const Case& c) {
  PrecisionCounter counter;
  for (std::size_t set = 0; set < c.inputs.size(); ++set) {
    const Expectation expected = expect(c, set);
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      const Expectation::Contents& contents = expected.buffers[b];
      for (std::size_t i = 0; i < contents.written.size(); ++i) {
        if (contents.written[i]) counter.add(c.buffers[b].dtype, contents.allowed.allowed(i));
      }
    }
  }
  return std::move(counter).result();
}

// How many elements are left open once these loads have an `other`; none if the model still cannot run the case.
std::optional<std::int64_t> open_with_other(const Case& original, std::span<const Statement* const> loads) {
  Case c = original;
  const std::vector<const Statement*> statements = list_statements(original.program);
  for (const Statement* const theirs : loads) {
    Statement& load =
        locate(c.program, static_cast<std::size_t>(std::ranges::find(statements, theirs) - statements.begin()))
            .statement();
    const DType type = c.program.type(load.results[0]).dtype;
    if (is_op<"load">(load.op)) {
      load.operands.push_back(c.program.add_constant(type, is_float(type) ? encode(type, 1) : 1));
    } else {
      load.attrs.items.emplace("padding_option", std::string("zero"));
    }
  }
  try {
    return precision_of(c).open;
  } catch (const BadInput&) {
    return {};
  }
}

std::string located(const Case& c, int line, std::string_view what) {
  const std::string place = c.source ? describe_line(*c.source, line) : "";
  return place.empty() ? std::string(what) : fmt::format("{}, at {}", what, place);
}

}  // namespace

double usual_tolerance(DType type) {
  switch (type) {
    case DType::F64: return 1e-7;
    case DType::F32: return 1e-4;
    case DType::F16: return 1e-2;
    case DType::BF16: return 1.6e-2;
    default: return 0;
  }
}

bool is_held_closely(DType type, const Allowed& allowed) {
  Precision precision;
  count_in(precision, type, allowed);
  return precision.loose + precision.open == 0;
}

void PrecisionCounter::add(DType type, const Allowed& allowed) {
  if (const std::optional<double> width = count_in(precision_, type, allowed)) widths_.push_back(*width);
}

Precision PrecisionCounter::result() && {
  if (widths_.empty()) return precision_;
  const auto middle = widths_.begin() + std::ssize(widths_) / 2;
  std::ranges::nth_element(widths_, middle);
  precision_.median_width = *middle;
  precision_.largest_width = std::ranges::max(widths_);
  return precision_;
}

bool lacks_other(const Statement& statement) {
  return (is_op<"load">(statement.op) && statement.operands.size() == 2) ||
         (is_op<"block_load">(statement.op) && statement.attrs.has("boundary_check") &&
          !statement.attrs.has("padding_option"));
}

const Statement* find_used_hole(std::span<const Statement* const> holes, const OpenWith& open_with) {
  if (holes.empty()) return nullptr;
  const std::optional<std::int64_t> least = open_with(holes);
  if (!least || least == open_with({})) return nullptr;
  for (std::size_t i = 0; i + 1 < holes.size(); ++i) {
    if (open_with(holes.subspan(i + 1)) != least) return holes[i];
  }
  return holes.back();
}

std::string Precision::text() const {
  if (written() == 0) return "it writes nothing";
  if (exact == written()) return fmt::format("all {} elements that it writes are checked exactly", written());
  std::vector<std::string> parts;
  for (const auto& [count, how] :
       {std::pair{exact, "are checked exactly"},
        std::pair{close, "are checked within the usual tolerance of their type"},
        std::pair{loose, "are checked only loosely"}, std::pair{open, "cannot be checked"}}) {
    const double percent = 100.0 * static_cast<double>(count) / static_cast<double>(written());
    if (count != 0) parts.push_back(fmt::format("{:.1f}% {}", percent, how));
  }
  const std::string errors =
      largest_width == 0 ? ""
                         : fmt::format(" (allowed error: median {:.1e}, largest {:.1e})", median_width, largest_width);
  return fmt::format("of the {} elements that it writes, {}{}", written(), fmt::join(parts, ", "), errors);
}

Assessment assess(const Case& c) {
  if (is_unjudged(c)) return {.undefined = {}, .unjudged = c.source->unjudged, .precision = {}};
  Assessment assessment;
  std::optional<std::int64_t> open;
  try {
    assessment.precision = precision_of(c);
    open = assessment.precision.open;
  } catch (const ProvenUndefined& error) {
    assessment.undefined = located(c, error.line, error.what());
    return assessment;
  } catch (const UndefinedBehaviour& error) {
    assessment.unjudged = located(c, error.line, fmt::format("the model cannot follow it: {}", error.what()));
  } catch (const BadInput& error) {
    assessment.unjudged = fmt::format("the model cannot run it: {}", error.what());
    return assessment;
  }
  std::vector<const Statement*> loads = list_statements(c.program);
  std::erase_if(loads, [&](const Statement* each) { return open == 0 || !lacks_other(*each); });
  const Statement* const load = find_used_hole(loads, [&](auto filled) { return open_with_other(c, filled); });
  if (load == nullptr) return assessment;
  const std::string_view missing = is_op<"load">(load->op) ? "other" : "padding_option";
  return {
      located(c, load->line, fmt::format("a lane that a load leaves out is used, and the load has no `{}`", missing)),
      {},
      {}};
}

std::string assessment_text(const Assessment& assessment) {
  if (!assessment.undefined.empty()) return "the kernel has undefined behaviour: " + assessment.undefined;
  if (!assessment.unjudged.empty()) return "not judged, since " + assessment.unjudged;
  return assessment.precision.text();
}

}  // namespace tridiff
