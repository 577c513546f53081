// Elementwise ops whose code the kernel brings along: inline PTX, and functions mapped over a tile.
#include <bit>
#include <numeric>

#include "kernel/ops/elementwise.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

using enum DType;

constexpr Elementwise assembly(std::string_view name, std::string_view spelling, std::size_t arity, DType type,
                               Allowed (*eval)(Lane&)) {
  return {
      .name = name,
      .spelling = spelling,
      .family = Family::Custom,
      .needs = {Need{"ptx"}},
      .arity = arity,
      .types = {type},
      .literals = Literals::None,
      .monotone = is_float(type),
      .eval = eval,
  };
}

Types in_packs(Types results, std::int64_t pack) {
  require(!results[0].is_scalar(), "takes a tile");
  if (count_of(results[0].shape) < pack) throw BadInput("takes tiles of at least {} elements", pack);
  return results;
}

template <const Elementwise& kRule, std::int64_t kPack>
constexpr Op declare_packed() {
  Op op = declare<kRule>();
  op.infer = [](const TypeQuery& s) { return in_packs(infer_elementwise(kRule, s), kPack); };
  return op;
}

constexpr Elementwise kCountOnes =
    assembly("asm_popc", R"(tl.inline_asm_elementwise("popc.b32 $0, $1;", "=r,r", [{0}], tl.int32, True, 1))", 1, I32,
             [](Lane& x) { return x.wrapped(std::popcount(x.bits[0])); });

// Four bytes a register. Each bit comes from the second operand where the first has a 1, else from the third.
constexpr Elementwise kSelectBits = assembly(
    "asm_select",
    R"(tl.inline_asm_elementwise("lop3.b32 $0, $1, $2, $3, 0xCA;", "=r,r,r,r", [{0}, {1}, {2}], tl.int8, True, 4))", 3,
    I8, [](Lane& x) { return Allowed::exact((x.bits[0] & x.bits[1]) | (~x.bits[0] & x.bits[2])); });

// Two halves a register. With its rounding named, the assembler fuses nothing into it.
constexpr Elementwise kSubtractHalves = assembly(
    "asm_fsub", R"(tl.inline_asm_elementwise("sub.rn.f16x2 $0, $1, $2;", "=r,r,r", [{0}, {1}], tl.float16, True, 2))",
    2, F16, [](Lane& x) { return x.rounded(x.real(0) - x.real(1)); });

// The low half of each byte as an int32, and the high half as a byte, as in unpacking 4-bit weights.
// So one register goes in, and four and one come out.
constexpr Op kNibbles{
    .name = "asm_nibbles",
    .family = Family::Custom,
    .needs = {Need{"ptx"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(s.operands[0].is({U8}), "takes uint8");
      return in_packs({{I32, s.operands[0].shape}, s.operands[0]}, 4);
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const TileRef bytes = frame.get(s.operands[0]);
          for (std::size_t k = 0; k < 2; ++k) {
            Tile nibbles(bytes->size());
            for (std::size_t i = 0; i < nibbles.size(); ++i) {
              nibbles.set(i,
                          {bytes->is_exact(i) ? Allowed::exact((bytes->bits()[i] >> (4 * k)) & 15) : Allowed::any()});
            }
            frame.set(s.results[k], std::move(nibbles));
          }
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.helper(R"(def nibbles(x):
    return tl.inline_asm_elementwise(
        "bfe.u32 $0, $5, 0, 4; bfe.u32 $1, $5, 8, 4; bfe.u32 $2, $5, 16, 4; bfe.u32 $3, $5, 24, 4;"
        "shr.u32 $4, $5, 4; and.b32 $4, $4, 0x0F0F0F0F;",
        "=&r,=&r,=&r,=&r,=&r,r", [x], (tl.int32, tl.uint8), True, 4))");
          p.define(s, fmt::format("nibbles({})", p.argument(s.operands[0])));
        },
};

// A branch in each element.
constexpr Elementwise kMappedBranch{
    .name = "map_branch",
    .spelling = "tl.map_elementwise(mix_bits, {0}, {1})",
    .family = Family::Custom,
    .needs = {Need{"map_elementwise"}},
    .helper = R"(def mix_bits(a, b):
    if a < b:
        return a ^ b
    elif a == b:
        return a
    else:
        return a & b)",
    .types = kIntegers,
    .literals = Literals::None,
    .steers = true,
    .eval =
        [](Lane& x) {
          return Allowed::exact(x.integer(0) < x.integer(1) ? x.bits[0] ^ x.bits[1] : x.bits[0] & x.bits[1]);
        },
};

// A loop in each element, with as many trips as that one needs.
constexpr Elementwise kMappedLoop{
    .name = "map_gcd",
    .spelling = "tl.map_elementwise(gcd, {0}, {1})",
    .family = Family::Custom,
    .needs = {Need{"map_elementwise"}},
    .helper = R"(def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a)",
    .types = {U8, U16, U32},
    .literals = Literals::None,
    .steers = true,
    .eval = [](Lane& x) { return Allowed::exact(std::gcd(x.bits[0], x.bits[1])); },
};

constexpr std::array kOps{declare<kCountOnes>(),
                          declare_packed<kSelectBits, 4>(),
                          declare_packed<kSubtractHalves, 2>(),
                          kNibbles,
                          declare_packed<kMappedBranch, 1>(),
                          declare_packed<kMappedLoop, 1>()};

}  // namespace

std::span<const Op> custom_ops() { return kOps; }

}  // namespace tridiff
