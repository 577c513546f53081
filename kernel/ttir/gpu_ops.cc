// Imports the ops of TTGIR, by what they do to values. A memdesc is a tile of offsets into a buffer of the importer's.
#include <algorithm>
#include <numeric>

#include "kernel/model/tile.h"
#include "kernel/ttir/importer.h"
#include "support/text.h"

namespace tridiff::ttir {
namespace {

using enum DType;

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, " "), name) != 0;
}

// Where each group of a variadic op's operands starts, and where the last ends.
std::vector<std::size_t> group_starts(const Operation& op) {
  std::vector<std::size_t> starts{0};
  for (const std::int64_t size : op.list("operandSegmentSizes"))
    starts.push_back(starts.back() + static_cast<std::size_t>(size));
  return starts;
}

// The first operand from `first` on whose type starts so.
std::size_t find_operand(const Operation& op, std::string_view type, std::size_t first = 0) {
  while (!item(op.operand_types, first).starts_with(type)) ++first;
  return first;
}

// The barriers let any thread use what another has stored.
void store_at(Importer& im, DType type, ValueId offsets, ValueId value) {
  im.emit("barrier", {});
  im.emit("store", {im.own_memory(type, offsets), im.as(value, type)});
  im.emit("barrier", {});
}

void store_to(Importer& im, const Operation& op, std::size_t memory, ValueId value) {
  store_at(im, read_element_type(item(op.operand_types, memory)), im.whole(op, memory), value);
}

// An operand that may be a tile, or a memdesc that holds one.
ValueId contents(Importer& im, const Operation& op, std::size_t i) {
  if (!item(op.operand_types, i).starts_with("!ttg.memdesc")) return im.whole(op, i);
  return im.emit("load", {im.own_memory(read_element_type(op.operand_types[i]), im.whole(op, i))});
}

ValueId allocate(Importer& im, const Operation& op) {
  const std::string_view type = item(op.result_types, 0);
  const ValueId offsets = im.allocate(read_element_type(type), read_type(type).shape);
  if (!op.operands.empty()) store_at(im, read_element_type(type), offsets, im.bits(op, 0));
  return offsets;
}

// The part of a memdesc that starts at `start` along an axis.
ValueId slice(Importer& im, ValueId offsets, std::size_t axis, ValueId start, std::int64_t size) {
  Shape shape = im.type(offsets).shape;
  require(axis < shape.size(), "it slices an axis that is not there");
  Shape along(shape.size(), 1);
  along[axis] = shape[axis] = size;
  const ValueId range = im.emit("add", {im.emit("arange", {}, {{"start", 0}, {"shape", Shape{size}}}), start});
  const ValueId indices = im.shaped(im.emit("reshape", {range}, {{"shape", along}}), shape);
  return im.emit("gather", {offsets, indices}, {{"axis", static_cast<std::int64_t>(axis)}});
}

std::optional<ValueId> view(Importer& im, const Operation& op) {
  if (!is_among(op.name, "ttg.memdesc_index ttg.memdesc_trans ttg.memdesc_reshape ttg.memdesc_subslice")) return {};
  const Shape shape = read_type(item(op.result_types, 0)).shape;
  ValueId offsets = im.whole(op, 0);
  if (op.name == "ttg.memdesc_trans") return im.emit("permute", {offsets}, {{"order", op.list("order")}});
  if (op.name == "ttg.memdesc_index") offsets = slice(im, offsets, 0, im.as(im.operand(op, 1), I32), 1);
  const Shape starts = op.list("offsets");
  for (std::size_t axis = 0; axis < starts.size(); ++axis)
    offsets = slice(im, offsets, axis, im.literal(I32, static_cast<Bits>(starts[axis])), item(shape, axis));
  return im.emit("reshape", {offsets}, {{"shape", shape}});
}

// Elements that the mask leaves out are zeros, unless there is an `other`.
void copy_async(Importer& im, const Operation& op) {
  const ValueId pointers = im.whole(op, 0);
  Ids operands{pointers};
  if (op.operands.size() > 2) {
    operands.push_back(im.operand(op, 2));
    operands.push_back(op.operands.size() > 3 ? im.as(im.bits(op, 3), im.dtype(pointers))
                                              : im.literal(im.dtype(pointers), 0));
  }
  const ValueId value = im.emit("load", operands);
  store_to(im, op, 1, im.dtype(value) == I1 ? im.converted(value, I8) : value);
}

// Its sizes and strides come innermost first, and the strides are in bytes.
void create_descriptor(Importer& im, const Operation& op) {
  const std::vector<std::size_t> starts = group_starts(op);
  const ValueId base = im.bits(op, 1);
  require(op.number("fill_mode") == 0, "it pads with NaN");
  Ids operands = window_operands(im, op, base, item(starts, 3), item(starts, 4));
  std::reverse(operands.begin() + 1, operands.end());
  for (std::size_t i = item(starts, 5); i-- > starts[4];) {
    const ValueId size = im.literal(I64, static_cast<Bits>(size_of(im.dtype(base))));
    operands.push_back(im.converted(im.emit("div", {im.as(im.operand(op, i), I64), size}), I32));
  }
  im.stored_descriptors[op.operands[0]] = std::move(operands);
}

