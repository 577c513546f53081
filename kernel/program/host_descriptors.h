// A descriptor that the launching code makes, and passes to the kernel in place of its base.
#pragma once

#include <cstddef>
#include <map>

#include "kernel/program/case.h"

namespace tridiff {

// Whether this is a make_descriptor with the attribute "host" that the host can make. That takes a statement outside
// every region, whose operands are parameters or literals, whose base has no other use, and whose result has one.
bool is_made_on_host(const Program& program, const Statement& statement);

// Those statements, by the position of their base among the parameters.
std::map<std::size_t, const Statement*> host_descriptors(const Program& program);

struct DescribedTensor {
  Shape sizes;
  Shape strides;  // in elements
};

DescribedTensor described_tensor(const Case& c, const Statement& host_descriptor, std::size_t set);

}  // namespace tridiff
