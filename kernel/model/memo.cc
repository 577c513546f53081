#include "kernel/model/memo.h"

#include <numeric>

#include "kernel/program/op.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostElements = 1 << 19;
constexpr std::size_t kElementsPerEntry = 32;  // for the memory that an entry takes by itself

}  // namespace

std::optional<Memo::Key> Memo::key_of(const Program& program, const Statement& statement,
                                      const std::vector<TileRef>& values) {
  const Op& op = *statement.op;
  if (op.has_effect || op.reads_memory || op.takes_windows || !statement.regions.empty() ||
      statement.results.size() != 1 || statement.operands.size() > kMostOperands)
    return {};
  // Only scalars ask which program is running.
  const Type& type = program.type(statement.results[0]);
  if (type.is_scalar() || type.window != Window::None) return {};
  Key key{statement.results[0]};
  for (std::size_t i = 0; i < statement.operands.size(); ++i) {
    if (program.is_constant(statement.operands[i])) continue;
    const TileRef& tile = values[statement.operands[i]];
    // A tile that only its frame holds, such as a load's, is never seen again.
    if (tile->size() == 1 ? !tile->is_plain() : tile.use_count() == 1) return {};
    key.at(1 + i) = tile->size() == 1 ? tile->bits()[0] : reinterpret_cast<std::uintptr_t>(tile.get());
  }
  return key;
}

const Memo::Entry* Memo::find(const Key& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

void Memo::add(const Key& key, Entry entry) {
  if (elements_ > kMostElements) clear();
  elements_ += kElementsPerEntry + entry.result->size();
  for (const TileRef& operand : entry.operands) elements_ += operand ? operand->size() : 0;
  entries_.emplace(key, std::move(entry));
}

void Memo::clear() {
  entries_.clear();
  elements_ = 0;
}

std::size_t Memo::Hash::operator()(const Key& key) const noexcept {
  return std::accumulate(key.begin(), key.end(), Bits{0}, [](Bits hash, Bits word) { return hash * 1000003 + word; });
}

}  // namespace tridiff
