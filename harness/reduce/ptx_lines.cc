#include "harness/reduce/ptx_lines.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::string_view kSeparators = " \t,;{}[]()+-|!@";

// Each is a view of the text.
std::vector<std::string_view> names_in(std::string_view text) {
  std::vector<std::string_view> names = split(text, kSeparators);
  std::erase_if(names, [](std::string_view name) { return name == "_" || (name[0] >= '0' && name[0] <= '9'); });
  return names;
}

bool is_label(const PtxLine& line) { return line.text.ends_with(':') && line.text.find(' ') == std::string::npos; }

}  // namespace

PtxLine::PtxLine(std::string_view line) : text(line) {
  const auto add = [](std::vector<std::string>& names, std::string_view part) {
    for (const std::string_view name : names_in(part)) names.emplace_back(name);
  };
  const auto take = [&](std::size_t size) {
    const std::string_view part = line.substr(0, size);
    line = trim(line.substr(part.size()));
    return part;
  };
  if (line.starts_with('@')) add(reads, take(line.find_first_of(" \t")));
  if (!line.ends_with(';') || line[0] < 'a' || line[0] > 'z') {
    if (!line.starts_with(".reg") && !is_label(*this)) add(reads, line);
    return;
  }
  opcode = take(line.find_first_of(" \t;"));
  const bool has_result = !line.starts_with('[') && !is_any_of("bra brx bar call nanosleep tcgen05.dealloc");
  if (has_result) add(writes, take(line.find(line.starts_with('{') ? '}' : ',')));
  if (is_any_of("wgmma")) reads.insert(reads.end(), writes.begin(), writes.end());
  add(reads, line);
}

bool PtxLine::is_any_of(std::string_view prefixes) const {
  return std::ranges::any_of(split(prefixes, " "), [&](std::string_view each) { return opcode.starts_with(each); });
}

bool PtxLine::has_effect() const {
  return is_instruction() && (writes.empty() || is_any_of("atom mbarrier") || opcode.find(".cc") != std::string::npos);
}

PtxLine PtxLine::renamed(std::string_view from, std::string_view to) const {
  std::string changed;
  std::size_t copied = 0;
  for (const std::string_view name : names_in(text)) {
    if (name != from) continue;
    const auto start = static_cast<std::size_t>(name.data() - text.data());
    changed += text.substr(copied, start - copied) + std::string(to);
    copied = start + name.size();
  }
  return PtxLine(changed + text.substr(copied));
}

std::vector<PtxLine> read_ptx_lines(std::string_view ptx) {
  std::vector<PtxLine> lines;
  for (std::string_view line : split(ptx, "\n")) {
    line = trim(line.substr(0, line.find("//")));
    const std::vector<std::string_view> words = split(line, " \t");
    if (words.empty() || words[0] == ".loc" || words[0] == ".file") continue;
    // Inline PTX may have a whole block in one line.
    while (!line.empty()) {
      const std::size_t size = line[0] == '{' || line[0] == '}' ? 1 : std::min(line.find(';'), line.size() - 1) + 1;
      lines.emplace_back(line.substr(0, size));
      line = trim(line.substr(size));
    }
  }
  return lines;
}

std::string ptx_text(const std::vector<PtxLine>& lines) {
  std::string text;
  std::ptrdiff_t depth = 0;
  for (const PtxLine& line : lines) {
    depth -= line.text == "}" ? 1 : 0;
    text += fmt::format("{}{}\n", depth > 0 && !is_label(line) ? "\t" : "", line.text);
    depth += line.text == "{" ? 1 : 0;
  }
  return text;
}

std::vector<bool> with_sources(const std::vector<PtxLine>& lines, std::vector<bool> chosen) {
  std::unordered_map<std::string_view, std::vector<std::size_t>> writers;
  std::vector<std::size_t> pending;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    for (const std::string& name : lines[i].writes) writers[name].push_back(i);
    if (chosen[i]) pending.push_back(i);
  }
  while (!pending.empty()) {
    const PtxLine& line = lines[pending.back()];
    pending.pop_back();
    for (const std::string& name : line.reads) {
      for (const std::size_t writer : std::exchange(writers[name], {})) {
        if (!chosen[writer]) pending.push_back(writer);
        chosen[writer] = true;
      }
    }
  }
  return chosen;
}

std::vector<PtxLine> without_dead_code(std::vector<PtxLine> lines) {
  std::vector<bool> is_live(lines.size());
  std::unordered_set<std::string> labels;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    is_live[i] = !lines[i].is_instruction() || lines[i].has_effect();
    if (!is_live[i]) continue;
    for (const std::string& name : lines[i].reads) labels.insert(name + ":");
  }
  is_live = with_sources(lines, std::move(is_live));
  std::vector<PtxLine> kept;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!is_live[i] || (is_label(lines[i]) && !labels.contains(lines[i].text))) continue;
    if (lines[i].text == "}") {
      std::size_t start = kept.size();
      while (start > 0 && kept[start - 1].text.starts_with(".reg")) --start;
      if (start > 0 && kept[start - 1].text == "{") {
        kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(start - 1), kept.end());
        continue;
      }
    }
    kept.push_back(std::move(lines[i]));
  }
  return kept;
}

}  // namespace tridiff
