// Passes that keep the statements, and shrink what they work on.
#include <algorithm>
#include <set>

#include "harness/reduce/passes.h"
#include "kernel/edits/edit.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

void for_each_shape(Program& program, const std::function<void(const Statement&, Shape&)>& change) {
  walk(program.kernel, [&](Statement& statement) {
    if (statement.attrs.has("shape")) change(statement, std::get<Shape>(statement.attrs.items["shape"]));
  });
}

// Halves every axis of this size. What is reshaped must shrink along with what it becomes.
void halve(Case& c, std::int64_t size) {
  std::vector<std::pair<ValueId, std::int64_t>> reshaped;
  for_each_shape(c.program, [&](const Statement& statement, Shape& shape) {
    if (!is_op<"reshape">(statement.op)) return;
    std::ranges::replace(shape, size, size / 2);
    reshaped.emplace_back(statement.operands[0], count_of(shape));
  });
  for_each_shape(c.program, [&](const Statement& statement, Shape& shape) {
    if (is_op<"reshape">(statement.op)) return;
    const auto user = std::ranges::find(reshaped, statement.results[0], &decltype(reshaped)::value_type::first);
    if (user != reshaped.end() && shape.size() == 1) {
      shape[0] = user->second;
    } else {
      std::ranges::replace(shape, size, size / 2);
    }
  });
}

// Moves the later half of every input to where its pointer points.
void keep_later_half(Case& c) {
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (!c.program.type(c.params()[i]).pointer) continue;
    std::vector<Bits>& data = c.inputs[0].buffers[c.bindings[i].buffer];
    if (data.empty()) continue;
    const auto first = data.begin() + std::max<std::int64_t>(c.bindings[i].offset, 0);
    std::rotate(first, first + (data.end() - first) / 2, data.end());
  }
}

// Makes every tile a line, or with `to_scalars` a scalar.
void flatten(Case& c, bool to_scalars) {
  walk(c.program.kernel, [&](Statement& statement) {
    const bool broadcasts = is_op<"broadcast">(statement.op);
    if (statement.op->only_reshapes || (to_scalars && broadcasts)) {
      replace_uses(c.program, statement.results[0], statement.operands[0]);
    } else if (broadcasts) {
      statement.attrs.items["shape"] = Shape{count_of(statement.attrs.list("shape"))};
    } else if (is_op<"arange">(statement.op) && to_scalars) {
      replace_uses(c.program, statement.results[0],
                   c.program.add_constant(DType::I32, static_cast<Bits>(statement.attrs.number("start"))));
    } else if (statement.attrs.has("axis") && !statement.operands.empty()) {
      statement.attrs.items["axis"] = 0;
    }
  });
}

// By buffer: the first and last element that a lane accesses or a parameter points to.
std::vector<std::pair<std::int64_t, std::int64_t>> extents_of(const Case& c) {
  std::vector<std::pair<std::int64_t, std::int64_t>> extents;
  const Expectation expected = expect(c, 0);
  extents.reserve(expected.buffers.size());
  for (const Expectation::Contents& contents : expected.buffers) extents.emplace_back(contents.first, contents.last);
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Binding& binding = c.bindings[i];
    if (!c.program.type(c.params()[i]).pointer || binding.offset < 0) continue;
    auto& [first, last] = extents[binding.buffer];
    first = std::min(first, binding.offset);
    last = std::max(last, binding.offset);
  }
  return extents;
}

// Keeps the elements from `first` to `last`.
void cut(Case& c, std::size_t buffer, std::int64_t first, std::int64_t last) {
  c.buffers[buffer].size = last - first + 1;
  std::vector<Bits>& data = c.inputs[0].buffers[buffer];
  if (!data.empty()) data = {data.begin() + first, data.begin() + last + 1};
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (c.program.type(c.params()[i]).pointer && c.bindings[i].buffer == buffer) c.bindings[i].offset -= first;
  }
}

Edit reset(auto Options::* option) {
  return [=](Case& c) { c.options.*option = Options().*option; };
}

}  // namespace

std::vector<Edit> shrink_shapes(const Case& c) {
  std::vector<Edit> edits;
  const auto both_halves = [&](const Edit& edit) {
    edits.push_back(edit);
    edits.emplace_back([=](Case& changed) {
      edit(changed);
      keep_later_half(changed);
    });
  };
  for (std::size_t axis = 0; axis < 3; ++axis) {
    edits.emplace_back([=](Case& changed) { changed.grid.at(axis) = 1; });
    both_halves([=](Case& changed) { changed.grid.at(axis) = (changed.grid.at(axis) + 1) / 2; });
  }
  for (const bool to_scalars : {true, false}) edits.emplace_back([=](Case& changed) { flatten(changed, to_scalars); });
  std::set<std::int64_t, std::greater<>> sizes;
  walk(c.program.kernel, [&](const Statement& statement) {
    if (statement.attrs.has("shape"))
      sizes.insert(statement.attrs.list("shape").begin(), statement.attrs.list("shape").end());
  });
  sizes.erase(1);
  for (const std::int64_t size : sizes) {
    both_halves([=](Case& changed) { halve(changed, size); });
    // With half the warps, each thread holds as many elements as before.
    edits.emplace_back([=](Case& changed) {
      halve(changed, size);
      changed.options.num_warps /= 2;
    });
  }
  return edits;
}

std::vector<Edit> drop_rare_options(const Case& c) {
  std::vector<Edit> edits;
  // A captured launch has many programs, which make every later step slow.
  for (std::size_t axis = 0; c.source && axis < 3; ++axis) {
    for (std::int64_t size = 1; size < c.grid.at(axis); size *= 4)
      edits.emplace_back([=](Case& changed) { changed.grid.at(axis) = size; });
  }
  edits.insert(edits.end(), {reset(&Options::num_ctas), reset(&Options::maxnreg), reset(&Options::flush_to_zero),
                             reset(&Options::tuning), reset(&Options::allow_common_idioms)});
  return edits;
}

std::vector<Edit> reset_options(const Case& c) {
  std::vector<Edit> edits = drop_rare_options(c);
  edits.insert(edits.end(), {reset(&Options::debug), reset(&Options::sanitize_overflow), reset(&Options::num_stages),
                             reset(&Options::fp_fusion), reset(&Options::num_warps)});
  return edits;
}

std::vector<Edit> shrink_inputs(const Case& c) {
  constexpr std::size_t kFinestZeroing = 8;  // parts of a buffer
  std::vector<Edit> edits;
  const auto extents = extents_of(c);
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const std::int64_t first = extents[b].first;
    const std::int64_t last = extents[b].second;
    if (first > last) continue;
    const std::int64_t unit = 16 / size_of(c.buffers[b].dtype);
    edits.emplace_back([=](Case& changed) { cut(changed, b, first, last); });
    edits.emplace_back([=](Case& changed) { cut(changed, b, first / unit * unit, last); });
    const std::size_t size = c.inputs[0].buffers[b].size();
    for (std::size_t parts = 1; parts <= std::min(size, kFinestZeroing); parts *= 2) {
      for (std::size_t part = 0; part < parts; ++part) {
        edits.emplace_back([=](Case& changed) {
          std::vector<Bits>& data = changed.inputs[0].buffers[b];
          for (std::size_t i = part * size / parts; i < (part + 1) * size / parts; ++i) data[i] = 0;
        });
      }
    }
  }
  return edits;
}

}  // namespace tridiff