ValueId stored_descriptor(Importer& im, const Operation& op) {
  const auto found = im.stored_descriptors.find(item(op.operands, 0));
  require(found != im.stored_descriptors.end(), "its descriptor was not made at the same address");
  return im.emit("make_descriptor", found->second, {{"shape", read_type(item(op.result_types, 0)).shape}});
}

// The descriptor, its coordinates, perhaps an mbarrier, the memdesc, and perhaps a predicate.
void copy_box(Importer& im, const Operation& op, bool loads) {
  const std::size_t first = find_operand(op, "!ttg.memdesc");
  const ValueId descriptor = im.bits(op, 0);
  Ids operands = window_operands(im, op, descriptor, 1, first);
  if (!loads) {
    const ValueId value = im.as(contents(im, op, first), im.dtype(descriptor));
    operands.insert(operands.begin() + 1, im.emit("reshape", {value}, {{"shape", im.type(descriptor).shape}}));
    im.emit("descriptor_store", operands);
    return;
  }
  im.only_if(im.operand(op, first + 2), [&] {
    const Shape shape = read_type(op.operand_types[first + 1]).shape;
    store_to(im, op, first + 1, im.emit("reshape", {im.emit("descriptor_load", operands)}, {{"shape", shape}}));
  });
}

ValueId dot(Importer& im, const Operation& op, ValueId sums, std::optional<std::size_t> adds) {
  if (adds) sums = im.emit("where", {im.operand(op, *adds), sums, im.literal(im.dtype(sums), 0)});
  const ValueId a = contents(im, op, 0);
  return import_dot(im, op, a, contents(im, op, 1), sums);
}

void print(Importer& im, const Operation& op) {
  const std::vector<std::string_view> words = split(op.text("prefix"), "\"#");
  if (words.size() != 1 || words[0].find_first_not_of("0123456789") != std::string_view::npos) return;
  if (im.imported(op, 0).kind != Imported::Kind::Plain) return;
  const Type type = read_type(item(op.operand_types, 0));
  const ValueId value = im.as(im.whole(op, 0), type.dtype);
  const ValueId pointers = im.own_memory(type.dtype, im.allocate(type.dtype, type.shape));
  im.emit("barrier", {});
  im.set_line(parse_number<int>(words[0]));
  im.emit("store", {pointers, value});
}

std::optional<ValueId> value_of(Importer& im, const Operation& op) {
  if (is_among(op.name, "ttg.local_alloc ttng.tmem_alloc")) return allocate(im, op);
  if (is_among(op.name, "ttg.local_load ttng.tmem_load")) return contents(im, op, 0);
  if (op.name == "ttng.reinterpret_tensor_descriptor") return stored_descriptor(im, op);
  if (op.name != "ttng.warp_group_dot") return view(im, op);
  const ValueId sums = im.as(im.operand(op, 2), read_type(item(op.result_types, 0)).dtype);
  return dot(im, op, sums, op.operands.size() > 3 ? std::optional<std::size_t>(3) : std::nullopt);
}

bool import_effect(Importer& im, const Operation& op) {
  if (op.name == "ttg.local_store") {
    store_to(im, op, 1, im.bits(op, 0));
  } else if (op.name == "ttng.tmem_store") {
    const std::size_t last = op.operands.size() - 1;
    im.only_if(im.operand(op, last), [&] { store_to(im, op, 0, im.bits(op, last - 1)); });
  } else if (op.name == "ttng.tc_gen5_mma") {
    const std::size_t adds = find_operand(op, "i1");
    im.only_if(im.operand(op, adds + 1), [&] { store_to(im, op, 2, dot(im, op, contents(im, op, 2), adds)); });
  } else if (op.name == "ttg.async_copy_global_to_local") {
    copy_async(im, op);
  } else if (op.name == "ttng.tensormap_create") {
    create_descriptor(im, op);
  } else if (is_among(op.name, "ttng.async_tma_copy_global_to_local ttng.async_tma_copy_local_to_global")) {
    copy_box(im, op, op.name.ends_with("local"));
  } else if (op.name == "tt.print") {
    print(im, op);
  } else {
    // These only order accesses, or manage memory.
    return is_among(
        op.name,
        "ttg.async_commit_group ttg.async_wait ttg.local_dealloc ttg.global_scratch_alloc ttng.init_barrier "
        "ttng.inval_barrier ttng.barrier_expect ttng.wait_barrier ttng.arrive_barrier ttng.fence_async_shared "
        "ttng.async_tma_store_wait ttng.tensormap_fenceproxy_acquire ttng.tc_gen5_commit ttng.cluster_barrier "
        "ttng.cluster_arrive ttng.cluster_wait ttng.fence_mbarrier_init_release_cluster");
  }
  return true;
}

}  // namespace

bool import_gpu_op(Importer& im, const Operation& op) {
  if (is_among(op.name, "ttg.convert_layout ttng.warp_group_dot_wait")) {
    for (std::size_t i = 0; i < op.result_types.size(); ++i) im.bind(op, i, im.imported(op, i));
    return true;
  }
  const std::optional<ValueId> value = value_of(im, op);
  if (!value && !import_effect(im, op)) return false;
  // Any further results are tokens.
  for (std::size_t i = 0; i < op.result_types.size(); ++i)
    im.bind(op, i, Imported{i == 0 && value ? *value : im.literal(I32, 0)});
  return true;
}

}  // namespace tridiff::ttir
