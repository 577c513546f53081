// A view or an access that Gluon does not have for the tile or its layout is left out. So the attributes stay valid
// while the reducer changes shapes, types and options.
#include "kernel/ops/shared_memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "kernel/model/tile.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::int64_t kSwizzledRows = 8;  // of the tensor cores' layouts

class SharedTile {
 public:
  SharedTile(Printer& p, const Statement& s)
      : p_(p),
        attrs_(s.attrs),
        type_(p.type(s.operands[0])),
        rank_(type_.shape.size()),
        order_(attrs_.list_or("shared_order", row_major_order(rank_))),
        stored_(type_.shape) {
    if (is_viewed()) std::ranges::rotate(stored_, stored_.begin() + 1);
    allocated_ = stored_;
    if (has_parts()) allocated_[part_axis()] *= attrs_.list("parts")[1];
  }

  // Returns the expression that loads the tile.
  std::string store_and_load(std::string tile, const Layout& to) {
    const std::string memory = store(as_stored(std::move(tile)));
    const std::string view = !is_viewed()              ? memory
                             : attrs_.flag("permuted") ? fmt::format("{}.permute({})", memory, rotation(rank_ - 1))
                                                       : fmt::format("{}.reshape({})", memory, type_.shape);
    if (!attrs_.has("gather")) return fmt::format("{}.load({})", view, to.text);
    return fmt::format("{}.gather({})", view, indices(type_.shape, attrs_.number("gather"), to.text));
  }

  // Gluon waits for the threads of one block by itself. It leaves the other blocks of a cluster to the kernel.
  void wait_for_cluster() const {
    if (!split().in_parts.empty() && splits_between_blocks(attrs_)) p_.line("gl.barrier(cluster=True)");
  }

 private:
  Split split() const { return p_.layouts().split(allocated_, attrs_.list_or("shared_blocks", {})); }

  std::size_t part_axis() const { return static_cast<std::size_t>(attrs_.list("parts")[0]); }

  bool is_viewed() const { return rank_ > 1 && (attrs_.flag("permuted") || attrs_.flag("reshaped")); }

  // Gluon refuses to slice within the period of a swizzle, and to reshape a slice.
  bool has_parts() const {
    if (!attrs_.has("parts") || attrs_.has("xor") || attrs_.flag("reshaped")) return false;
    if (std::ranges::count(attrs_.list_or("shared_blocks", {}), attrs_.list("parts")[0]) != 0) return false;
    const Shape swizzle = attrs_.list_or("swizzle", {1, 1, 1});
    const std::int64_t period = attrs_.has("nvmma") ? kSwizzledRows : swizzle[2] == 1 ? 1 : swizzle[1] * swizzle[2];
    return stored_[part_axis()] >= period;
  }

  Shape rotation(std::size_t by) const {
    Shape order(rank_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::rotate(order, order.begin() + static_cast<std::ptrdiff_t>(by));
    return order;
  }

  // The widest swizzle of the tensor cores, up to the one that was asked for, that the tile has room for.
  std::string tensor_core_layout(const Split& blocks) const {
    const bool transposed = rank_ == 2 && order_[0] == 0;
    const std::int64_t columns = transposed ? blocks.part.front() : blocks.part.back();
    const std::int64_t width = std::min(attrs_.number("nvmma"), columns * size_of(type_.dtype));
    const bool has_room = width >= 32 && count_of(blocks.part) / columns >= kSwizzledRows;
    return fmt::format("gl.NVMMASharedLayout({}, {}, {}{}{})", has_room ? width : 0, width_of(type_.dtype), rank_,
                       transposed ? ", transposed=True" : "", blocks.keyword());
  }

  // The bits of an element's row-major index, with the axes in their order in memory.
  Shape bits_in_order(const Shape& part) const {
    const Shape strides = strides_of(part);
    Shape bits;
    for (const std::int64_t each : order_) {
      const auto axis = static_cast<std::size_t>(each);
      for (std::int64_t step = 1; step < part[axis]; step *= 2)
        bits.push_back(std::countr_zero(static_cast<std::uint64_t>(step * strides[axis])));
    }
    return bits;
  }

  Bases offsets(const Shape& part) const {
    Bases bases = bases_of(part, attrs_.list_or("shared_bits", bits_in_order(part)));
    std::erase(bases, Shape(rank_, 0));
    const Shape pairs = attrs_.has("padding") ? Shape() : attrs_.list_or("xor", {});
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
      const auto to = static_cast<std::size_t>(pairs[i]);
      const auto from = static_cast<std::size_t>(pairs[i + 1]);
      if (to != from && std::max(to, from) < bases.size())
        std::ranges::transform(bases[to], bases[from], bases[to].begin(), std::bit_xor());
    }
    return bases;
  }

