// What the lanes of a warp do together: shuffles, votes and reductions.
#include <cmath>

#include "backends/simulator/instructions/atomics.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

// Stalls unless every lane that some active lane names is here.
bool gather(Warp& warp, Register members) {
  if (warp.active == kAllLanes) return true;
  Mask all = 0;
  for (const Word lane : EachLane(warp.active)) all |= warp.get<Mask>(members, lane);
  return warp.converge(all);
}

// Sets each active lane's result to `compute` of the lanes that it names.
template <typename Compute>
void for_each_team(Warp& warp, Register members, Register result, const Compute& compute) {
  Row row{};
  Mask last = 0;
  Word value = 0;
  for (const Word lane : EachLane(warp.active)) {
    const Mask team = (warp.get<Mask>(members, lane) & warp.active) | kLaneBits[lane];
    if (std::exchange(last, team) != team) value = compute(team);
    row[lane] = value;
  }
  warp.write({result.row}, &row);
}

Action shuffle(Decoder& d) {
  const int mode = d.choose("up down bfly idx");
  d.type("b32");
  d.require(mode >= 0);
  const std::pair<Register, Register> results = d.result_and_predicate(32);
  const std::array sources{d.source(32), d.source(32), d.source(32), d.source(32)};
  return [=](Warp& warp) {
    if (!gather(warp, sources[3])) return;
    Row values;
    Row is_valid;
    for (Word i = 0; i < kLanes; ++i) {
      const auto lane = static_cast<int>(i);
      const int step = warp.get<int>(sources[1], i) & 31;
      const int segment = (warp.get<int>(sources[2], i) >> 8) & 31;
      const int limit = (lane & segment) | (warp.get<int>(sources[2], i) & 31 & ~segment);
      const int other = mode == 0   ? lane - step
                        : mode == 1 ? lane + step
                        : mode == 2 ? lane ^ step
                                    : (lane & segment) | (step & ~segment);
      is_valid[i] = (mode == 0 ? other >= limit : other <= limit) ? 1 : 0;
      values[i] = warp.get<Word>(sources[0], is_valid[i] != 0 ? static_cast<Word>(other) : i);
    }
    warp.write({results.first.row}, &values);
    warp.write({results.second.row}, &is_valid);
  };
}

Action vote(Decoder& d) {
  const int mode = d.choose("ballot any all uni");
  d.require(mode >= 0);
  const Register result = d.result(d.type(mode == 0 ? "b32" : "pred").bits());
  const std::pair<Register, Word> predicate = d.predicate();
  return [=, members = d.source(32)](Warp& warp) {
    if (!gather(warp, members)) return;
    const Mask votes = mask_of(*warp.rows(predicate.first)) ^ (0 - predicate.second);
    for_each_team(warp, members, result, [&](Mask team) {
      const Mask yes = votes & team;
      return mode == 0 ? yes : (mode == 1 ? yes != 0 : yes == team || (mode == 3 && yes == 0)) ? 1U : 0U;
    });
  };
}

Action reduce_lanes(Decoder& d) {
  const Reduction reduction = reduction_of(d);
  const Word kept = d.take("abs") ? 0x7FFFFFFF : ~0U;
  const bool propagates_nan = d.take("NaN");
  const Type& type = d.type("b32 u32 s32 f32");
  const Register result = d.result(32);
  const Register source = d.source(32);
  return [=, &type, members = d.source(32)](Warp& warp) {
    if (!gather(warp, members)) return;
    for_each_team(warp, members, result, [&](Mask team) {
      Bits total = warp.get<Word>(source, first_lane(team)) & kept;
      bool has_nan = false;
      for (const Word lane : EachLane(team)) {
        has_nan |= propagates_nan && std::isnan(warp.get<float>(source, lane));
        if (lane != first_lane(team))
          total = static_cast<Word>(reduce(reduction, type, total, warp.get<Word>(source, lane) & kept, 0, false));
      }
      return has_nan ? 0x7FFFFFFF : static_cast<Word>(total);
    });
  };
}

Action elect(Decoder& d) {
  const std::pair<Register, Register> results = d.result_and_predicate(32);
  return [=, members = d.source(32)](Warp& warp) {
    if (!gather(warp, members)) return;
    Row is_leader{};
    for (const Word lane : EachLane(warp.active))
      is_leader[lane] = first_lane(warp.get<Mask>(members, lane) & warp.active) == lane ? 1 : 0;
    for_each_team(warp, members, results.first, first_lane);
    warp.write({results.second.row}, &is_leader);
  };
}

Action warp_barrier(Decoder& d) {
  return [members = d.source(32)](Warp& warp) {
    if (gather(warp, members)) warp.tick();
  };
}

Action active_mask(Decoder& d) {
  d.type("b32");
  return [result = d.result(32)](Warp& warp) { warp.fill(result, warp.active); };
}

constexpr std::array kDefinitions{
    Definition{"shfl.sync", shuffle}, Definition{"vote.sync", vote},         Definition{"redux.sync", reduce_lanes},
    Definition{"elect.sync", elect},  Definition{"activemask", active_mask}, Definition{"bar.warp.sync", warp_barrier},
};

}  // namespace

Definitions warp_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
