// Branches, calls and traps.
#include "backends/simulator/access.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

using Copies = std::vector<CallSite::Copy>;

Action branch(Decoder& d) {
  d.take("uni");
  return [target = d.label(d.operand())](Warp& warp) { warp.jump(warp.active, target); };
}

// Calls `go` once for each value that the active lanes have in the register, with the lanes that have it.
template <typename Go>
void for_each_value(const Warp& warp, Register reg, const Go& go) {
  for (Mask left = warp.active; left != 0;) {
    const Word value = warp.get<Word>(reg, first_lane(left));
    Mask same = 0;
    for (const Word lane : EachLane(left)) same |= warp.get<Word>(reg, lane) == value ? kLaneBits[lane] : 0;
    go(value, same);
    left &= ~same;
  }
}

Action indexed_branch(Decoder& d) {
  d.take("uni");
  const Register index = d.source(32);
  const Declaration* const list = d.layout().declaration(d.operand());
  d.require(list != nullptr);
  std::vector<Word> targets;
  for (const Operand& target : list->targets) targets.push_back(d.label(target));
  return [index, targets](Warp& warp) {
    for_each_value(warp, index, [&](Word value, Mask lanes) {
      if (value >= targets.size()) {
        warp.fail(Result::End::IllegalInstruction, static_cast<Who>(first_lane(lanes)),
                  fmt::format("branches to target {} of {}", value, targets.size()));
      }
      warp.jump(lanes, targets[value]);
    });
  };
}

void copy_locals(Warp& warp, Mask lanes, const Copies& copies) {
  for (const Word lane : EachLane(lanes)) {
    for (const auto [from, to, size] : copies) std::memmove(warp.local(lane) + to, warp.local(lane) + from, size);
  }
}

// From the caller's variables to the function's.
Copies match_params(const Decoder& d, const std::vector<Operand>& given, const std::vector<int>& declared) {
  d.require(given.size() == declared.size());
  Copies copies;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Declaration* const own = d.layout().declaration(given[i]);
    const Declaration& other = d.program().module.declarations[declared[i]];
    d.require(own != nullptr && own->kind == Declaration::Kind::Local && other.kind == own->kind);
    copies.push_back({static_cast<Word>(d.layout().address(given[i].declaration)),
                      static_cast<Word>(d.layout().address(declared[i])),
                      static_cast<Word>(std::min(own->bytes(), other.bytes()))});
  }
  return copies;
}

// __assertfail(message, file, line, function, character size), with the driver's text.
Action failed_assertion(const Copies& arguments) {
  return [arguments](Warp& warp) {
    constexpr std::size_t kLongest = 4096;
    const Word lane = first_lane(warp.active);
    const auto argument = [&](std::size_t i) {
      Bits value = 0;
      std::memcpy(&value, warp.local(lane) + arguments[i].from, std::min<std::size_t>(arguments[i].size, sizeof value));
      return value;
    };
    const auto text = [&](std::size_t i) {
      Access access(warp);
      std::string letters;
      for (char letter = 0; letters.size() < kLongest; letters += letter) {
        access.peek({Space::Generic, argument(i) + letters.size()}, &letter, 1, static_cast<Who>(lane));
        if (letter == 0) break;
      }
      return letters;
    };
    throw Stop{Result::End::AssertionFailed,
               fmt::format("{}:{}: {}: block: [{}], thread: [{},0,0] Assertion `{}` failed.", text(1), argument(2),
                           text(3), fmt::join(warp.block.id, ","), warp.index * kLanes + lane, text(0))};
  };
}

Action call(Decoder& d) {
  d.take("uni");
  const auto list = [&] { return d.next_is(Operand::Kind::List) ? d.operand().items : std::vector<Operand>(); };
  const std::vector<Operand> results = list();
  const Declaration* const function = d.layout().declaration(d.operand());
  d.require(function != nullptr && function->kind == Declaration::Kind::Function);
  const Copies arguments = match_params(d, list(), function->params);
  Copies returned = match_params(d, results, function->results);
  if (function->statement < 0) {
    if (function->name == "__assertfail" && arguments.size() == 5) return failed_assertion(arguments);
    if (function->name == "vprintf") return [](Warp&) {};  // its text is dropped
    throw Refusal("the external function {:.60}", function->name);
  }
  for (CallSite::Copy& copy : returned) std::swap(copy.from, copy.to);
  d.program().calls.push_back({std::move(returned), d.index() + 1});
  return [arguments, site = d.program().calls.size() - 1, link = Register{d.layout().hidden(function->name).row},
          start = static_cast<Word>(function->statement)](Warp& warp) {
    copy_locals(warp, warp.active, arguments);
    warp.fill(link, site);
    warp.jump(warp.active, start);
  };
}

void exit_lanes(Warp& warp) { warp.exit(warp.active); }

Action return_from(Decoder& d) {
  d.take("uni");
  if (std::cmp_equal(d.function().statement, d.program().entry)) return exit_lanes;
  return [link = d.layout().hidden(d.function().name)](Warp& warp) {
    for_each_value(warp, link, [&](Word site, Mask lanes) {
      const std::vector<CallSite>& calls = warp.grid().program.calls;
      if (site >= calls.size()) throw Refusal("a return without a call");
      copy_locals(warp, lanes, calls[site].results);
      warp.jump(lanes, calls[site].next);
    });
  };
}

// It changes how fast the kernel is, or how many registers it has, but no result.
Action without_effect(Decoder& d) {
  d.choose("inc dec launch_dependents wait");
  for (const std::string_view modifier : {"sync", "aligned", "u32"}) d.take(modifier);
  if (d.operands_left() != 0) d.source(32);
  return [](Warp&) {};
}

constexpr std::array kDefinitions{
    Definition{"bra", branch},
    Definition{"brx.idx", indexed_branch},
    Definition{"call", call},
    Definition{"ret", return_from},
    Definition{"exit", [](Decoder&) -> Action { return exit_lanes; }},
    Definition{"trap",
               [](Decoder&) -> Action {
                 return [](Warp& warp) {
                   warp.fail(Result::End::IllegalInstruction, static_cast<Who>(first_lane(warp.active)), "traps");
                 };
               }},
    Definition{"setmaxnreg", without_effect},
    Definition{"nanosleep", without_effect},
    Definition{"griddepcontrol", without_effect},
};

}  // namespace

Definitions control_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
