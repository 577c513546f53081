#include "harness/triage/inline_ptx.h"

#include <algorithm>
#include <regex>

#include "backends/core/arguments.h"
#include "backends/simulator/simulator.h"
#include "kernel/ttir/events.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kThreads = 32;  // of a block; each thread takes one pack of elements

// Where the elements of one result or operand lie among a thread's registers. Narrow ones share 32 bits.
struct Packing {
  ValueId id;
  DType type;
  std::size_t first_register;
  std::size_t in_register;

  std::size_t register_of(std::size_t element) const { return first_register + element / in_register; }
  std::size_t shift_of(std::size_t element) const {
    return element % in_register * static_cast<std::size_t>(width_of(type));
  }
};

int register_width(std::string_view constraint) {
  const std::size_t kind = std::string_view("hrfld").find(constraint.back());
  require(kind != std::string_view::npos, "inline PTX has a constraint that the model does not know");
  return std::array{16, 32, 32, 64, 64}.at(kind);
}

// Each thread has 8 bytes of the kernel's one buffer for each register of the text.
std::string kernel_around(const std::string& text, const std::vector<std::string_view>& constraints) {
  for (const std::string_view sign : {"%", "[", ".sync", "activemask"})
    require(text.find(sign) == std::string::npos, "inline PTX may depend on its thread, or on memory");
  std::string before;
  std::string after;
  for (std::size_t i = 0; i < constraints.size(); ++i) {
    const int width = register_width(constraints[i]);
    before += fmt::format(".reg .b{} %operand{};\n", width, i);
    if (constraints[i].starts_with('=')) {
      after += fmt::format("st.global.b{} [%own+{}], %operand{};\n", width, 8 * i, i);
    } else {
      before += fmt::format("ld.global.b{} %operand{}, [%own+{}];\n", width, i, 8 * i);
    }
  }
  return fmt::format(R"(.version 8.7
.target sm_90a
.address_size 64
.visible .entry kernel(.param .u64 memory) {{
.reg .b32 %block, %thread; .reg .b64 %own;
mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %thread, %block, {}, %thread;
ld.param.b64 %own, [memory]; mad.wide.u32 %own, %thread, {}, %own;
{}{}
{}ret;
}})",
                     kThreads, 8 * constraints.size(), before,
                     std::regex_replace(text, std::regex(R"(\$(\d+))"), "%operand$1"), after);
}

void launch(const std::string& kernel, std::size_t blocks, std::vector<Bits>& memory) try {
  constexpr Bits kAddress = Bits{1} << 40;
  const ptx::Result result =
      ptx::Kernel(kernel, "kernel")
          .run({.grid = {static_cast<ptx::Word>(blocks), 1, 1},
                .threads = kThreads,
                .arguments = {passed_number(kAddress)},
                .memory = {{kAddress, {reinterpret_cast<char*>(memory.data()), sizeof(Bits) * memory.size()}}},
                .most_steps = 10'000'000});
  require(result.end == ptx::Result::End::Finished && result.freedoms == 0 && result.uninitialized_register.empty(),
          "inline PTX has no one result");
} catch (const ptx::Refusal& refusal) {
  throw BadInput("inline PTX cannot be simulated: {}", refusal.what());
}

}  // namespace

void run_inline_ptx(Frame& frame, const Statement& s) {
  require(!s.operands.empty() && s.attrs.number("pack") > 0, "inline PTX has no operand");
  const auto pack = static_cast<std::size_t>(s.attrs.number("pack"));
  const std::vector<std::string_view> constraints = split(s.attrs.text("constraints"), ",");
  std::size_t registers = 0;
  const auto place = [&](const std::vector<ValueId>& ids) {
    std::vector<Packing> packings;
    for (const ValueId id : ids) {
      const DType type = frame.type(id).dtype;
      const std::size_t in_register = std::clamp<std::size_t>(static_cast<std::size_t>(32 / width_of(type)), 1, pack);
      require(type != DType::I1 && !frame.type(id).pointer && pack % in_register == 0,
              "inline PTX has operands that do not fill registers");
      packings.push_back({id, type, registers, in_register});
      registers += pack / in_register;
    }
    return packings;
  };
  const std::vector<Packing> results = place(s.results);
  const std::vector<Packing> operands = place(s.operands);
  require(registers == constraints.size(), "inline PTX has another number of constraints than of registers");

  const std::size_t size = frame.get(s.operands[0])->size();
  const std::size_t blocks = (size + pack * kThreads - 1) / (pack * kThreads);
  std::vector<Bits> memory(blocks * kThreads * registers);
  std::vector<bool> is_exact(size, true);
  const auto word = [&](const Packing& packing, std::size_t i) -> Bits& {
    return memory[i / pack * registers + packing.register_of(i % pack)];
  };
  for (const Packing& operand : operands) {
    const TileRef tile = frame.get(operand.id);
    for (std::size_t i = 0; i < size; ++i) {
      word(operand, i) |= (tile->bits()[i] & all_ones(operand.type)) << operand.shift_of(i % pack);
      if (!tile->is_exact(i)) is_exact[i] = false;
    }
  }
  frame.count_work(64 * memory.size());
  launch(kernel_around(s.attrs.text("text"), constraints), blocks, memory);
  for (const Packing& result : results) {
    Tile tile(size);
    for (std::size_t i = 0; i < size; ++i) {
      const Bits bits = (word(result, i) >> result.shift_of(i % pack)) & all_ones(result.type);
      // PTX leaves the bits of a NaN open.
      tile.set(i, {is_exact[i] ? Allowed::computed(result.type, bits) : Allowed::any()});
    }
    frame.set(result.id, std::move(tile));
  }
}

void simulate_inline_ptx(Program& program) {
  static constexpr Op kSimulated{.name = "inline_ptx", .run = run_inline_ptx};
  walk(program.kernel, [](Statement& statement) {
    if (statement.op == &ttir::kInlinePtx) statement.op = &kSimulated;
  });
}

}  // namespace tridiff
