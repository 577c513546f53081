#include "oracles/signature.h"

#include <algorithm>
#include <array>
#include <regex>

#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kLongestLine = 1500;  // std::regex recurses once a character
constexpr std::size_t kLongestSignature = 160;

struct Rule {
  std::string_view marker;  // a cheap test before the expression
  std::regex expression;
  const char* format;
};

// The most telling first. Within a rule the first line wins, since later errors follow from it.
const std::array<Rule, 12>& rules() {
  static const std::array<Rule, 12> kRules{{
      {"Assertion `", std::regex(R"(([\w.]+):\d+: .*Assertion `(.*)' failed)"), "$1: assertion $2"},
      {"UNREACHABLE", std::regex(R"(UNREACHABLE executed at \S*?([\w.]+):\d+)"), "$1: unreachable"},
      {"LLVM ERROR", std::regex(R"(LLVM ERROR: (.*))"), "LLVM ERROR: $1"},
      {"ptxas", std::regex(R"(^ptxas.*(?:error|fatal) *: (.*))"), "ptxas: $1"},
      // Killed by a signal it says nothing, and Python's exception names a temporary file.
      {"`ptxas` ", std::regex(R"(`ptxas` (?:failed with error code -\d|raised SIG))"), "a crash in ptxas"},
      // The pipeliner reports an op without a stage, leaves that loop alone, and goes on.
      {"error: ",
       std::regex(
           R"(:\d+:\d+\)*: error: (?!Failures have been|Failed to run \w+ pipeline|\S+ op not assigned a pipeline stage)(.*))"),
       "$1"},
      // bishengir-compile's errors about what it has fused, or has no place for.
      {"error: ", std::regex(R"(^loc\(.*\): error: (?!Failures have been|Failed to run \w+ pipeline)(.*))"), "$1"},
      {"CUDA_ERROR", std::regex(R"(CUDA_ERROR_\w+: (.*))"), "$1"},
      {"CUDA", std::regex(R"((?:CUDA error|\[CUDA\]): (.*))"), "$1"},
      {"Pipeline failed", std::regex(R"(Pipeline failed while executing \[.*`(\w+)` on)"), "a crash in $1"},
      // The front end quotes an exception of its own below the source line.
      {"Error(", std::regex(R"(^(\w*Error)\(["'](.*)["']\)$)"), "$1: $2"},
      // In a chain of Python exceptions the first is the cause.
      {"", std::regex(R"(^(?:\w+\.)*(\w*(?:Error|Exception))(: .*?|$)(?:\. Did you mean.*)?$)"), "$1$2"},
  }};
  return kRules;
}

// Drops what is between angle brackets that follow a name, as in tensor<4xf32, #blocked>.
std::string without_parameters(std::string_view text) {
  std::string result;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool opens =
        text[i] == '<' && i > 0 && (depth > 0 || std::isalnum(static_cast<unsigned char>(text[i - 1])) != 0);
    if (opens) ++depth;
    if (depth == 0) result += text[i];
    if (depth > 0 && text[i] == '>' && text[i - 1] != '-') --depth;
  }
  return result;
}

std::string generalize(std::string_view text) {
  static const std::array<std::pair<std::regex, const char*>, 11> kVariables{{
      {std::regex(R"(\(const[LR]HS\.)"), "(constant."},
      {std::regex(R"('bool' (object has no attribute 'type'))"), "'int' $1"},
      {std::regex(R"('\w+' (does not reference a valid function))"), "@F $1"},
      {std::regex(R"((cannot cast) \w+\[constexpr.*)"), "$1 a tile whose sizes are constexprs"},
      {std::regex(R"((materialization) from \(.*\) to \(.*\))"), "$1"},
      {std::regex(R"(@\S+)"), "@F"},
      {std::regex(R"(/[\w./-]*/)"), ""},
      {std::regex(R"(\btmp\w{8}\b)"), "TMP"},  // as Python names a temporary file
      {std::regex(R"(\b(u?int|[isuf]|fp|bf|float)\d+\w*)"), "T"},
      {std::regex(R"(-?\b(0x[0-9a-f]+|\d+)\b)"), "N"},
      {std::regex(R"([^!-~]+)"), " "},
  }};
  std::string result = without_parameters(text);
  for (const auto& [expression, replacement] : kVariables) result = std::regex_replace(result, expression, replacement);
  return std::string(trim(std::string_view(result).substr(0, kLongestSignature)));
}

std::string apply_rule(const Rule& rule, std::string_view log) {
  for (const std::string_view whole : split(log, "\n")) {
    if (whole.find(rule.marker) == std::string_view::npos) continue;
    const std::size_t half = kLongestLine / 2;
    const std::string line = whole.size() <= kLongestLine
                                 ? std::string(whole)
                                 : fmt::format("{} {}", whole.substr(0, half), whole.substr(whole.size() - half));
    if (std::smatch match; std::regex_search(line, match, rule.expression)) return match.format(rule.format);
  }
  return {};
}

}  // namespace

std::string crash_signature(std::string_view log) {
  // A pass of triton-ascend's reports errors where it only gives up on a pointer, and then goes on.
  if (const std::size_t last = log.rfind("remark: PtrAnalysis: Failed"); last != std::string_view::npos)
    log.remove_prefix(last);
  for (const Rule& rule : rules()) {
    std::string found = generalize(apply_rule(rule, log));
    if (found.empty()) continue;
    // The fork's adapter says this of any op that it leaves out, with types that vary from run to run.
    if (found.starts_with("failed to legalize unresolved materialization") && !failed_tool(log).empty())
      return fmt::format("an error in {}: an unresolved materialization", failed_tool(log));
    const std::string pass = failed_pass(log);
    if (pass.empty()) return found;
    // An assertion in a header is a library's, and any pass can break it.
    if (found.find(".h: assertion") != std::string::npos) return fmt::format("{}: {}", pass, found);
    // After a pass that rewrites and does not lower, the verifier names whichever op uses the wrong value.
    const bool rewrites = !pass.starts_with("Convert") && !found.starts_with("failed to legalize");
    return rule.marker == "error: " && rewrites ? "an error in " + pass : found;
  }
  const auto lines = split(log, "\n");
  const std::string last = lines.empty() ? "" : generalize(lines.back().substr(0, kLongestLine));
  return last.empty() ? "no message" : last;
}

std::string failed_tool(std::string_view log) {
  static const Rule kRule{"the process ended", std::regex(R"(^the process ended with .*, in ([\w-]+)$)"), "$1"};
  return apply_rule(kRule, log);
}

std::string failed_pass(std::string_view log) {
  static const Rule kRule{"Pipeline failed", std::regex(R"(Pipeline failed while executing \[.*`(\w+)` on)"), "$1"};
  return apply_rule(kRule, log);
}

}  // namespace tridiff
