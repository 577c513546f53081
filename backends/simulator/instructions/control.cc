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
  targets.reserve(list->targets.size());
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
    const Declaration& other = d.program().module.declarations[static_cast<std::size_t>(declared[i])];
    d.require(own != nullptr && own->kind == Declaration::Kind::Local && other.kind == own->kind);
    copies.push_back({static_cast<Word>(d.layout().address(given[i].declaration)),
                      static_cast<Word>(d.layout().address(declared[i])),
                      static_cast<Word>(std::min(own->bytes(), other.bytes()))});
  }
  return copies;
}

Bits argument_of(Warp& warp, Word lane, const CallSite::Copy& argument) {
  Bits value = 0;
  std::memcpy(&value, warp.local(lane) + argument.from, std::min<std::size_t>(argument.size, sizeof value));
  return value;
}

std::string string_at(Warp& warp, Word lane, Bits address) {
  constexpr std::size_t kLongest = 4096;
  Access access(warp);
  std::string letters;
  for (std::array<char, 32> letter{}; letters.size() < kLongest; letters += letter[0]) {
    access.peek({Space::Generic, address + letters.size()}, letter.data(), 1, static_cast<Who>(lane));
    if (letter[0] == 0) break;
  }
  return letters;
}

// __assertfail(message, file, line, function, character size), with the driver's text.
Action failed_assertion(const Copies& arguments) {
  return [arguments](Warp& warp) {
    const Word lane = first_lane(warp.active);
    const auto text = [&](std::size_t i) { return string_at(warp, lane, argument_of(warp, lane, arguments[i])); };
    throw Stop{Result::End::AssertionFailed,
               fmt::format("{}:{}: {}: block: [{}], thread: [{},0,0] Assertion `{}` failed.", text(1),
                           argument_of(warp, lane, arguments[2]), text(3), fmt::join(warp.block.id, ","),
                           warp.index * kLanes + lane, text(0)),
               {},
               warp.statement()};
  };
}

// vprintf(format, arguments). Each argument is aligned to its size.
Action print(const Copies& arguments) {
  return [arguments](Warp& warp) {
    Grid& grid = warp.grid();
    for (const Word lane : EachLane(grid.launch.most_prints != 0 ? warp.active : 0)) {
      Print made{warp.block.id,
                 warp.index * kLanes + lane,
                 warp.statement(),
                 string_at(warp, lane, argument_of(warp, lane, arguments[0])),
                 {}};
      Bits at = argument_of(warp, lane, arguments[1]);
      for (std::size_t i = made.format.find('%'); i != std::string::npos; i = made.format.find('%', i + 1)) {
        const char kind =
            made.format[i = std::min(made.format.find_first_not_of("#+- .0123456789h", i + 1), made.format.size())];
        if (kind == '%' || kind == '\0') continue;
        const Word size = std::string_view("lefgasp").find(kind) != std::string_view::npos ? 8 : 4;
        std::array<Bits, 4> value{};
        at = (at + size - 1) / size * size;
        Access(warp).peek({Space::Generic, std::exchange(at, at + size)}, value.data(), size, static_cast<Who>(lane));
        made.arguments.push_back(value[0]);
      }
      const std::scoped_lock lock(grid.mutex);
      if (grid.result.prints.size() < grid.launch.most_prints) grid.result.prints.push_back(std::move(made));
    }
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
    if (function->name == "vprintf" && arguments.size() == 2) return print(arguments);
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
