// The generator's memory: inputs are formulas and have no ends, until they are cut to what was used.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "kernel/model/memory.h"
#include "kernel/program/case.h"

namespace tridiff {

// An input's element at this distance from its pointer, in this input set. Empty for an output.
using Formula = std::function<Bits(std::size_t set, std::int64_t index)>;

// What a buffer needs beyond its data.
struct Placement {
  bool aligned = false;      // its pointer is a multiple of 16 bytes
  bool read_back = false;    // what is stored is loaded again, and matters
  std::int64_t origin = 0;   // it is accessed around this index, and is sparse if that is not 0
  bool overwritten = false;  // it is an input, and a load may come after a store to the same cell
};

// It does not look for races: the generator makes none, and the model checks that afterwards.
class ElasticMemory final : public Memory {
 public:
  struct Extent {
    DType dtype;
    Formula formula;
    std::int64_t misalignment = 0;  // in elements, from a multiple of 16 bytes
    std::int64_t origin = 0;
    std::int64_t lo = origin;
    std::int64_t hi = origin;
    // By input set: the formula's values from the origin on, as far as they were needed.
    std::shared_ptr<std::vector<std::vector<Bits>>> drawn = std::make_shared<decltype(drawn)::element_type>();
    // If it is read back: by input set and index.
    std::shared_ptr<std::map<std::pair<std::size_t, std::int64_t>, Allowed>> stored = {};

    Bits input(std::size_t input_set, std::int64_t index) const;
  };

  // No access lies further than `reach` elements from its buffer's origin.
  explicit ElasticMemory(std::int64_t reach) : reach_(reach) {}

  void add_buffer(DType dtype, Formula formula, const Placement& placement, std::int64_t misalignment);

  DType type_of(std::size_t buffer) const override { return extents[buffer].dtype; }
  Allowed load(Address address) override;
  void store(Address address, const Allowed& value) override;
  void load_all(const Addresses& from, Tile& tile) override;
  void store_all(const Addresses& to, const Tile& tile) override;
  Allowed update(Address address, const AtomicUpdate& update, Exclusion exclusion) override;
  void use_as_flag(Address address, Bits /*last*/) override { touch(address); }
  void barrier() override {}
  void describe(std::size_t /*buffer*/) override {}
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

  std::int64_t reach_;
};

}  // namespace tridiff
