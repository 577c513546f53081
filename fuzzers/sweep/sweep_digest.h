// Checks a conversion from fp32 on all 2^32 inputs without moving 2^32 results.
//
// Narrowing is a monotone step function, and it steps only just before or after a multiple of 4096
// patterns. So in an aligned block of that many, all inputs but the first have one result. A kernel
// makes a block's inputs itself, and stores its digest: the first result, and the least and the
// greatest of the others, as unsigned patterns with every NaN made the same. Any wrong element
// changes one of the three.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernel/program/case.h"
#include "oracles/operation.h"

namespace tridiff {

inline constexpr int kBlockBits = 12;
inline constexpr std::int64_t kBlockSize = std::int64_t{1} << kBlockBits;
inline constexpr std::int64_t kAllBlocks = std::int64_t{1} << (32 - kBlockBits);

// Block n starts at the pattern n * kBlockSize.
struct Blocks {
  std::int64_t first = 0;
  std::int64_t count = kAllBlocks;  // a power of two
};

// Whether it narrows fp32 to another float.
bool has_digest(const Operation& operation);

// One program a block, and as many input sets as the grid's limit makes it take.
Case digest_case(const Operation& operation, Blocks blocks);

struct DigestResult {
  std::int64_t inputs = 0;  // on which the conversion is defined
  std::vector<std::int64_t> wrong_blocks;
};

// Adds what the memory after one launch of a digest case shows. Throws std::logic_error if the model
// does step inside a block.
void judge_digests(const Operation& operation, const Case& c, std::size_t set, const std::string& image,
                   DigestResult& found);

}  // namespace tridiff
