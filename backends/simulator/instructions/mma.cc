// A warp's matrix instructions: ldmatrix, stmatrix and mma.sync.
#include "backends/simulator/instructions/lists.h"
#include "backends/simulator/matrix.h"

namespace tridiff::ptx {
namespace {

// Each lane gives the address of one row of 16 bytes, and a register stands for 8 rows.
struct MatrixMove {
  explicit MatrixMove(Decoder& d)
      : shape(d.choose("m8n8 m16n16 m16n8")), is_transposed(d.take("trans")), space(d.space()) {
    const int matrices = d.choose("x1 x2 x4");
    d.type(shape == 0 ? "b16" : "b8");
    registers = (shape == 1 ? 2U : 1U) << std::max(matrices, 0);
    d.require(shape >= 0 && matrices >= 0 && registers <= 4 && (shape == 0 || is_transposed));
  }

  // The place among the rows of a byte of a lane's register.
  Word place(Word reg, Word lane, Word byte) const {
    if (!is_transposed) return 128 * reg + 4 * lane + byte;
    if (shape == 0) return 128 * reg + 16 * (2 * (lane % 4) + byte / 2) + 2 * (lane / 4) + byte % 2;
    if (shape == 1) return 256 * (reg / 2) + 16 * (4 * (lane % 4) + byte) + lane / 4 + 8 * (reg % 2);
    return 128 * reg + 16 * (2 * (lane % 4) + byte % 2) + lane / 4 + 8 * (byte / 2);
  }

  std::vector<std::uint16_t> places() const {
    std::vector<std::uint16_t> all(std::size_t{128} * registers);
    for (Word i = 0; i < all.size(); ++i) all[i] = static_cast<std::uint16_t>(place(i / 128, i / 4 % kLanes, i % 4));
    return all;
  }

  int shape;
  bool is_transposed;
  Space space;
  Word registers = 0;
};

using MatrixBytes = std::array<char, 4 * sizeof(Row)>;

Action load_matrix(Decoder& d) {
  const MatrixMove move(d);
  const std::vector<Register> results = d.results(32, move.registers);
  return [=, places = move.places(), address = d.address(move.space)](Warp& warp) {
    if (!warp.converge()) return;
    Access access(warp);
    MatrixBytes rows;
    for (Word lane = 0; lane < 8 * move.registers; ++lane)
      access.read(locate(warp, address, lane), &rows[16UL * lane], 16, kWholeWarp);
    for (Word i = 0; i < move.registers; ++i) {
      std::array<char, sizeof(Row)> bytes;
      std::memcpy(bytes.data(), &rows[128UL * i], 128);
      for (Word at = 0; move.is_transposed && at < 128; ++at) bytes[at] = rows[places[128 * i + at]];
      const auto row = std::bit_cast<Row>(bytes);
      warp.write({results[i].row}, &row);
    }
  };
}

Action store_matrix(Decoder& d) {
  const MatrixMove move(d);
  const Address address = d.address(move.space);
  return [=, places = move.places(), sources = d.sources(32, move.registers)](Warp& warp) {
    if (!warp.converge()) return;
    MatrixBytes rows;
    for (Word i = 0; i < move.registers; ++i) {
      const auto bytes = std::bit_cast<std::array<char, sizeof(Row)>>(*warp.rows(sources[i]));
      for (Word at = 0; at < 128; ++at) rows[places[128 * i + at]] = bytes[at];
    }
    Access access(warp);
    for (Word lane = 0; lane < 8 * move.registers; ++lane)
      access.write(locate(warp, address, lane), &rows[16UL * lane], 16, kWholeWarp);
  };
}

// A chain of fused multiply-adds.
Action multiply_doubles(Decoder& d, Word m, Word k) {
  const Word halves = m / 8;
  const std::vector<Register> results = d.results(64, 2UL * halves);
  const std::vector<Register> a = d.sources(64, halves * k / 4);
  const std::vector<Register> b = d.sources(64, k / 4);
  return [=, c = d.sources(64, 2UL * halves)](Warp& warp) {
    if (!warp.converge()) return;
    std::array<Rows, 4> sums{};
    for (Word i = 0; i < c.size(); ++i) {
      for (Word lane = 0; lane < kLanes; ++lane) {
        auto sum = warp.get<double>(c[i], lane);
        for (Word step = 0; step < k; ++step) {
          sum = std::fma(warp.get<double>(a[i / 2 + halves * (step / 4)], lane / 4 * 4 + step % 4),
                         warp.get<double>(b[step / 4], 4 * (2 * (lane % 4) + i % 2) + step % 4), sum);
        }
        set_lane(sums.at(i).data(), lane, sum);
      }
    }
    for (Word i = 0; i < results.size(); ++i) warp.write(results[i], sums.at(i).data());
    warp.count_steps(k);
  };
}

// A register of scales, and which of its bytes and lanes count.
struct Scales {
  explicit Scales(Decoder& d) : data(d.source(32)), selectors(d.sources(16, 2)) {}

