#include "reports/finding/python_data.h"

#include <algorithm>
#include <map>

#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kLineWidth = 100;

std::string list_source(const std::vector<std::string>& items) {
  std::string one_line = fmt::format("[{}]", fmt::join(items, ", "));
  if (one_line.size() <= kLineWidth - 30) return one_line;
  std::string text = "[";
  std::size_t column = kLineWidth;
  for (const std::string& item : items) {
    const bool breaks = column + item.size() > kLineWidth;
    column = (breaks ? 0 : column) + item.size() + 2;
    text += fmt::format("{}{},", breaks ? "\n    " : " ", item);
  }
  return text + "\n]";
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

// Compares a whole buffer, but for the elements that have no single right pattern.
std::string exact_check(const Case& c, const Expectation::Contents& contents, std::size_t buffer, std::size_t padding) {
  const DType type = c.buffers[buffer].dtype;
  std::vector<Bits> want;
  std::vector<std::string> free;
  for (std::int64_t i = 0; i < c.buffers[buffer].size; ++i) {
    const auto at = static_cast<std::size_t>(i);
    const bool written = !contents.written.empty() && contents.written[at];
    want.push_back(written ? example_of(type, contents.allowed.allowed(at)) : initial_bits(c, 0, {buffer, i}));
    if (written && !contents.allowed.is_exact(at))
      free.push_back(std::to_string(at + padding / static_cast<std::size_t>(size_of(type))));
  }
  std::string text = array_source("want", type, want);
  text += fmt::format("want = {}.view({})\n", padding == 0 ? "want" : "padded(want)", bits_dtype(type));
  text += "wrong = np.flatnonzero(got != want)\n";
  if (!free.empty())
    text += fmt::format("wrong = np.setdiff1d(wrong, {})  # these have several right results\n", list_source(free));
  return text + R"(for i in wrong[:8]:
    print(f"element {i}: got {got[i]:#x}, want {want[i]:#x}")
return wrong.size == 0
)";
}

std::string atomic_result(DType type, AtomicKind kind) {
  const std::string_view name = name_of(type);
  const std::string numpy = is_float(type) ? fmt::format("np.float{}", width_of(type)) : fmt::format("np.{}", name);
  const auto number = [&](std::string_view bits) {
    return type == DType::BF16 ? fmt::format("np.uint32({} << 16).view(np.float32)", bits)
                               : fmt::format("{}({}).view({})", bits_dtype(type), bits, numpy);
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

// In any serial order, each value that a cell is given is the one that the next update finds, and
// every update is reached from the initial value. Where that does not decide, the script cannot tell.
std::string order_check(const Case& c, const Expectation& expected,
                        const std::function<std::string(std::size_t)>& fetch) {
  std::map<std::size_t, std::vector<std::string>> olds;  // by event
  std::set<std::size_t> fetched;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    for (std::size_t i = 0; i < expected.buffers[b].written.size(); ++i) {
      const Allowed allowed = expected.buffers[b].allowed.allowed(i);
      if (allowed.kind != Allowed::Kind::Old) continue;
      olds[allowed.lo].push_back(fmt::format("got{}[{}]", b, i));
      fetched.insert(b);
    }
  }
  const AtomicEvent& first = expected.atomics.front();
  const std::size_t buffer = first.address.buffer;
  const DType type = c.buffers[buffer].dtype;
  const auto is_alike = [&](const AtomicEvent& event) {
    return event.address.buffer == buffer && event.update.kind == first.update.kind;
  };
  if (!std::ranges::all_of(expected.atomics, is_alike))
    return "sys.exit(\"this script cannot check the order of several kinds of atomic, or on several buffers\")\n";
  fetched.insert(buffer);
  std::vector<std::string> updates;
  for (std::size_t e = 0; e < expected.atomics.size(); ++e) {
    const auto& [address, update] = expected.atomics[e];
    updates.push_back(fmt::format("({}, {:#x}, {:#x}, {{{}}})", address.index, update.value, update.expected,
                                  fmt::join(olds[e], ", ")));
  }
  std::string text;
  for (const std::size_t b : fetched) text += fmt::format("got{} = {}.tolist()\n", b, fetch(b));
  return text + array_source("before", type, c.inputs[0].buffers[buffer]) +
         fmt::format(R"(before = before.view({0}).tolist()
# Each update's cell, value, value to compare with, and the old values that were stored for it.
updates = {1}
for cell in {{update[0] for update in updates}}:
    own = [update[1:] for update in updates if update[0] == cell]
    steps = []
    for value, expected, olds in own:
        steps += [(old, {3}) for old in olds or [expected]]
    given = [before[cell]] + [new for _, new in steps]
    if all(olds for _, _, olds in own):
        found = [got{2}[cell]] + [old for old, _ in steps]
        reached = {{before[cell]}}
        while more := {{new for old, new in steps if old in reached}} - reached:
            reached |= more
        explained = len(steps) == len(own) and sorted(given) == sorted(found) and reached == set(found)
    else:
        {4}
    if not explained:
        print(f"no order of the updates explains cell {{cell}}")
        return False
return True
)",
                     bits_dtype(type), list_source(updates), buffer, atomic_result(type, first.update.kind),
                     first.update.replaces() ? fmt::format("explained = got{}[cell] in given", buffer)
                                             : "sys.exit(\"the order cannot be checked without every old value\")");
}

}  // namespace