  std::string layout() const {
    const Split blocks = split();
    const Bases bases = offsets(blocks.part);
    if (attrs_.has("nvmma")) return tensor_core_layout(blocks);
    if (attrs_.has("swizzle") || bases.empty()) {
      return fmt::format("gl.SwizzledSharedLayout({}, {}{})", fmt::join(attrs_.list_or("swizzle", {1, 1, 1}), ", "),
                         order_, blocks.keyword());
    }
    if (!attrs_.has("padding")) return fmt::format("gl.SharedLinearLayout({}, {})", bases, blocks.in_elements);
    const Shape& padding = attrs_.list("padding");
    std::vector<Shape> pairs;
    for (std::size_t i = 0; i < padding.size(); i += 2) pairs.push_back({padding[i], padding[i + 1]});
    return fmt::format("gl.PaddedSharedLayout({}, {}, {}, {})", pairs, bases, blocks.in_parts, allocated_);
  }

  // A store reaches only one of the blocks that hold copies, so each of those must have the tile itself.
  std::string as_stored(std::string tile) const {
    if (is_viewed()) {
      tile = attrs_.flag("permuted") ? fmt::format("gl.permute({}, {})", tile, rotation(1))
                                     : fmt::format("gl.reshape({}, {})", tile, stored_);
    }
    if (!split().has_copies()) return tile;
    const Attrs alike{{"blocks", attrs_.list_or("shared_blocks", {})}};
    return fmt::format("gl.convert_layout({}, {})", tile, p_.layouts().chosen(alike, stored_).text);
  }

  // The arguments with which a gather or a scatter along that axis leaves each element in its place.
  std::string indices(const Shape& shape, std::int64_t axis, std::string_view layout) const {
    const auto at = static_cast<std::size_t>(axis);
    return fmt::format("gl.convert_layout(gl.arange(0, {}, {}).reshape({}), {}) // {} % {}, {}", count_of(shape),
                       p_.layouts().text({}, 1), shape, layout, strides_of(shape)[at], shape[at], axis);
  }

  std::string assign(std::string_view stem, std::string_view expression) const {
    std::string name = p_.fresh_name(stem);
    p_.line(fmt::format("{} = {}", name, expression));
    return name;
  }

  void write(const std::string& view, const std::string& tile) const {
    if (!attrs_.has("scatter")) {
      p_.line(fmt::format("{}.store({})", view, tile));
      return;
    }
    const bool adds =
        attrs_.flag("atomic") && type_.is(kIntegers) && width_of(type_.dtype) >= 32 && !split().has_copies();
    if (adds) {
      p_.line(fmt::format("{}.store(gl.zeros_like({}))", view, tile));
      p_.line("gl.barrier(cluster=True)");
    }
    p_.line(fmt::format("{}.{}({}, {})", view, adds ? "atomic_scatter_add" : "scatter", tile,
                        indices(stored_, attrs_.number("scatter"), tile + ".type.layout")));
    if (adds) p_.line("gl.barrier(cluster=True)");
  }

