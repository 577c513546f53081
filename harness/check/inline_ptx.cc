#include "harness/check/inline_ptx.h"

#include <algorithm>
#include <regex>

#include "support/text.h"

namespace tridiff {
namespace {

constexpr Bits kAddress = Bits{1} << 32;
constexpr std::size_t kThreads = 128;

// Each thread has a word of 64 bits for each of the constraints, and loads or stores it around the PTX.
std::optional<ptx::Kernel> kernel_for(const Statement& statement, int capability) {
  static const std::regex kOfThread(
      R"(%(n?tid|n?ctaid|laneid|warpid|lanemask|cluster)|shfl|vote|redux|match|activemask|elect|mma|bar)");
  static const std::regex kOperand(R"(\$(\d+)|\$\{(\d+)(:\w)?\})");
  const std::string& text = statement.attrs.text("asm");
  if (std::regex_search(text, kOfThread)) return {};
  const std::vector<std::string_view> constraints = split(statement.attrs.text("constraints"), ", ");
  std::string before;
  std::string after;
  for (std::size_t i = 0; i < constraints.size(); ++i) {
    const std::size_t kind = std::string_view("chrfld").find(constraints[i].back());
    if (kind == std::string_view::npos) return {};
    const int bits = 16 << (kind / 2);
    before += fmt::format(".reg .b{} %operand{};\n", bits, i);
    if (constraints[i].starts_with('=')) {
      after += fmt::format("st.global.b{} [%own + {}], %operand{};\n", bits, 8 * i, i);
    } else {
      before += fmt::format("ld.global.b{} %operand{}, [%own + {}];\n", bits, i, 8 * i);
    }
  }
  return ptx::Kernel(fmt::format(R"(.version 8.7
.target sm_{}{}
.address_size 64
.visible .entry kernel(.param .u64 words) {{
.reg .b32 %thread, %block; .reg .b64 %own;
ld.param.b64 %own, [words]; mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x;
mad.lo.u32 %thread, %block, {}, %thread; mad.wide.u32 %own, %thread, {}, %own;
{}{{ {}
}}
{}}})",
                                 capability, capability >= 90 ? "a" : "", kThreads, 8 * constraints.size(), before,
                                 std::regex_replace(text, kOperand, "%operand$1$2"), after),
                     "kernel");
}

// Where Triton puts a value's elements: `pack` of them go to one thread, and narrow ones share a register.
struct Slots {
  Slots(DType type, std::size_t pack, std::size_t& next)
      : first(next),
        bits(8 * static_cast<std::size_t>(size_of(type))),
        in_register(std::clamp<std::size_t>(32 / bits, 1, pack)) {
    next += pack / in_register;
  }

  std::size_t first;
  std::size_t bits;
  std::size_t in_register;
};

}  // namespace

void InlinePtx::run(Frame& frame, const Statement& statement, int capability) try {
  const auto [entry, is_new] = kernels_.try_emplace(&statement);
  if (is_new) entry->second = kernel_for(statement, capability);
  std::vector<ValueId> values = statement.results;
  values.insert(values.end(), statement.operands.begin(), statement.operands.end());
  const auto is_number = [&](ValueId id) { return !frame.type(id).pointer && frame.type(id).dtype != DType::I1; };
  if (!entry->second || !std::ranges::all_of(values, is_number)) return;
  const auto pack = static_cast<std::size_t>(std::max<std::int64_t>(statement.attrs.number("pack"), 1));
  std::size_t width = 0;
  std::vector<Slots> slots;
  slots.reserve(values.size());
  for (const ValueId id : values) slots.emplace_back(frame.type(id).dtype, pack, width);
  if (width != split(statement.attrs.text("constraints"), ", ").size()) return;

  const Shape& shape = frame.type(values[0]).shape;
  const auto count = static_cast<std::size_t>(count_of(shape));
  const std::size_t blocks = (count - 1) / (pack * kThreads) + 1;
  std::vector<Bits> words(blocks * kThreads * width);
  const auto word = [&](const Slots& of, std::size_t i) -> Bits& {
    return words[i / pack * width + of.first + i % pack / of.in_register];
  };
  std::vector<bool> is_known(count, true);
  for (std::size_t v = statement.results.size(); v < values.size(); ++v) {
    const TileRef tile = frame.get(values[v], shape);
    for (std::size_t i = 0; i < count; ++i) {
      word(slots[v], i) |= tile->bits()[i] << (i % slots[v].in_register * slots[v].bits);
      if (!tile->is_exact(i)) is_known[i] = false;
    }
  }
  const ptx::Result result =
      entry->second->run({.grid = {static_cast<ptx::Word>(blocks), 1, 1},
                          .threads = kThreads,
                          .arguments = {std::string(reinterpret_cast<const char*>(&kAddress), sizeof kAddress)},
                          .memory = {{kAddress, {reinterpret_cast<char*>(words.data()), 8 * words.size()}}},
                          .finds_races = false});
  if (result.end != ptx::Result::End::Finished || result.freedoms != 0) return;
  for (std::size_t v = 0; v < statement.results.size(); ++v) {
    const DType type = frame.type(values[v]).dtype;
    Tile tile(count);
    for (std::size_t i = 0; i < count; ++i) {
      const Bits bits = (word(slots[v], i) >> (i % slots[v].in_register * slots[v].bits)) & all_ones(type);
      tile.set(i, {is_known[i] ? Allowed::computed(type, bits) : Allowed::any()});
    }
    frame.set(values[v], std::move(tile));
  }
} catch (const ptx::Refusal&) {
  kernels_[&statement].reset();
}

}  // namespace tridiff
