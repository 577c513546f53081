// The model: what a launch is allowed to do, by Triton's documentation and IEEE 754.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/model/frame.h"
#include "kernel/program/case.h"

namespace tridiff {

struct AtomicEvent {
  Address address;
  AtomicUpdate update;
};

struct Expectation {
  struct Contents {
    Tile allowed;               // after the launch; empty if nothing in the buffer is written
    std::vector<bool> written;  // likewise
    // The elements that are accessed lie between these.
    std::int64_t first = INT64_MAX;
    std::int64_t last = -1;
  };

  std::vector<Contents> buffers;
  Traps traps;
  std::vector<AtomicEvent> atomics;  // Allowed::old() numbers these
  std::int64_t written = 0;          // elements
  std::int64_t tight = 0;            // of those, the ones held to one bit pattern or to NaN
};

// Runs a verified case on one of its input sets, with the device's accuracy. Throws UndefinedBehaviour, or BadInput
// past kMaxWork.
Expectation expect(const Case& c, std::size_t set, const Observer& observer = {});

// The same. With a `memo`, which must serve no other case, it takes what earlier runs have computed.
Expectation expect(const Case& c, std::size_t set, Memo* memo, const Observer& observer = {});

// The same with another accuracy. Wider ranges may make a case undefined, as where one decides an address.
Expectation expect(const Case& c, std::size_t set, const Accuracy& accuracy);

// For every input set, with the device's accuracy.
std::vector<Expectation> expect_all(const Case& c);

// The pattern that a buffer's element holds before the launch.
Bits initial_bits(const Case& c, std::size_t set, Address address);

}  // namespace tridiff
