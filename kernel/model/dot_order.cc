#include "kernel/model/dot_order.h"

#include <algorithm>

#include "kernel/numbers/tensor_core.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

// The rule was measured on numbers that are far from both ends of fp32's range.
bool is_ordinary(DType type, const Tile& tile, std::size_t i) {
  const double size = std::abs(decode(type, tile.bits()[i]));
  return tile.is_exact(i) && (size == 0 || (size > 0x1p-50 && size < 0x1p50));
}

bool is_ordinary(DType type, const Tile& tile) {
  for (std::size_t i = 0; i < tile.size(); ++i) {
    if (!is_ordinary(type, tile, i)) return false;
  }
  return true;
}

// The element along K that comes at this place in the order.
std::size_t source_of(const DotOrder& order, std::size_t place) {
  if (order.neighbours == 0) return place;
  const auto block = static_cast<std::size_t>(256 / order.operand_bits);
  const std::size_t run = 4 * order.neighbours;
  const std::size_t taken = block / (order.takes_two_runs ? 8 : 4);  // of each thread's neighbours
  const std::size_t within = place % (order.takes_two_runs ? 2 * run : run);
  const std::size_t group = within % block / taken;
  return place - within + group * order.neighbours + within / block * taken + within % taken;
}

void set_factor(const DotOrder& order, DType type, Bits bits, Factors& factors, std::size_t row, std::size_t column) {
  if (type == DType::F32) {
    factors.set(row, column, kTf32, (bits + (order.rounds_to_tf32 ? 0xFFF + ((bits >> 13) & 1) : 0)) >> 13);
  } else if (order.operand_bits > width_of(type)) {
    factors.set(row, column, format_of(DType::F16), encode(DType::F16, decode(type, bits)));
  } else {
    factors.set(row, column, format_of(type), bits);
  }
}

std::vector<DotOrder> hopper_orders(const Program& program, const Statement& statement) {
  if (!is_op<"dot">(statement.op) || program.type(statement.results[0]).dtype != DType::F32 ||
      statement.attrs.has("max_num_imprecise_acc") || statement.attrs.has("from_sum"))
    return {};
  const Type& a = program.type(statement.operands[0]);
  const std::string precision =
      statement.attrs.has("input_precision") ? statement.attrs.text("input_precision") : "tf32";
  if (a.dtype == DType::F32 && precision != "tf32") return {};
  const int bits = a.dtype == DType::F32 ? 32 : 16;
  std::vector<DotOrder> orders{{bits}};
  for (auto neighbours = static_cast<std::size_t>(64 / bits); neighbours <= 16; neighbours *= 2) {
    const std::size_t runs = static_cast<std::size_t>(a.shape.back()) / (4 * neighbours);
    if (runs >= 2) orders.push_back({bits, neighbours, true});
    if (runs >= 1 && neighbours * static_cast<std::size_t>(bits) > 64) orders.push_back({bits, neighbours, false});
  }
  for (std::size_t i = 0, count = bits == 32 ? orders.size() : 0; i < count; ++i)
    orders.push_back({bits, orders[i].neighbours, orders[i].takes_two_runs, true});
  if (kFp8.has(a.dtype)) orders.insert(orders.begin(), {8});
  orders.emplace_back();
  return orders;
}

}  // namespace

std::vector<DotOrders> hopper_order_choices(const Program& program) {
  constexpr std::size_t kMostDots = 2;
  std::vector<DotOrders> choices(1);
  walk(program.kernel, [&](const Statement& statement) {
    if (choices[0].size() == kMostDots) return;
    std::vector<DotOrders> longer;
    for (const DotOrder& order : hopper_orders(program, statement)) {
      for (const DotOrders& choice : choices) longer.emplace_back(choice)[&statement] = order;
    }
    if (!longer.empty()) choices = std::move(longer);
  });
  if (choices[0].empty()) choices.clear();
  return choices;
}

void sum_in_order(const DotOrder& order, const Type& a_type, const Tile& a, const Type& b_type, const Tile& b,
                  const Tile* start, Tile& result) {
  if (!is_ordinary(a_type.dtype, a) || !is_ordinary(b_type.dtype, b)) return;
  const auto k = static_cast<std::size_t>(a_type.shape.back());
  const auto m = static_cast<std::size_t>(a_type.shape[a_type.shape.size() - 2]);
  const auto n = static_cast<std::size_t>(b_type.shape.back());
  std::vector<float> sums(result.size());
  for (std::size_t i = 0; start != nullptr && i < sums.size(); ++i)
    sums[i] = static_cast<float>(decode(DType::F32, start->bits()[i]));
  for (std::size_t batch = 0; batch < result.size() / (m * n); ++batch) {
    const std::span<const Bits> left = std::span(a.bits()).subspan(batch * m * k);
    const std::span<const Bits> right = std::span(b.bits()).subspan(batch * k * n);
    const std::span<float> part = std::span(sums).subspan(batch * m * n, m * n);
    if (order.operand_bits == 0) {
      for (std::size_t i = 0; i < m * k * n; ++i) {
        part[i / (k * n) * n + i % n] =
            std::fma(static_cast<float>(decode(a_type.dtype, left[i / n])),
                     static_cast<float>(decode(b_type.dtype, right[i % (k * n)])), part[i / (k * n) * n + i % n]);
      }
      continue;
    }
    Factors rows(m, k);
    Factors columns(k, n);
    for (std::size_t place = 0; place < k; ++place) {
      const std::size_t from = source_of(order, place);
      for (std::size_t i = 0; i < m; ++i) set_factor(order, a_type.dtype, left[i * k + from], rows, i, place);
      for (std::size_t j = 0; j < n; ++j) set_factor(order, b_type.dtype, right[from * n + j], columns, place, j);
    }
    multiply_accumulate(TensorCore::of(90, order.operand_bits), rows, columns, DType::F32, part);
  }
  for (std::size_t i = 0; i < sums.size(); ++i) {
    // The sign of a sum of zero was not measured.
    if (result.is_exact(i) || sums[i] == 0 || (start != nullptr && !is_ordinary(DType::F32, *start, i))) continue;
    result.set(i, {Allowed::exact(encode(DType::F32, sums[i])), result.at(i).origin});
  }
}

}  // namespace tridiff
