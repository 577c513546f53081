// Compares the memory after a launch with what it should hold.
#pragma once

#include "harness/capture/assess.h"
#include "harness/check/model_run.h"

namespace tridiff {

// The first element that is wrong.
struct WrongElement {
  Write expected;
  Bits actual = 0;
  std::int64_t count = 0;  // of all such elements

  // A sentence.
  std::string text(const ScriptLaunch& launch) const;
  // "element 3 of y, which program (0, 0, 0) stores at ...".
  std::string place(const ScriptLaunch& launch) const;
};

bool is_within_tolerance(DType type, const Allowed& allowed, Bits bits);

// With `is_tolerant`, a float may be off by the usual tolerance of its type.
std::optional<WrongElement> find_wrong(std::span<const Write> expected, PagedMemory& after, bool is_tolerant = false);

// The same elements, held to what they are in `memory`. Those of which the model knows nothing are left out.
std::vector<Write> as_in(std::span<const Write> elements, PagedMemory& memory);

// The first byte that differs between the two, within those pages of `pages_of`, and that none of `writes` covers.
std::optional<Bits> find_change(PagedMemory& pages_of, PagedMemory::Pages which, PagedMemory& before,
                                PagedMemory& after, std::span<const Write> writes = {});

// The first byte of an argument's allocation that has changed, and that is part of no tensor.
std::optional<Bits> find_change_outside_tensors(const ScriptLaunch& launch, PagedMemory& before, PagedMemory& after);

// How closely the output is held.
struct Holding {
  Precision precision;
  bool has_open_tensor = false;    // most of what is written to some tensor is not held at all
  std::optional<Write> open = {};  // an element that is not held, of that tensor if there is one
};

// `estimates` are some of the writes, with narrower values.
Holding holding_of(std::span<const Write> writes, std::span<const Write> estimates);

}  // namespace tridiff
