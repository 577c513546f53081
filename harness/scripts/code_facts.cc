#include "harness/scripts/code_facts.h"

#include "support/json.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

// How an opcode starts, and its kind.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kKinds{{{"tcgen05.mma", "tcgen05.mma"},
                                                                               {"wgmma.mma_async", "wgmma"},
                                                                               {"mma.sync", "mma.sync"},
                                                                               {"cp.async.bulk.tensor", "TMA"},
                                                                               {"cp.reduce.async.bulk.tensor", "TMA"},
                                                                               {"cp.async.ca", "cp.async"},
                                                                               {"cp.async.cg", "cp.async"}}};

// Whether it is a load or a store of global memory that moves 16 bytes or more for each thread.
bool is_wide_access(std::string_view opcode) {
  const std::vector<std::string_view> parts = split(opcode, ".");
  const auto has = [&](std::string_view part) { return contains(parts, part); };
  return has("global") && (has("v8") || (has("v4") && opcode.ends_with("32")) || opcode.ends_with("128") ||
                           ((has("v2") || has("v4")) && opcode.ends_with("64")));
}

}  // namespace

std::set<std::string> notable_instructions(std::string_view ptx) {
  std::set<std::string> found;
  for (const std::string_view line : split(ptx, "\n")) {
    for (const std::string_view word : split(line.substr(0, line.find("//")), " \t;{}")) {
      for (const auto& [start, kind] : kKinds) {
        if (word.starts_with(start)) found.emplace(kind);
      }
      if (word.starts_with("ld.") && is_wide_access(word)) found.emplace("vector loads");
      if (word.starts_with("st.") && is_wide_access(word)) found.emplace("vector stores");
    }
  }
  return found;
}

CodeFacts code_facts(const Message& kernel) {
  const Json json = Json::parse(kernel.header);
  return {json.at("digest"), json.at("registers"), json.at("spilled_bytes"), json.at("shared"),
          notable_instructions(std::string_view(kernel.payload).substr(0, json.at("ptx_bytes").get<std::size_t>()))};
}

}  // namespace tridiff