  // Returns the view that holds the tile. Zeros go to its neighbours afterwards, and spoil it if they overlap.
  std::string store(const std::string& value) const {
    const Shape buffers = attrs_.list_or("buffers", {});
    Shape shape = allocated_;
    if (!buffers.empty()) shape.insert(shape.begin(), buffers[0]);
    const bool is_initialized =
        buffers.empty() && !has_parts() && !attrs_.has("scatter") && !attrs_.has("shared_blocks");
    const std::string tile = is_initialized ? value : assign("tile", value);
    const std::string memory =
        assign("shared", fmt::format("gl.allocate_shared_memory({}, {}, {}{})", format_of(type_.dtype).spelling, shape,
                                     p_.layouts().declare(layout()), is_initialized ? ", " + tile : ""));
    const auto view = [&](std::int64_t other_buffer, std::int64_t other_part) {
      std::string text = buffers.empty() ? memory : fmt::format("{}.index({})", memory, buffers[1] ^ other_buffer);
      if (!has_parts()) return text;
      const std::int64_t size = stored_[part_axis()];
      return fmt::format("{}.slice({}, {}, {})", text, (attrs_.list("parts")[2] ^ other_part) * size, size,
                         part_axis());
    };
    if (!is_initialized) {
      wait_for_cluster();
      write(view(0, 0), tile);
    }
    if (!buffers.empty()) p_.line(fmt::format("{}.store(gl.zeros_like({}))", view(1, 0), tile));
    if (has_parts()) p_.line(fmt::format("{}.store(gl.zeros_like({}))", view(0, 1), tile));
    wait_for_cluster();
    return view(0, 0);
  }

  Printer& p_;
  const Attrs& attrs_;
  Type type_;
  std::size_t rank_;
  Shape order_;
  Shape stored_;     // the tile's shape before the view that permutes or reshapes it
  Shape allocated_;  // of one buffer, with all of its parts
};

}  // namespace

bool uses_shared_memory(const Attrs& attrs) {
  constexpr std::array<std::string_view, 4> kLayouts{"swizzle", "padding", "nvmma", "shared_bits"};
  return std::ranges::any_of(kLayouts, [&](std::string_view name) { return attrs.has(name); });
}

bool splits_between_blocks(const Attrs& attrs) { return attrs.has("blocks") || attrs.has("shared_blocks"); }

void check_shared_memory(const TypeQuery& s) {
  const Attrs& attrs = s.attrs;
  if (!uses_shared_memory(attrs)) return;
  const Type& type = s.operands[0];
  const std::int64_t last_axis = std::ssize(type.shape) - 1;
  require(!type.pointer && type.dtype != DType::I1, "shared memory holds no pointers and no int1");
  if (attrs.has("shared_order")) s.order("shared_order", type.shape.size());
  s.powers_of_two("swizzle", 3);
  const Shape padding = attrs.list_or("padding", {1, 1});
  require(padding.size() == 2 || (padding.size() == 4 && padding[0] != padding[2]),
          "its \"padding\" needs one or two pairs of an interval and a padding, whose intervals differ");
  for (const std::int64_t each : padding) check_shape({each});
  require(!attrs.has("nvmma") || contains(Shape{0, 32, 64, 128}, attrs.number("nvmma")),
          "its \"nvmma\" must be 0, 32, 64 or 128");
  s.bit_numbers("shared_bits");
  for (const std::string_view name : {"xor", "shared_blocks", "buffers", "parts"}) s.small_numbers(name);
  const Shape buffers = attrs.list_or("buffers", {2, 0});
  require(buffers.size() == 2 && buffers[0] > 1 && buffers[1] < 2, "its \"buffers\" needs a count above 1, and 0 or 1");
  const Shape parts = attrs.list_or("parts", {0, 2, 0});
  require(parts.size() == 3 && parts[0] <= last_axis && (parts[1] == 2 || parts[1] == 4) && parts[2] < 2,
          "its \"parts\" needs an axis, 2 or 4, and 0 or 1");
  for (const std::string_view name : {"gather", "scatter"}) s.within(name, 0, last_axis);
  for (const std::string_view name : {"permuted", "reshaped", "atomic"}) s.within(name, 0, 1);
}

void print_through_shared_memory(Printer& p, const Statement& s, const Layout& to) {
  SharedTile shared(p, s);
  const std::string loaded = shared.store_and_load(p.argument(s.operands[0]), to);
  p.line(fmt::format("{} = {}", p.name(s.results[0]), loaded));
  shared.wait_for_cluster();
}

}  // namespace tridiff
