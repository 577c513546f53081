#include "kernel/model/frame.h"

#include "kernel/model/memo.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

void add_work(Launch& launch, std::int64_t work) {
  launch.work += work;
  if (launch.work > launch.most_work) throw BadInput("the launch computes more than {} elements", launch.most_work);
}

}  // namespace

TileRef Frame::get(ValueId id) const {
  const Value& value = program_->values[id];
  if (!value.constant) return values_[id];
  Tile tile(1);
  tile.set(0, {Allowed::computed(value.type.dtype, *value.constant)});
  return std::make_shared<const Tile>(std::move(tile));
}

TileRef Frame::get(ValueId id, const Shape& broadcast_to) const {
  const Shape& shape = type(id).shape;
  if (shape == broadcast_to) return get(id);
  const auto size = static_cast<std::size_t>(count_of(broadcast_to));
  count_work(size);
  const TileRef tile = get(id);
  if (tile->size() == 1 && tile->is_plain())
    return std::make_shared<const Tile>(std::vector<Bits>(size, tile->bits()[0]));
  Shape strides = shape.empty() ? Shape(broadcast_to.size()) : strides_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return std::make_shared<const Tile>(tile->strided(broadcast_to, strides));
}

void Frame::set(ValueId id, TileRef tile) {
  // The limit on work bounds memory too, and elements that are not plain take more of it.
  count_work(tile->size() * (tile->is_plain() ? 1 : 4));
  make_room(id);
  values_[id] = std::move(tile);
}

void Frame::make_room(ValueId id) {
  if (id < values_.size()) return;
  count_work(program_->values.size() - values_.size());
  values_.resize(program_->values.size());
}

void Frame::set(const std::vector<ValueId>& ids, const std::vector<TileRef>& tiles) {
  for (std::size_t i = 0; i < ids.size(); ++i) set(ids[i], tiles[i]);
}

void Frame::count_work(std::size_t elements) const {
  constexpr std::int64_t kPerStatement = 32;
  add_work(*launch_, kPerStatement + static_cast<std::int64_t>(elements));
}

Int Frame::steering(ValueId id, std::string_view role) const {
  const TileRef tile = get(id);
  if (!tile->is_exact(0)) throw UndefinedBehaviour("{} has no single defined value", role);
  return to_int(type(id).dtype, tile->bits()[0]);
}

Address Frame::address(ValueId id) const {
  const TileRef tile = get(id);
  if (!tile->is_exact(0)) throw UndefinedBehaviour("an address has no single defined value");
  return whole_element(type(id).dtype, Address::of(tile->bits()[0]));
}

Address Frame::whole_element(DType type, Address address) const {
  require(launch_->memory->type_of(address.buffer) == type, "only a load or a store may use a pointer that was cast");
  return address;
}

void Frame::recall_or_run(const Statement& statement) {
  Memo* const memo = launch_->memo;
  const std::optional<Memo::Key> key = memo != nullptr ? Memo::key_of(*program_, statement, values_) : std::nullopt;
  if (!key) {
    statement.op->run(*this, statement);
    return;
  }
  const ValueId result = statement.results[0];
  make_room(result);
  if (const Memo::Entry* const entry = memo->find(*key)) {
    add_work(*launch_, entry->work);
    values_[result] = entry->result;
    return;
  }
  const std::int64_t before = launch_->work;
  statement.op->run(*this, statement);
  // It may have trapped, which it must do again in the next launch.
  if (!launch_->traps.possible.empty()) return;
  Memo::Entry entry{values_[result], launch_->work - before, {}};
  for (std::size_t i = 0; i < statement.operands.size(); ++i) {
    if (!type(statement.operands[i]).is_scalar()) entry.operands.at(i) = values_[statement.operands[i]];
  }
  memo->add(*key, std::move(entry));
}

void Frame::run(const Statement& statement) {
  try {
    recall_or_run(statement);
    if (launch_->amend) launch_->amend(*this, statement);
  } catch (UndefinedBehaviour& error) {
    if (error.line == 0) error.line = statement.line;
    throw;
  }
  if (launch_->observer) launch_->observer(*this, statement);
}

std::vector<TileRef> Frame::run(const Region& region, const std::vector<TileRef>& arguments) {
  set(region.params, arguments);
  for (const Statement& statement : region.body) run(statement);
  std::vector<TileRef> yields;
  yields.reserve(region.yields.size());
  for (const ValueId id : region.yields) yields.push_back(get(id));
  return yields;
}

void Frame::trap(const std::string& message, bool certain) const {
  if (!launch_->options.debug) return;
  launch_->traps.possible.insert(message);
  launch_->traps.certain |= certain;
}

void Frame::overflow(DType type, std::string_view operation, bool certain) const {
  if (!launch_->options.sanitize_overflow) return;
  if (launch_->options.debug && width_of(type) < 64) {
    trap(fmt::format("int{} overflow detected for operation {}", width_of(type), operation), certain);
  } else if (is_signed(type)) {
    throw UndefinedBehaviour("{} {} {}, and the kernel neither opts out of the check nor tests it", name_of(type),
                             operation, certain ? "overflows" : "may overflow");
  }
}

}  // namespace tridiff