std::string bits_dtype(DType type) { return fmt::format("np.uint{}", 8 * size_of(type)); }

std::string array_source(const std::string& name, DType type, const std::vector<Bits>& data) {
  const bool as_numbers = (kIntegers | kStandardFloats).has(type) && type != DType::BF16 &&
                          std::ranges::none_of(data, [&](Bits bits) { return is_nan(type, bits); });
  const std::string dtype = !as_numbers      ? bits_dtype(type)
                            : is_float(type) ? fmt::format("np.float{}", width_of(type))
                                             : fmt::format("np.{}", name_of(type));
  const std::string comment = as_numbers ? "" : fmt::format("  # the bits of {}", name_of(type));
  const auto item = [&](Bits bits) { return as_numbers ? python_literal(type, bits) : bits_text(type, bits); };
  if (data.size() > 1 && std::ranges::count(data, data[0]) == std::ssize(data)) {
    return fmt::format("{} = np.full({}, {}, {}){}\n", name, data.size(), item(data[0]), dtype, comment);
  }
  // Reduction leaves long runs of zeros at the ends.
  const auto first = std::ranges::find_if(data, [](Bits bits) { return bits != 0; });
  const auto last = std::ranges::find_if(data.rbegin(), data.rend(), [](Bits bits) { return bits != 0; }).base();
  const bool sparse = data.size() > 8 && 2 * (last - first) <= std::ssize(data);
  std::vector<std::string> items;
  std::ranges::transform(sparse ? first : data.begin(), sparse ? last : data.end(), std::back_inserter(items), item);
  if (!sparse) return fmt::format("{} = np.array({}, {}){}\n", name, list_source(items), dtype, comment);
  return fmt::format("{0} = np.zeros({1}, {2}){3}\n{0}[{4}:{5}] = {6}\n", name, data.size(), dtype, comment,
                     first - data.begin(), last - data.begin(), list_source(items));
}

std::string check_source(const Case& c, const Expectation& expected, const Failure& failure, std::size_t padding,
                         const std::function<std::string(std::size_t buffer)>& fetch) {
  if (failure.kind == FailureKind::AtomicOrder) return order_check(c, expected, fetch);
  if (!failure.mismatch) return "return True\n";
  const Mismatch& mismatch = *failure.mismatch;
  const DType type = c.buffers[mismatch.buffer].dtype;
  const std::string got = fmt::format("got = {}\n", fetch(mismatch.buffer));
  if (mismatch.expected.is_exact())
    return got + exact_check(c, expected.buffers[mismatch.buffer], mismatch.buffer, padding);
  return got + fmt::format(
                   "print(f\"element {0}: got {{got[{0}]:#x}}, want {1}\")\nreturn any(lo <= got[{0}] <= hi for lo, hi "
                   "in {2})\n",
                   mismatch.index + static_cast<std::int64_t>(padding) / size_of(type),
                   describe(type, mismatch.expected), list_source(allowed_ranges(type, mismatch.expected)));
}

}  // namespace tridiff
