#include "fuzzers/generator/tensors.h"

#include <algorithm>
#include <numeric>

#include "fuzzers/generator/steps.h"

namespace tridiff {
namespace {

Window any_way(Draft& d, DType dtype, const Shape& tile) {
  const bool windowed = dtype != DType::I1 && d.choices.percent(d.policy.windows);
  const bool blocks = windowed && !d.target.missing.contains("make_block_ptr");
  const bool descriptors = windowed && !d.target.missing.contains("make_tensor_descriptor") && tile.size() > 1 &&
                           tile.back() * size_of(dtype) >= 16;
  return static_cast<Window>(d.choices.weighted({blocks || descriptors ? 0 : 1, blocks ? 2 : 0, descriptors ? 5 : 0}));
}

bool wants_rows(Draft& d, DType dtype, const Shape& tile, bool is_input) {
  return tile.size() == 2 && tile[0] >= 8 && tile[1] * size_of(dtype) >= 32 && size_of(dtype) <= 4 &&
         !d.target.missing.contains(is_input ? "descriptor.gather" : "descriptor.scatter") && d.choices.percent(25);
}

bool is_zero(const Draft& d, ValueId scalar) { return d.literal(scalar) == Bits{0}; }

// A tensor with a tile for each program and loop trip, and the running one's place in it.
std::pair<Tensor, Tensor::Offsets> own_tile(Draft& d, DType dtype, const Shape& shape, const Formula& formula,
                                            bool updated = false) {
  const std::size_t axis = d.choices.percent(75) ? 0 : shape.size() - 1;
  Shape tiles(shape.size(), 1);
  for (const Draft::Coordinate& outer : d.coordinates) tiles[axis] *= outer.count;
  const Tensor tensor(d, dtype, shape, tiles, formula, updated);
  return {tensor, tensor.at(axis, distinct_index(d, {}, true))};
}

}  // namespace

Tensor::Tensor(Draft& d, DType dtype, const Shape& tile, const Shape& tiles, const Formula& formula, bool updated)
    : d_(&d),
      tile_(tile),
      way_(updated ? Window::Descriptor : any_way(d, dtype, tile)),
      picks_rows_(way_ == Window::Descriptor && !updated && wants_rows(d, dtype, tile, static_cast<bool>(formula))),
      base_(d.buffer_parameter(dtype, formula, {.aligned = way_ == Window::Descriptor})),
      order_(tile.size()),
      sizes_(tile.size()),
      strides_(tile.size()),
      stride_values_(tile.size()) {
  std::iota(order_.rbegin(), order_.rend(), 0);
  if (way_ != Window::Descriptor && d.choices.percent(25)) d.choices.shuffle(order_);
  std::int64_t stride = 1;
  for (const std::int64_t each : order_) {
    const auto axis = static_cast<std::size_t>(each);
    const std::int64_t size = tile[axis] * tiles[axis];
    // The hardware clips a row only to 16 bytes. A known issue shows that of plain stores, and is slow to match.
    const bool stores_rows = stride == 1 && way_ == Window::Descriptor && !formula;
    const bool ragged =
        (stride > 1 || !(updated || picks_rows_)) && d.choices.percent(d.policy.mask / (stores_rows ? 16 : 2));
    if (ragged) ragged_.push_back(each);
    if (ragged || way_ != Window::None) sizes_[axis] = small_integer(d, ragged ? size - tile[axis] + 1 : size, size);
    strides_[axis] = stride == 1 ? d.integer(1) : small_integer(d, stride, stride);
    stride_values_[axis] = stride;
    stride = stride * size + (d.choices.percent(15) ? d.choices.pick({16, way_ == Window::Descriptor ? 32 : 3}) : 0);
  }
  std::ranges::sort(ragged_);
  if (way_ != Window::Descriptor) return;
  std::vector<ValueId> operands{base_};
  operands.insert(operands.end(), sizes_.begin(), sizes_.end());
  operands.insert(operands.end(), strides_.begin(), strides_.end() - 1);
  Attrs attrs{{"shape", picks_rows_ ? Shape{1, tile[1]} : tile}};
  if (d.depth == 0 && !d.target.missing.contains("descriptor.host") && d.choices.percent(40)) attrs.items["host"] = 1;
  base_ = d.emit("make_descriptor", operands, attrs);
}

Tensor::Offsets Tensor::at(std::size_t axis, ValueId position) const {
  Offsets offsets(tile_.size(), d_->integer(0));
  if (!is_zero(*d_, position)) offsets[axis] = d_->emit("mul", {position, d_->integer(tile_[axis])});
  return offsets;
}

ValueId Tensor::positions(const Offsets& offsets, std::size_t axis) const {
  const ValueId line = coordinate(*d_, {tile_[axis]}, 0);
  return along(*d_, is_zero(*d_, offsets[axis]) ? line : hinted(*d_, d_->emit("add", {offsets[axis], line})),
               tile_.size(), axis);
}

ValueId Tensor::cursor(const Offsets& offsets) const {
  Draft& d = *d_;
  if (way_ == Window::Descriptor) return base_;
  if (way_ == Window::Block) {
    std::vector<ValueId> operands{base_};
    for (const auto* part : {&sizes_, &strides_, &offsets}) operands.insert(operands.end(), part->begin(), part->end());
    return d.emit("make_block_ptr", operands, {{"shape", tile_}, {"order", order_}});
  }
  ValueId pointer = base_;
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    const ValueId position = positions(offsets, axis);
    pointer =
        d.emit("addptr", {pointer, stride_values_[axis] == 1 ? position : d.emit("mul", {position, strides_[axis]})});
  }
  return pointer;
}

