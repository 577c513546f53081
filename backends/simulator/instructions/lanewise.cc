#include "backends/simulator/instructions/lanewise.h"

namespace tridiff::ptx {

Action lanewise(Compute compute, Register result, const Sources& sources) {
  return [compute, result, sources](Warp& warp) {
    alignas(64) Rows values;
    compute(values.data(), warp.rows(sources[0]), warp.rows(sources[1]), warp.rows(sources[2]), warp.rows(sources[3]));
    warp.write(result, values.data());
  };
}

}  // namespace tridiff::ptx
