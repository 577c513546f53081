// Triton's random numbers: the Philox generator of Salmon et al. (SC 2011), and floats made from it.
#include <array>
#include <numbers>

#include "kernel/ops/casts.h"
#include "kernel/ops/composite.h"
#include "kernel/ops/lists.h"
#include "kernel/printing/source.h"

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

constexpr DTypeSet kWords{I32, U32, I64, U64};
constexpr std::int64_t kRounds = 10;

std::int64_t rounds_of(const Attrs& attrs) {
  const std::int64_t rounds = attrs.has("rounds") ? attrs.number("rounds") : kRounds;
  require(rounds >= 1 && rounds <= 16, "takes 1 to 16 rounds");
  return rounds;
}

DType unsigned_like(DType type) { return width_of(type) == 64 ? U64 : U32; }

// Four words of a counter, and two of a key.
using State = std::array<Bits, 6>;

State philox_round(DType word, const State& s) {
  const bool wide = word == U64;
  const auto first = __uint128_t{wide ? 0xD2E7470EE14C6C93 : 0xD2511F53} * s[0];
  const auto second = __uint128_t{wide ? 0xCA5A826395121157 : 0xCD9E8D57} * s[2];
  const auto low = [&](__uint128_t x) { return static_cast<Bits>(x) & all_ones(word); };
  const auto high = [&](__uint128_t x) { return low(x >> width_of(word)); };
  // The key grows by the leading bits of the golden ratio's fraction, and of that of the root of 3.
  const int unused = 64 - width_of(word);
  return {high(second) ^ s[1] ^ s[4],
          low(second),
          high(first) ^ s[3] ^ s[5],
          low(first),
          low(s[4] + (0x9E3779B97F4A7C15 >> unused)),
          low(s[5] + (0xBB67AE8584CAA73B >> unused))};
}

// The four words of each element. `start` makes its state from the same element of every operand.
template <typename Start>
Values philox(Composite& c, const Frame& frame, const Statement& s, DType word, const Start& start) {
  const Type type{word, frame.type(s.results[0]).shape};
  const std::int64_t rounds = rounds_of(s.attrs);
  std::vector<TileRef> operands;
  operands.reserve(s.operands.size());
  for (const ValueId id : s.operands) operands.push_back(frame.get(id, type.shape));
  std::vector<Tile> words(4, Tile(operands[0]->size()));
  for (std::size_t i = 0; i < words[0].size(); ++i) {
    State state{};
    bool known = true;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      known &= operands[k]->is_exact(i);
      state.at(k) = wrap(U64, to_int(frame.type(s.operands[k]).dtype, operands[k]->bits()[i]));
    }
    state = start(state);
    for (Bits& bits : state) bits &= all_ones(word);
    for (std::int64_t n = 0; n < rounds; ++n) state = philox_round(word, state);
    for (std::size_t k = 0; k < 4; ++k) words[k].set(i, {known ? Allowed::exact(state[k]) : Allowed::any()});
  }
  Values values;
  for (Tile& tile : words) values.push_back(c.value(type, std::make_shared<const Tile>(std::move(tile))));
  return values;
}

// The word without its sign, scaled to stay below 1 after rounding.
ValueId uniform(Composite& c, ValueId word) {
  const DType type = width_of(c.dtype(word)) == 64 ? I64 : I32;
  const ValueId x = c.run("bitcast", {word}, cast_to(type));
  const ValueId size = c.run("max", {x, c.run("not", {x})});
  return c.run("fmul",
               {c.run("cast", {size}, {{"to", "fp32"}}), c.fp32(type == I64 ? 0x1.fffffcp-64 : 0x1.fffffep-32)});
}

// The Box-Muller transform.
Values normals(Composite& c, ValueId first, ValueId second) {
  const ValueId logarithm = c.run("log", {c.run("fmax", {c.fp32(1e-7), first})});
  const ValueId radius = c.run("sqrt", {c.run("fmul", {c.fp32(-2), logarithm})});
  const ValueId angle = c.run("fmul", {c.fp32(2 * std::numbers::pi), second});
  return {c.run("fmul", {radius, c.run("cos", {angle})}), c.run("fmul", {radius, c.run("sin", {angle})})};
}

// The op is named as its function is. Only a seed may be a plain number.
template <bool kSeeded>
void print_call(Printer& p, const Statement& s) {
  std::vector<std::string> arguments;
  arguments.reserve(s.operands.size() + 1);
  for (const ValueId id : s.operands) {
    arguments.push_back(p.argument(id, kSeeded && arguments.empty() ? Literals::Natural : Literals::None));
  }
  if (s.attrs.has("rounds")) arguments.push_back(fmt::format("n_rounds={}", s.attrs.number("rounds")));
  p.define(s, fmt::format("tl.{}({})", s.op->name, fmt::join(arguments, ", ")));
}

void require_seed(const TypeQuery& s) {
  require(s.operands[0].is(kWords) && s.operands[0].is_scalar(), "its seed is not a scalar of 32 or 64 bits");
}

