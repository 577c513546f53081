#include "reports/finding/numpy_source.h"

#include <algorithm>
#include <map>

#include "kernel/printing/source.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

// For a statement in a function.
std::string list_source(const std::vector<std::string>& items) {
  constexpr std::size_t kLineWidth = 100;
  std::string one_line = fmt::format("[{}]", fmt::join(items, ", "));
  if (one_line.size() <= kLineWidth - 30) return one_line;
  std::string text = "[";
  std::size_t column = kLineWidth;
  for (const std::string& item : items) {
    const bool breaks = column + item.size() > kLineWidth;
    column = (breaks ? 0 : column) + item.size() + 2;
    text += fmt::format("{}{},", breaks ? "\n        " : " ", item);
  }
  return text + "\n    ]";
}

// NumPy's type for the numbers of a type that it has.
std::string numpy_dtype(DType type) {
  return is_float(type) ? fmt::format("np.float{}", width_of(type)) : fmt::format("np.{}", name_of(type));
}

// Ranges of bit patterns, as Python pairs.
std::vector<std::string> allowed_ranges(DType type, const Allowed& allowed) {
  std::vector<std::string> ranges;
  const auto add = [&](Bits a, Bits b) {
    ranges.push_back(fmt::format("({}, {})", bits_text(type, std::min(a, b)), bits_text(type, std::max(a, b))));
  };
  const Bits sign = sign_bit(type);
  if (allowed.kind == Allowed::Kind::Pair) {
    add(allowed.lo, allowed.lo);
    add(allowed.hi, allowed.hi);
  } else if (allowed.kind == Allowed::Kind::Range && ((allowed.lo ^ allowed.hi) & sign) != 0) {
    add(sign, allowed.lo);
    add(0, allowed.hi);
  } else if (allowed.kind == Allowed::Kind::Range) {
    add(allowed.lo, allowed.hi);
  }
  if (allowed.or_nan && format_of(type).encoding == Encoding::UnsignedZero) {
    add(sign, sign);
  } else if (allowed.or_nan) {
    const Bits first = step(type, max_finite(type), 1) + 1;
    add(first, sign - 1);
    add(sign | first, sign | (sign - 1));
  }
  return ranges;
}

// Compares a whole buffer, but for the elements that have no single right pattern. `first` is its start in the array.
Values exact_check(const Case& c, const Expectation::Contents& contents, std::size_t buffer, std::int64_t first) {
  const DType type = c.buffers[buffer].dtype;
  std::vector<Bits> want;
  std::vector<std::string> free;
  for (std::int64_t i = 0; i < c.buffers[buffer].size; ++i) {
    const auto at = static_cast<std::size_t>(i);
    const bool written = !contents.written.empty() && contents.written[at];
    want.push_back(written ? example_of(type, contents.allowed.allowed(at)) : initial_bits(c, 0, {buffer, i}));
    if (written && !contents.allowed.is_exact(at)) free.push_back(std::to_string(first + i));
  }
  return {{"want", verbatim(array_source(type, want))}, {"free", verbatim(free.empty() ? "" : list_source(free))}};
}

// The bits that an update leaves, from those of `old`, `value` and `expected`.
std::string atomic_result(DType type, AtomicKind kind) {
  const auto number = [&](std::string_view bits) {
    return type == DType::BF16 ? fmt::format("np.uint32({} << 16).view(np.float32)", bits)
                               : fmt::format("{}({}).view({})", bits_dtype(type), bits, numpy_dtype(type));
  };
  switch (kind) {
    case AtomicKind::Add:
      if (type == DType::BF16)
        return fmt::format("int(({} + {}).view(np.uint32)) >> 16", number("old"), number("value"));
      return is_float(type) ? fmt::format("int(({} + {}).view({}))", number("old"), number("value"), bits_dtype(type))
                            : fmt::format("(old + value) % 2**{}", width_of(type));
    case AtomicKind::Min: return fmt::format("value if {} < {} else old", number("value"), number("old"));
    case AtomicKind::Max: return fmt::format("value if {} > {} else old", number("value"), number("old"));
    case AtomicKind::And: return "old & value";
    case AtomicKind::Or: return "old | value";
    case AtomicKind::Xor: return "old ^ value";
    case AtomicKind::Exchange: return "value";
    case AtomicKind::CompareExchange: return "value if old == expected else old";
  }
  return {};
}