  void apply(const Warp& warp, Slab& slab, Word count, bool is_power_of_two) const {
    const auto lines = static_cast<Word>(slab.lines.size());
    for (Word line = 0; line < lines; ++line) {
      const Word lane = 4 * (line % 8) + (warp.uniform<Word>(selectors[1]) * (lines / 8) + line / 8) % 4;
      for (Word i = 0; i < count; ++i) {
        const Word byte = (warp.uniform<Word>(selectors[0]) + i) % 4;
        slab.scales.push_back(scale_of(warp.get<Word>(data, lane) >> (8 * byte), is_power_of_two));
      }
    }
  }

  Register data;
  std::vector<Register> selectors;
};

Action multiply(Decoder& d) {
  const std::vector<Word> shape = d.take_numbers("m#n#k#");
  d.require(!shape.empty() && (shape[0] == 8 || shape[0] == 16) && shape[1] == 8 && d.take("row") && d.take("col"));
  const Word m = shape[0];
  const Word k = shape[2];
  const Type& sum_type = d.type("f16 f32 f64 s32");
  const std::string_view operand_types = sum_type.name == "f64"   ? "f64"
                                         : sum_type.name == "s32" ? "s8 u8"
                                                                  : "f16 bf16 tf32 e4m3 e5m2 e2m3 e3m2 e2m1";
  const Type& a_type = d.type(operand_types);
  const Type& b_type = d.type(operand_types);
  d.type(sum_type.name);
  if (sum_type.name == "f64") {
    d.require(k == 4 || k == 8 || k == 16);
    d.take("rn");
    return multiply_doubles(d, m, k);
  }
  const int kind = d.choose("kind::f8f6f4 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4");
  const Word bits = kind == 0 || kind == 1 ? 8 : a_type.element_bits;
  const bool saturates = d.take("satfinite");
  d.require((k * bits == 128 || k * bits == 256) && (kind == 0 || kind == 1 || b_type.element_bits == bits) &&
            (kind >= 1) == d.take("block_scale"));
  const int vector = d.choose("scale_vec::1X scale_vec::2X scale_vec::4X");
  const Word scale_count = vector >= 0 ? 1U << vector : kind == 1 ? 1 : 2;
  const bool is_power_of_two = kind >= 1 && d.choose("ue8m0 ue4m3") == 0;
  const Word sums = m / 4 * sum_type.bits() / 32;
  const std::vector<Register> results = d.results(32, sums);
  const std::vector<Register> a = d.sources(32, m * k * bits / 1024);
  const std::vector<Register> b = d.sources(32, k * bits / 128);
  const std::vector<Register> c = d.sources(32, sums);
  std::vector<Scales> scales;
  while (kind >= 1 && scales.size() < 2) scales.emplace_back(d);
  // On these, ptxas converts fp8 operands to fp16.
  const bool is_emulated = bits == 8 && d.capability() >= 90 && d.capability() < 120;
  if (sum_type.is_float() && (d.capability() != 90 || is_emulated)) d.allow(kPublishedCores);
  const TensorCore core = TensorCore::of(d.capability(), is_emulated ? 16 : static_cast<int>(bits));
  return [=, &sum_type, &a_type, &b_type](Warp& warp) {
    if (!warp.converge()) return;
    std::array slabs{slab_from_registers(warp, a, a_type, bits, m), slab_from_registers(warp, b, b_type, bits, 8)};
    for (std::size_t i = 0; i < slabs.size(); ++i) {
      if (slabs.at(i).type->element_bits < bits) slabs.at(i).shift = 2;  // e2m1 lies in the middle of its byte
      if (!scales.empty()) scales[i].apply(warp, slabs.at(i), scale_count, is_power_of_two);
    }
    std::vector<Word> values = read_sums(warp, c, sum_type, m, 8);
    multiply_slabs(warp, slabs[0], slabs[1], core, sum_type, saturates, values);
    write_sums(warp, results, sum_type, m, values);
  };
}

constexpr std::array kDefinitions{Definition{"ldmatrix.sync.aligned", load_matrix},
                                  Definition{"stmatrix.sync.aligned", store_matrix},
                                  Definition{"mma.sync.aligned", multiply}};

}  // namespace

Definitions mma_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
