#include "fuzzers/generator/elastic_memory.h"

#include <algorithm>

#include "support/error.h"

namespace tridiff {

Bits ElasticMemory::Extent::input(std::size_t input_set, std::int64_t index) const {
  if (index < origin) return formula(input_set, index);
  if (input_set >= drawn->size()) drawn->resize(input_set + 1);
  std::vector<Bits>& values = (*drawn)[input_set];
  while (std::ssize(values) <= index - origin) values.push_back(formula(input_set, origin + std::ssize(values)));
  return values[static_cast<std::size_t>(index - origin)];
}

void ElasticMemory::add_buffer(DType dtype, Formula formula, const Placement& placement, std::int64_t misalignment) {
  extents.push_back({dtype, std::move(formula), placement.aligned ? 0 : misalignment, placement.origin});
  if (placement.read_back) extents.back().stored = std::make_shared<decltype(Extent::stored)::element_type>();
}

ElasticMemory::Extent& ElasticMemory::touch(Address address) {
  Extent& extent = extents[address.buffer];
  if (std::abs(address.index - extent.origin) > reach_) throw UndefinedBehaviour("the buffer would be too large");
  extent.lo = std::min(extent.lo, address.index);
  extent.hi = std::max(extent.hi, address.index);
  return extent;
}

Allowed ElasticMemory::load(Address address) {
  const Extent& extent = touch(address);
  if (extent.stored) return (*extent.stored)[{set, address.index}];
  // What is read back from any other output is only stored again, so its value does not matter here.
  return Allowed::exact(extent.formula ? extent.input(set, address.index) : 0);
}

void ElasticMemory::store(Address address, const Allowed& value) {
  if (const Extent& extent = touch(address); extent.stored) (*extent.stored)[{set, address.index}] = value;
  ++stored;
  if (!value.is_tight() && value.kind != Allowed::Kind::Old) ++stored_loose;
}

[[gnu::flatten]] void ElasticMemory::load_all(const Addresses& from, Tile& tile) {
  from.each([&](std::size_t lane, Address address) { tile.set(lane, {load(address)}); });
}

[[gnu::flatten]] void ElasticMemory::store_all(const Addresses& to, const Tile& tile) {
  to.each([&](std::size_t lane, Address address) { store(address, tile.allowed(lane)); });
}

Allowed ElasticMemory::update(Address address, const AtomicUpdate& /*update*/, Exclusion /*exclusion*/) {
  touch(address);
  return Allowed::old(0);
}

std::int64_t ElasticMemory::elements() const {
  std::int64_t total = 0;
  for (const Extent& extent : extents) total += extent.hi - extent.lo + 1;
  return total;
}

void ElasticMemory::cut_into(Case& c) const {
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (!c.program.type(c.params()[i]).pointer) continue;
    const std::size_t b = c.bindings[i].buffer;
    const Extent& extent = extents[b];
    const std::int64_t unit = 16 / size_of(c.buffers[b].dtype);
    const std::int64_t offset = -(extent.lo & -unit) + extent.misalignment % unit;
    c.bindings[i].offset = offset;
    c.buffers[b].size = offset + extent.hi + 1;
    for (std::size_t s = 0; s < c.inputs.size() && extent.formula; ++s) {
      std::vector<Bits>& data = c.inputs[s].buffers[b];
      data.reserve(static_cast<std::size_t>(c.buffers[b].size));
      for (std::int64_t index = -offset; index <= extent.hi; ++index) data.push_back(extent.input(s, index));
    }
  }
}

}  // namespace tridiff