Values order_check(const Case& c, const Expectation& expected, const std::vector<std::string>& after) {
  std::map<std::size_t, std::vector<std::string>> olds;  // by event
  std::set<std::string> fetches;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    for (std::size_t i = 0; i < expected.buffers[b].written.size(); ++i) {
      const Allowed allowed = expected.buffers[b].allowed.allowed(i);
      if (allowed.kind != Allowed::Kind::Old) continue;
      olds[allowed.lo].push_back(fmt::format("got{}[{}]", b, i));
      fetches.insert(fmt::format("    got{} = {}.tolist()\n", b, after[b]));
    }
  }
  const AtomicEvent& first = expected.atomics.front();
  const std::size_t buffer = first.address.buffer;
  const DType type = c.buffers[buffer].dtype;
  const auto is_alike = [&](const AtomicEvent& event) {
    return event.address.buffer == buffer && event.update.kind == first.update.kind;
  };
  std::vector<std::string> updates;
  for (std::size_t e = 0; e < expected.atomics.size(); ++e) {
    const auto& [address, update] = expected.atomics[e];
    updates.push_back(fmt::format("({}, {:#x}, {:#x}, {{{}}})", address.index, update.value, update.expected,
                                  fmt::join(olds[e], ", ")));
  }
  return {{"mixed", !std::ranges::all_of(expected.atomics, is_alike)},
          {"olds", verbatim(fmt::format("{}", fmt::join(fetches, "")))},
          {"before", verbatim(array_source(type, c.inputs[0].buffers[buffer]))},
          {"after", verbatim(after[buffer])},
          {"updates", verbatim(list_source(updates))},
          {"new", verbatim(atomic_result(type, first.update.kind))},
          {"replaces", first.update.replaces()}};
}

}  // namespace

std::string bits_dtype(DType type) { return fmt::format("np.uint{}", 8 * size_of(type)); }

std::string array_source(DType type, const std::vector<Bits>& data) {
  const bool as_numbers = (kIntegers | kStandardFloats).has(type) && type != DType::BF16 &&
                          std::ranges::none_of(data, [&](Bits bits) { return is_nan(type, bits); });
  const std::string dtype = as_numbers ? numpy_dtype(type) : bits_dtype(type);
  const std::string comment = as_numbers ? "" : fmt::format("  # the bits of {}", name_of(type));
  const auto item = [&](Bits bits) { return as_numbers ? python_literal(type, bits) : bits_text(type, bits); };
  if (data.size() > 1 && std::ranges::count(data, data[0]) == std::ssize(data))
    return fmt::format("np.full({}, {}, {}){}", data.size(), item(data[0]), dtype, comment);
  // Reduction leaves long runs of zeros at the ends.
  const auto first = std::ranges::find_if(data, [](Bits bits) { return bits != 0; });
  const auto last = std::ranges::find_if(data.rbegin(), data.rend(), [](Bits bits) { return bits != 0; }).base();
  const bool sparse = data.size() > 8 && 2 * (last - first) <= std::ssize(data);
  std::vector<std::string> items;
  std::ranges::transform(sparse ? first : data.begin(), sparse ? last : data.end(), std::back_inserter(items), item);
  const std::string array = fmt::format("np.array({}, {})", list_source(items), dtype);
  return (sparse ? fmt::format("np.pad({}, ({}, {}))", array, first - data.begin(), data.end() - last) : array) +
         comment;
}

Values memory_check(const Case& c, const Expectation& expected, const Failure& failure, std::size_t padding,
                    const std::vector<std::string>& after) {
  Values check{{"order", false}, {"exact", false}, {"inexact", false}, {"compares", false}};
  if (failure.kind == FailureKind::AtomicOrder) {
    check["order"] = order_check(c, expected, after);
  } else if (const std::optional<Mismatch>& mismatch = failure.mismatch) {
    const DType type = c.buffers[mismatch->buffer].dtype;
    const std::int64_t first = static_cast<std::int64_t>(padding) / size_of(type);
    check.update({{"compares", true}, {"got", verbatim(after[mismatch->buffer])}});
    if (mismatch->expected.is_exact()) {
      check["exact"] = exact_check(c, expected.buffers[mismatch->buffer], mismatch->buffer, first);
    } else {
      check["inexact"] = {{"index", first + mismatch->index},
                          {"allowed", describe(type, mismatch->expected)},
                          {"ranges", verbatim(list_source(allowed_ranges(type, mismatch->expected)))}};
    }
  }
  return check;
}

}  // namespace tridiff
