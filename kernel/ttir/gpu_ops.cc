// Imports the ops of TTGIR, and those of TTIR that no case can hold, by what they do to values. A memdesc is a tile of
// offsets into a buffer of the importer's.
#include <algorithm>
#include <numeric>

#include "kernel/model/tile.h"
#include "kernel/ops/casts.h"
#include "kernel/ops/unprinted.h"
#include "kernel/ttir/mbarriers.h"
#include "support/text.h"

namespace tridiff::ttir {
namespace {

using enum DType;
using enum AsyncUnit;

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
void overwrite(Importer& im, ValueId pointers, ValueId value) {
  im.emit("barrier", {});
  im.emit("store", {pointers, value});
  im.emit("barrier", {});
}

void store_at(Importer& im, DType type, ValueId offsets, ValueId value, AsyncUnit unit = None) {
  if (im.type(value).pointer) value = im.emit({&kPack, {value}})[0];
  const ValueId pointers = im.own_memory(type, offsets);
  im.emit(statement_of({Event::Kind::Write, unit}, {pointers}));
  overwrite(im, pointers, im.as(value, type));
}

void store_to(Importer& im, const Operation& op, std::size_t memory, ValueId value, AsyncUnit unit = None) {
  store_at(im, read_element_type(item(op.operand_types, memory)), im.whole(op, memory), value, unit);
}

// An operand that may be a tile, or a memdesc that holds one.
ValueId contents(Importer& im, const Operation& op, std::size_t i, AsyncUnit unit = None) {
  if (!item(op.operand_types, i).starts_with("!ttg.memdesc")) return im.whole(op, i);
  const ValueId pointers = im.own_memory(read_element_type(op.operand_types[i]), im.whole(op, i));
  im.emit(statement_of({Event::Kind::Read, unit}, {pointers}));
  return im.emit("load", {pointers});
}

ValueId load_whole(Importer& im, const Operation& op) {
  const Type type = read_type(item(op.result_types, 0));
  const ValueId value = contents(im, op, 0);
  if (!type.pointer) return value;
  require(im.is_of_case() && type.window == Window::None, "it loads pointers that the model cannot follow");
  Attrs attrs = cast_to(type.dtype);
  attrs.items["buffers"] = static_cast<std::int64_t>(im.buffer_count());
  return im.emit({&kUnpack, {value}, attrs})[0];
}

// A unit that ends its work at an mbarrier counts as synchronous where those are left out.
AsyncUnit signalling(const Importer& im, AsyncUnit unit) { return im.follows_mbarriers() ? unit : None; }

void commit(Importer& im, AsyncUnit unit) { im.emit(statement_of({Event::Kind::Commit, unit})); }

void wait_for(Importer& im, AsyncUnit unit, std::int64_t groups_left) {
  im.emit(statement_of({Event::Kind::Wait, unit, groups_left}));
}

ValueId allocate(Importer& im, const Operation& op) {
  const std::string_view type = item(op.result_types, 0);
  const DType element = read_element_type(type);
  const ValueId offsets = im.allocate(element, read_type(type).shape);
  if (!op.operands.empty()) {
    store_at(im, element, offsets, im.bits(op, 0));
  } else if (im.is_of_case()) {
    // Fresh memory may hold any bits. These are a large number in every type, so a result that depends on them shows
    // it.
    constexpr Bits kLeftOver = 0x5A5A5A5A5A5A5A5A;
    overwrite(im, im.own_memory(element, offsets), im.literal(element, kLeftOver >> (64 - width_of(element))));
  }
  return offsets;
}

// Each element's position along the axis, in a tile like this one but of that size along the axis.
ValueId positions_like(Importer& im, ValueId like, std::size_t axis, std::int64_t size) {
  Shape shape = im.type(like).shape;
  require(axis < shape.size(), "it names an axis that is not there");
  Shape along(shape.size(), 1);
  along[axis] = shape[axis] = size;
  const ValueId range = im.emit("arange", {}, {{"start", 0}, {"shape", Shape{size}}});
  return im.shaped(im.emit("reshape", {range}, {{"shape", along}}), shape);
}

ValueId gather(Importer& im, ValueId tile, ValueId indices, std::size_t axis) {
  return im.emit("gather", {tile, indices}, {{"axis", static_cast<std::int64_t>(axis)}});
}

// The part of a memdesc that starts at `start` along an axis.
ValueId slice(Importer& im, ValueId offsets, std::size_t axis, ValueId start, std::int64_t size) {
  return gather(im, offsets, im.emit("add", {positions_like(im, offsets, axis, size), start}), axis);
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
  store_to(im, op, 1, im.dtype(value) == I1 ? im.converted(value, I8) : value, Copies);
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
    const ValueId value = im.as(contents(im, op, first, DescriptorStores), im.dtype(descriptor));
    const Shape shape = im.type(op.name.ends_with("scatter") ? value : descriptor).shape;
    operands.insert(operands.begin() + 1, im.emit("reshape", {value}, {{"shape", shape}}));
    im.emit("descriptor_store", operands, descriptor_update(op));
    commit(im, DescriptorStores);
    return;
  }
  im.only_if(im.operand(op, first + 2), [&] {
    const Shape shape = read_type(op.operand_types[first + 1]).shape;
    const ValueId block = im.emit("reshape", {im.emit("descriptor_load", operands)}, {{"shape", shape}});
    store_to(im, op, first + 1, block, signalling(im, DescriptorLoads));
    arrive(im, op, first, DescriptorLoads, 0, -count_of(shape) * size_of(im.dtype(block)));
  });
}

// Passes make dots that are shorter than the language allows. These get more terms, each of them a zero.
ValueId lengthened(Importer& im, ValueId tile, std::size_t axis_from_end, Bits zero) {
  constexpr std::int64_t kLeastBytes = 32;
  const Type type = im.type(tile);
  const std::size_t axis = type.shape.size() - axis_from_end;
  const std::int64_t size = item(type.shape, axis);
  const std::int64_t least = kLeastBytes / std::min<std::int64_t>(size_of(type.dtype), 2);
  if (size >= least) return tile;
  const ValueId indices = positions_like(im, tile, axis, least);
  const ValueId last = im.literal(I32, static_cast<Bits>(size - 1));
  const ValueId terms = gather(im, tile, im.emit("min", {indices, last}), axis);
  return im.emit("where", {im.emit("le", {indices, last}), terms, im.literal(type.dtype, zero)});
}

ValueId dot(Importer& im, const Operation& op, ValueId sums, std::optional<std::size_t> adds, AsyncUnit unit = None) {
  if (adds) sums = im.emit("where", {im.operand(op, *adds), sums, im.literal(im.dtype(sums), 0)});
  ValueId a = contents(im, op, 0, unit);
  // Adding -0 changes no sum.
  a = lengthened(im, a, 1, is_float(im.dtype(a)) ? sign_bit(im.dtype(a)) : 0);
  return import_dot(im, op, a, lengthened(im, contents(im, op, 1, unit), 2, 0), sums);
}

// After its three memdescs come a token, two flags, some mbarriers and a predicate for each of them.
void dot_in_tensor_memory(Importer& im, const Operation& op) {
  const std::size_t adds = find_operand(op, "i1");
  const std::size_t first = adds + 2;
  const std::size_t mbarriers = (op.operands.size() - std::min(first, op.operands.size())) / 2;
  const AsyncUnit unit = signalling(im, TensorCores);
  im.only_if(im.operand(op, adds + 1), [&] {
    store_to(im, op, 2, dot(im, op, contents(im, op, 2, unit), adds, unit), unit);
    for (std::size_t i = first; i < first + mbarriers; ++i)
      im.only_if(im.operand(op, i + mbarriers), [&] { arrive(im, op, i, TensorCores, 1); });
    if (op.has("is_async") || mbarriers != 0) return;
    commit(im, TensorCores);
    wait_for(im, TensorCores, 0);
  });
}

// Each byte has two e2m1 numbers, the first in its low half.
ValueId widen_fp4(Importer& im, const Operation& op) {
  const auto apply = [&](std::string_view name, ValueId id, Bits bits) {
    return im.emit(name, {id, im.literal(im.dtype(id), bits)});
  };
  const Type to = read_type(item(op.result_types, 0));
  const auto axis = static_cast<std::size_t>(op.number("axis"));
  const ValueId bytes = im.converted(im.as(im.whole(op, 0), U8), I32);
  const ValueId indices = positions_like(im, bytes, axis, item(to.shape, axis));
  const ValueId pairs = gather(im, bytes, apply("shr", indices, 1), axis);
  const ValueId codes = im.emit("shr", {pairs, apply("shl", apply("and", indices, 1), 2)});
  const ValueId magnitudes = apply("and", codes, 7);
  constexpr Bits kHalf = 0x3F000000;  // as an fp32; the codes from 2 up follow it in steps of half a binade
  const ValueId bits = im.emit("where", {apply("lt", magnitudes, 2), apply("mul", apply("and", codes, 1), kHalf),
                                         apply("add", apply("shl", magnitudes, 22), kHalf)});
  const ValueId signs = apply("shl", im.as(apply("and", codes, 8), U32), 28);
  return im.converted(im.as(im.emit("or", {im.as(bits, U32), signs}), F32), to.dtype);
}

void print(Importer& im, const Operation& op) {
  const std::vector<std::string_view> words = split(op.text("prefix"), "\"#");
  if (words.size() != 1 || words[0].find_first_not_of("0123456789") != std::string_view::npos) return;
  if (im.imported(op, 0).kind != Imported::Kind::Plain) return;
  const Type type = read_type(item(op.operand_types, 0));
  const ValueId value = type.pointer ? im.whole(op, 0) : im.as(im.whole(op, 0), type.dtype);
  im.emit(statement_of({Event::Kind::Print, None, parse_number<int>(words[0])}, {value}));
}

// The model's own ops come first, since they also take values that are not exact.
void import_assembly(Importer& im, const Operation& op) {
  try {
    import_arithmetic(im, op);
  } catch (const BadInput&) {
    require(op.text("pure") == "true", "it has side effects");
    Statement statement{&kInlinePtx};
    for (std::size_t i = 0; i < op.operands.size(); ++i) statement.operands.push_back(im.whole(op, i));
    std::string results;
    for (const std::string_view type : op.result_types) results += fmt::format("{} ", name_of(read_type(type).dtype));
    statement.attrs = {{"text", unquoted(op.text("asm_string"))},
                       {"constraints", unquoted(op.text("constraints"))},
                       {"pack", op.number("packed_element")},
                       {"results", results}};
    im.bind(op, im.emit(std::move(statement)));
  }
}

std::optional<ValueId> gpu_value_of(Importer& im, const Operation& op) {
  if (is_among(op.name, "ttg.local_alloc ttng.tmem_alloc")) return allocate(im, op);
  if (is_among(op.name, "ttg.local_load ttng.tmem_load")) return load_whole(im, op);
  if (op.name == "ttng.reinterpret_tensor_descriptor") return stored_descriptor(im, op);
  if (op.name == "ttg.fp4_to_fp") return widen_fp4(im, op);
  if (!is_among(op.name, "tt.dot ttng.warp_group_dot")) return view(im, op);
  const ValueId sums = im.as(im.operand(op, 2), read_type(item(op.result_types, 0)).dtype);
  if (op.name == "tt.dot") return dot(im, op, sums, {});
  const ValueId result = dot(im, op, sums, op.operands.size() > 3 ? std::optional<std::size_t>(3) : std::nullopt, Dots);
  commit(im, Dots);
  if (op.text("isAsync") != "true") wait_for(im, Dots, 0);
  return result;
}

bool import_effect(Importer& im, const Operation& op) {
  if (op.name == "ttg.local_store") {
    store_to(im, op, 1, im.bits(op, 0));
  } else if (op.name == "ttng.tmem_store") {
    const std::size_t last = op.operands.size() - 1;
    im.only_if(im.operand(op, last), [&] { store_to(im, op, 0, im.bits(op, last - 1)); });
  } else if (op.name == "ttng.tc_gen5_mma") {
    dot_in_tensor_memory(im, op);
  } else if (op.name == "ttg.async_copy_global_to_local") {
    copy_async(im, op);
  } else if (op.name == "ttng.tensormap_create") {
    create_descriptor(im, op);
  } else if (is_among(op.name, "ttng.async_tma_copy_global_to_local ttng.async_tma_gather")) {
    copy_box(im, op, true);
  } else if (is_among(op.name, "ttng.async_tma_copy_local_to_global ttng.async_tma_reduce ttng.async_tma_scatter")) {
    copy_box(im, op, false);
  } else if (op.name == "tt.print") {
    print(im, op);
  } else if (op.name == "ttg.local_dealloc") {
    const DType type = read_element_type(item(op.operand_types, 0));
    im.emit(statement_of({Event::Kind::Write}, {im.own_memory(type, im.whole(op, 0))}));
  } else if (op.name == "ttg.async_commit_group") {
    commit(im, Copies);
  } else if (op.name == "ttg.async_wait") {
    wait_for(im, Copies, op.number("num"));
  } else if (op.name == "ttng.async_tma_store_wait") {
    wait_for(im, DescriptorStores, op.number("pendings"));
  } else {
    // These only order accesses, or manage memory.
    return import_mbarrier_op(im, op) ||
           is_among(
               op.name,
               "ttg.global_scratch_alloc ttng.inval_barrier ttng.fence_async_shared ttng.tensormap_fenceproxy_acquire "
               "ttng.cluster_barrier ttng.cluster_arrive ttng.cluster_wait "
               "ttng.fence_mbarrier_init_release_cluster");
  }
  return true;
}

}  // namespace

bool import_gpu_op(Importer& im, const Operation& op) {
  if (op.name == "tt.elementwise_inline_asm") {
    import_assembly(im, op);
    return true;
  }
  if (op.name == "ttng.warp_group_dot_wait") wait_for(im, Dots, op.number("pendings"));
  if (is_among(op.name, "ttg.convert_layout ttng.warp_group_dot_wait")) {
    for (std::size_t i = 0; i < op.result_types.size(); ++i) im.bind(op, i, im.imported(op, i));
    return true;
  }
  const std::optional<ValueId> value = gpu_value_of(im, op);
  if (!value && !import_effect(im, op)) return false;
  // Any further results are tokens.
  for (std::size_t i = 0; i < op.result_types.size(); ++i)
    im.bind(op, i, Imported{i == 0 && value ? *value : im.literal(I32, 0)});
  return true;
}

}  // namespace tridiff::ttir
