// The generator's memory: inputs are formulas and have no ends, until they are cut to what was used.
#pragma once

#include <functional>
#include <vector>

#include "kernel/case.h"
#include "kernel/memory.h"

namespace tridiff {

// An input's element at this distance from its pointer, in this input set. Empty for an output.
using Formula = std::function<Bits(std::size_t set, std::int64_t index)>;

// It does not look for races: the generator makes none, and the model checks that afterwards.
class ElasticMemory final : public Memory {
 public:
  struct Extent {
    DType dtype;
    Formula formula;
    std::int64_t misalignment = 0;  // in elements, from a multiple of 16 bytes
    std::int64_t lo = 0;
    std::int64_t hi = 0;
  };

  DType type_of(std::size_t buffer) const override { return extents[buffer].dtype; }
  Allowed load(Address address) override;
  void store(Address address, const Allowed& value) override;
  Allowed update(Address address, const AtomicUpdate& update, Exclusion exclusion) override;
  void use_as_flag(Address address, Bits /*last*/) override { touch(address); }
  void barrier() override {}
  void synchronize() override {}

  // That all buffers span so far.
  std::int64_t elements() const;
  // Gives the case's buffers their sizes and data, and its pointers their offsets.
  void cut_into(Case& c) const;

  std::vector<Extent> extents;  // by buffer
  std::size_t set = 0;          // the input set that is running
  std::int64_t stored = 0;      // elements
  std::int64_t stored_loose = 0;

 private:
  Extent& touch(Address address);
};

}  // namespace tridiff
