#include "harness/reduce/ptx_reducer.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "harness/reduce/ptx_lines.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Lines = std::vector<PtxLine>;
using Positions = std::vector<std::size_t>;

// LLVM names a register by its type. Empty for any other name.
std::string_view type_of(std::string_view name) {
  const std::string_view prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (prefix == name) return {};
  if (prefix == "%p") return "pred";
  if (prefix == "%rs") return "b16";
  if (prefix == "%r" || prefix == "%f") return "b32";
  return prefix == "%rd" || prefix == "%fd" ? "b64" : "";
}

bool is_constant(const PtxLine& line) { return line.opcode.starts_with("mov.") && line.reads.empty(); }

// Whether dropping the line is unsafe as long as the other is there.
bool is_needed_by(const PtxLine& line, const PtxLine& other) {
  if (line.is_any_of("st.param")) return other.is_any_of("call");
  if (line.opcode.find(".cc") != std::string::npos) return other.is_any_of("addc subc madc");
  return other.is_any_of("wgmma.mma_async tcgen05 cp.async.bulk");
}

// The lines that no edit may change. They go once nothing needs them.
std::vector<bool> fixed_lines(const Lines& lines) {
  std::vector<bool> steers(lines.size());
  std::vector<bool> fixed(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const PtxLine& line = lines[i];
    if (line.is_any_of("div.s div.u rem.")) steers[i] = true;
    if (line.is_any_of("st.param fence wgmma.fence wgmma.commit wgmma.wait tcgen05") ||
        line.opcode.find(".cc") != std::string::npos)
      fixed[i] = std::ranges::any_of(lines, [&](const PtxLine& other) { return is_needed_by(line, other); });
    if (!line.is_any_of("bra") || line.reads.empty()) continue;
    // A branch back closes a loop, which any branch within it may end.
    std::size_t head = i;
    while (head > 0 && lines[head].text != line.reads.back() + ":") --head;
    for (std::size_t j = head; head > 0 && j <= i; ++j) {
      if (!lines[j].is_any_of("bra brx")) continue;
      steers[j] = true;
      if (j != i) fixed[j] = true;
    }
  }
  const std::vector<bool> sources = with_sources(lines, steers);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!lines[i].is_instruction() || lines[i].is_any_of("ret") || (sources[i] && !steers[i])) fixed[i] = true;
  }
  return fixed;
}

// With zeros in the registers that the chosen instructions wrote.
Lines without(const Lines& lines, std::span<const std::size_t> chosen) {
  Lines rest;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto is_unknown = [](const std::string& name) { return type_of(name).empty(); };
    if (!std::ranges::binary_search(chosen, i) || std::ranges::any_of(lines[i].writes, is_unknown)) {
      rest.push_back(lines[i]);
      continue;
    }
    for (const std::string& name : lines[i].writes)
      rest.emplace_back(fmt::format("mov.{} {}, 0;", type_of(name), name));
  }
  return rest;
}

// With another operand wherever the instruction's result was used.
Lines bypassed(const Lines& lines, std::size_t position, std::string_view operand) {
  const std::string& result = lines[position].writes.front();
  Lines rest;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i != position) rest.push_back(contains(lines[i].reads, result) ? lines[i].renamed(result, operand) : lines[i]);
  }
  return rest;
}

class PtxReducer {
 public:
  PtxReducer(std::string_view ptx, const std::function<bool(const std::string&)>& fails,
             const std::function<bool()>& stop, std::size_t threads)
      : best_(without_dead_code(read_ptx_lines(ptx))), fails_(fails), stop_(stop), threads_(threads) {}

  std::string run() {
    for (std::string before; !stop_() && std::exchange(before, ptx_text(best_)) != ptx_text(best_);) {
      // One store is enough to fail, and the others take their computations along.
      drop_runs([](const PtxLine& line) { return line.is_any_of("st.global atom red"); });
      drop_runs([](const PtxLine& line) { return line.has_effect(); });
      drop_runs([](const PtxLine& line) { return !is_constant(line); });
      bypass_each();
    }
    return ptx_text(best_);
  }

 private:
  static auto cost_of(const Lines& lines) {
    return std::pair(std::ssize(lines) - std::ranges::count_if(lines, is_constant), lines.size());
  }

  Positions editable(bool (*is_chosen)(const PtxLine&)) const {
    const std::vector<bool> fixed = fixed_lines(best_);
    Positions positions;
    for (std::size_t i = 0; i < best_.size(); ++i) {
      if (!fixed[i] && is_chosen(best_[i])) positions.push_back(i);
    }
    return positions;
  }

  // Takes the first of the edits from `next` on that fails, and leaves its number in `next`.
  bool take_first(std::size_t& next, std::size_t count, const std::function<Lines(std::size_t)>& edit) {
    for (; next < count && !stop_(); next += threads_) {
      std::vector<std::optional<Lines>> failing(std::min(threads_, count - next));
      parallel_for(failing.size(), threads_, [&](std::size_t i) {
        Lines lines = without_dead_code(edit(next + i));
        if (cost_of(lines) < cost_of(best_) && fails_(ptx_text(lines))) failing[i] = std::move(lines);
      });
      for (std::optional<Lines>& lines : failing) {
        if (lines) {
          best_ = std::move(*lines);
          next += static_cast<std::size_t>(&lines - failing.data());
          return true;
        }
      }
    }
    return false;
  }

  // Runs of such instructions, each half as long as those before, and from the end backwards.
  void drop_runs(bool (*is_chosen)(const PtxLine&)) {
    Positions positions = editable(is_chosen);
    for (std::size_t length = std::bit_floor(positions.size()); length > 0; length /= 2) {
      const auto edit = [&](std::size_t run) {
        const std::size_t end = positions.size() - run * length;
        return without(best_, std::span(positions).first(end).last(std::min(length, end)));
      };
      for (std::size_t next = 0; take_first(next, (positions.size() + length - 1) / length, edit);)
        positions = editable(is_chosen);
    }
  }

  std::vector<std::pair<std::size_t, std::string>> bypasses() const {
    std::vector<std::pair<std::size_t, std::string>> list;
    for (const std::size_t i : editable([](const PtxLine& line) { return line.writes.size() == 1; })) {
      const std::string& result = best_[i].writes.front();
      const auto writes_it = [&](const PtxLine& line) { return contains(line.writes, result); };
      if (type_of(result).empty() || std::ranges::count_if(best_, writes_it) != 1) continue;
      if (is_constant(best_[i]) && type_of(result) != "pred") list.emplace_back(i, "0");
      for (const std::string& operand : best_[i].reads) {
        if (operand != result && type_of(operand) == type_of(result)) list.emplace_back(i, operand);
      }
    }
    std::ranges::reverse(list);
    return list;
  }

  void bypass_each() {
    auto list = bypasses();
    const auto edit = [&](std::size_t i) { return bypassed(best_, list[i].first, list[i].second); };
    for (std::size_t next = 0; take_first(next, list.size(), edit);) list = bypasses();
  }

  Lines best_;
  const std::function<bool(const std::string&)>& fails_;
  const std::function<bool()>& stop_;
  std::size_t threads_;
};

}  // namespace

std::string reduce_ptx(std::string_view ptx, const std::function<bool(const std::string&)>& fails,
                       const std::function<bool()>& stop, std::size_t threads) {
  return PtxReducer(ptx, fails, stop, threads).run();
}

std::size_t count_instructions(std::string_view ptx) {
  return static_cast<std::size_t>(std::ranges::count_if(read_ptx_lines(ptx), &PtxLine::is_instruction));
}

}  // namespace tridiff