ValueId Tensor::advance(ValueId cursor, std::size_t axis) const {
  Draft& d = *d_;
  if (way_ == Window::None) return d.emit("addptr", {cursor, d.emit("mul", {strides_[axis], d.integer(tile_[axis])})});
  std::vector<ValueId> operands{cursor};
  for (std::size_t each = 0; each < tile_.size(); ++each) operands.push_back(d.integer(each == axis ? tile_[axis] : 0));
  return d.emit("advance", operands);
}

std::vector<ValueId> Tensor::with_mask(std::vector<ValueId> operands, const Offsets& offsets) const {
  const std::size_t unmasked = operands.size();
  for (const std::int64_t each : ragged_) {
    const auto axis = static_cast<std::size_t>(each);
    const ValueId inside = d_->emit("lt", {positions(offsets, axis), sizes_[axis]});
    if (operands.size() == unmasked) {
      operands.push_back(inside);
    } else {
      operands.back() = d_->emit("and", {operands.back(), inside});
    }
  }
  return operands;
}

Attrs Tensor::window_attrs() const {
  if (way_ == Window::Descriptor) return !picks_rows_ && d_->choices.percent(10) ? Attrs{{"function", 1}} : Attrs{};
  return ragged_.empty() ? Attrs{} : Attrs{{"boundary_check", ragged_}};
}

std::vector<ValueId> Tensor::with_offsets(std::vector<ValueId> operands, Offsets offsets) const {
  if (picks_rows_) {
    const ValueId line = coordinate(*d_, {tile_[0]}, 0);
    offsets[0] =
        d_->emit("add", {offsets[0], d_->emit("xor", {line, d_->integer(d_->choices.between(0, tile_[0] - 1))})});
  }
  operands.insert(operands.end(), offsets.begin(), offsets.end());
  return operands;
}

ValueId Tensor::load(ValueId cursor, const Offsets& offsets) const {
  if (way_ == Window::None) {
    std::vector<ValueId> operands = with_mask({cursor}, offsets);
    if (operands.size() > 1) operands.push_back(d_->constant(d_->type(cursor).dtype, 0));
    return d_->emit("load", operands, any_caching(*d_, false));
  }
  Attrs attrs = window_attrs();
  if (attrs.has("boundary_check")) attrs.items.emplace("padding_option", std::string("zero"));
  if (way_ == Window::Block) return d_->emit("block_load", {cursor}, attrs);
  return d_->emit("descriptor_load", with_offsets({cursor}, offsets), attrs);
}

void Tensor::store(ValueId cursor, const Offsets& offsets, ValueId value) const {
  std::vector<ValueId> operands{cursor, value};
  if (way_ == Window::None) {
    operands = with_mask(operands, offsets);
    d_->emit("store", operands, any_caching(*d_, true));
    return;
  }
  if (way_ == Window::Descriptor) operands = with_offsets(operands, offsets);
  d_->emit(way_ == Window::Block ? "block_store" : "descriptor_store", operands, window_attrs());
}

void Tensor::update(const Offsets& offsets, ValueId value, std::string_view combine) const {
  d_->emit("descriptor_store", with_offsets({base_, value}, offsets), {{"combine", std::string(combine)}});
}

ValueId load_tile(Draft& d, DType dtype, const Shape& shape, const Formula& formula) {
  const auto [tensor, offsets] = own_tile(d, dtype, shape, formula);
  return tensor.load(tensor.cursor(offsets), offsets);
}

void store_tile(Draft& d, ValueId value) {
  const Type type = d.type(value);
  const auto [tensor, offsets] = own_tile(d, type.dtype, type.shape, {});
  tensor.store(tensor.cursor(offsets), offsets, value);
}

void update_tile(Draft& d, const Shape& shape) {
  using enum DType;
  if (shape.size() < 2 || d.target.missing.contains("descriptor.atomic")) reject();
  const std::string_view combine = d.choices.pick({"add", "add", "add", "min", "max", "and", "or", "xor"});
  const DType dtype =
      combine == "add" ? d.choices.pick({I32, U32, U64, F16, BF16, F32}) : d.choices.pick({I32, U32, I64, U64});
  // Float sums must be exact in any order.
  const auto data = [&] {
    return is_float(dtype) ? range_formula(d, dtype, 0, 2) : fill_formula(d, dtype, any_fill(d));
  };
  const ValueId value = load_tile(d, dtype, shape, data());
  if (d.choices.percent(50)) {
    const auto [tensor, offsets] = own_tile(d, dtype, shape, data(), true);
    tensor.update(offsets, value, combine);
    return;
  }
  const Tensor shared(d, dtype, shape, Shape(shape.size(), 1), data(), true);
  shared.update(shared.at(0, d.integer(0)), value, combine);
}

}  // namespace tridiff