// The results for the counter that starts at this operand.
Types counter_words(const TypeQuery& s, std::size_t first) {
  const Type& counter = s.operands[first];
  require(counter.is(kWords), "its counter does not have 32 or 64 bits");
  for (std::size_t k = 1; k < 4; ++k) require(s.operands[first + k] == counter, "its counter's words differ in type");
  rounds_of(s.attrs);
  return {4, Type{unsigned_like(counter.dtype), counter.shape}};
}

enum class Distribution : std::uint8_t { Words, Uniform, Normal };

bool has_wide_offset(const Program& program, const Statement& s) {
  return width_of(program.type(s.operands[1]).dtype) == 64;
}

// name(seed, offset)
template <Distribution kDistribution, std::size_t kResults>
constexpr Op stream(std::string_view name) {
  return {
      .name = name,
      .requests = "rounds",
      .needs = {Need{"randint.wide", has_wide_offset}},
      .infer = [](const TypeQuery& s) -> Types {
        s.expect(2);
        require_seed(s);
        require(s.operands[1].is(kWords), "its offset does not have 32 or 64 bits");
        rounds_of(s.attrs);
        return {kResults, Type{kDistribution == Distribution::Words ? U32 : F32, s.operands[1].shape}};
      },
      .run =
          [](Frame& frame, const Statement& s) {
            Composite c(frame);
            const bool wide = width_of(frame.type(s.operands[1]).dtype) == 64;
            Values values = philox(c, frame, s, U32, [&](const State& x) {
              return State{x[1], wide ? x[1] >> 32 : 0, 0, 0, x[0], x[0] >> 32};
            });
            values.resize(kDistribution == Distribution::Normal ? std::max<std::size_t>(kResults, 2) : kResults);
            if (kDistribution != Distribution::Words) {
              for (ValueId& value : values) value = uniform(c, value);
            }
            for (std::size_t k = 0; kDistribution == Distribution::Normal && k < values.size(); k += 2) {
              const Values pair = normals(c, values[k], values[k + 1]);
              values[k] = pair[0];
              values[k + 1] = pair[1];
            }
            c.finish(s, values);
          },
      .print = print_call<true>,
      .approximates = kDistribution == Distribution::Normal,
  };
}

// philox(seed, four words of a counter)
constexpr Op kPhilox{
    .name = "philox",
    .requests = "rounds",
    .infer =
        [](const TypeQuery& s) {
          s.expect(5);
          require_seed(s);
          require(width_of(s.operands[1].dtype) != 64 || !s.operands[1].is_scalar(),
                  "a 64-bit counter must be a tile, since Triton makes its key one");
          return counter_words(s, 1);
        },
    .run =
        [](Frame& frame, const Statement& s) {
          Composite c(frame);
          const DType word = frame.type(s.results[0]).dtype;
          c.finish(s, philox(c, frame, s, word, [&](const State& x) {
                     return State{x[1], x[2], x[3], x[4], x[0], word == U32 ? x[0] >> 32 : 0};
                   }));
        },
    .print = print_call<true>,
};

// philox_impl(four words of a counter, two of a key)
constexpr Op kPhiloxImpl{
    .name = "philox_impl",
    .requests = "rounds",
    .infer =
        [](const TypeQuery& s) {
          s.expect(6);
          const Type key{unsigned_like(s.operands[0].dtype)};
          require(s.operands[0].dtype == key.dtype && s.operands[4] == key && s.operands[5] == key,
                  "takes an unsigned counter, and two scalars of its type");
          return counter_words(s, 0);
        },
    .run =
        [](Frame& frame, const Statement& s) {
          Composite c(frame);
          c.finish(s, philox(c, frame, s, frame.type(s.results[0]).dtype, [](const State& x) { return x; }));
        },
    .print = print_call<false>,
};

constexpr Op kToUniform{
    .name = "uint_to_uniform_float",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(s.operands[0].is(kWords), "takes integers of 32 or 64 bits");
      return {{F32, s.operands[0].shape}};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          Composite c(frame);
          c.finish(s, {uniform(c, c.operand(s.operands[0]))});
        },
    .print = print_call<false>,
};

constexpr Op kToNormal{
    .name = "pair_uniform_to_normal",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2);
      require(s.operands[0].is({F32}) && s.operands[0] == s.operands[1], "takes two fp32 values of one shape");
      return s.operands;
    },
    .run =
        [](Frame& frame, const Statement& s) {
          Composite c(frame);
          const ValueId first = c.operand(s.operands[0]);
          c.finish(s, normals(c, first, c.operand(s.operands[1])));
        },
    .print = print_call<false>,
    .approximates = true,
};

constexpr std::array kOps{
    stream<Distribution::Words, 1>("randint"),
    stream<Distribution::Uniform, 1>("rand"),
    stream<Distribution::Normal, 1>("randn"),
    stream<Distribution::Words, 4>("randint4x"),
    stream<Distribution::Uniform, 4>("rand4x"),
    stream<Distribution::Normal, 4>("randn4x"),
    kPhilox,
    kPhiloxImpl,
    kToUniform,
    kToNormal,
};

}  // namespace

std::span<const Op> random_ops() { return kOps; }

}  // namespace tridiff
