// The names of the members below are part of results.db's format.
#include "harness/campaign/records.h"

#include "fuzzers/generator/generator.h"
#include "harness/triage/cause_json.h"
#include "kernel/case_file/case_file.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Tree = nlohmann::json;

// These two go through a record's members, as TRIDIFF_RECORD lists them. One that is absent keeps its default.
struct Writer {
  Tree& tree;

  template <typename Value>
  void operator()(const char* name, const Value& value) const {
    tree[name] = value;
  }
  template <typename Value>
  void operator()(const char* name, const std::optional<Value>& value) const {
    if (value) tree[name] = *value;
  }
};

struct Reader {
  const Tree& tree;

  template <typename Value>
  void operator()(const char* name, Value& value) const {
    if (tree.contains(name)) tree[name].get_to(value);
  }
  template <typename Value>
  void operator()(const char* name, std::optional<Value>& value) const {
    if (tree.contains(name)) value = tree[name].template get<Value>();
  }
};

}  // namespace

// NOLINTBEGIN(misc-use-anonymous-namespace, bugprone-macro-parentheses): the library finds these by their arguments
#define TRIDIFF_MEMBER(name) visit(#name, record.name);
#define TRIDIFF_RECORD(Type, ...)                                          \
  [[maybe_unused]] static void to_json(Tree& tree, const Type& record) {   \
    const Writer visit{tree};                                              \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRIDIFF_MEMBER, __VA_ARGS__)) \
  }                                                                        \
  [[maybe_unused]] static void from_json(const Tree& tree, Type& record) { \
    const Reader visit{tree};                                              \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRIDIFF_MEMBER, __VA_ARGS__)) \
  }

static void to_json(Tree& tree, const Case& c) { tree = case_text(c); }
static void from_json(const Tree& tree, Case& c) { c = parse_case(tree.get<std::string>()); }
static void to_json(Tree& tree, FailureKind kind) { tree = name_of(kind); }
static void from_json(const Tree& tree, FailureKind& kind) { kind = parse_failure_kind(tree.get<std::string>()); }
static void to_json(Tree& tree, Profile profile) { tree = kProfileNames.at(static_cast<std::size_t>(profile)); }
static void from_json(const Tree& tree, Profile& profile) { profile = parse_profile(tree.get<std::string>()); }
static void to_json(Tree& tree, const Pattern& pattern) { tree = pattern.clauses; }
static void from_json(const Tree& tree, Pattern& pattern) { tree.get_to(pattern.clauses); }

TRIDIFF_RECORD(Allowed, lo, hi, kind, or_nan)
TRIDIFF_RECORD(Mismatch, buffer, index, expected, actual, count)
TRIDIFF_RECORD(Failure, kind, signature, rule, mismatch, log, set)

// The wrong elements, which may be thousands, are a digit each.
static void to_json(Tree& tree, const FailingCase& specimen) {
  std::string wrong;
  for (const bool each : specimen.failure.mismatch.value_or(Mismatch()).wrong) wrong += each ? '1' : '0';
  tree = {{"case", specimen.c}, {"failure", specimen.failure}, {"wrong", wrong}};
}

static void from_json(const Tree& tree, FailingCase& specimen) {
  tree.at("case").get_to(specimen.c);
  tree.at("failure").get_to(specimen.failure);
  if (!specimen.failure.mismatch) return;
  for (const char each : tree.at("wrong").get<std::string>()) specimen.failure.mismatch->wrong.push_back(each == '1');
}

static void to_json(Tree& tree, const Cause& cause) { tree = Tree(cause_json(cause)); }
static void from_json(const Tree& tree, Cause& cause) { cause = parse_cause(Json(tree)); }

TRIDIFF_RECORD(KnownIssue, cause, sides, avoid, upstream, limitation, c)
TRIDIFF_RECORD(Blame, culprit, evidence)
TRIDIFF_RECORD(Finding, id, title, kind, backend, known, blame, statements, failure_rate, reduce_seconds, limitation,
               upstream)
TRIDIFF_RECORD(Summary, cases, executions, invalid, trapped, compiled, written, tight, skips, features)
TRIDIFF_RECORD(Platform, triton, fingerprint, target, missing, backends, device, no_device_reason)
TRIDIFF_RECORD(ActiveIssues::Issue, side, cause, finding)
TRIDIFF_RECORD(ActiveIssues, issues, avoid, fixed)
TRIDIFF_RECORD(CampaignConfig, seed, profile, input_sets, known)
TRIDIFF_RECORD(Lead, backend, specimen, known)
TRIDIFF_RECORD(CaseResult, counts, leads, invalid)
TRIDIFF_RECORD(TriageRequest, lead, learned, reduce, is_rest)
TRIDIFF_RECORD(TriageResult, kind, cause, finding, files, rest, footprint)
TRIDIFF_RECORD(ShardProgress, run, next, open, seconds)
TRIDIFF_RECORD(CampaignState, brief, shards, limits, renewed_after, in_order, to_regroup, build)
TRIDIFF_RECORD(FailureState, side, index, is_rest, symptom, speaks, finding, waiting, basis, lesson, wrote, bytes)
TRIDIFF_RECORD(FailureBody, lead, footprint)
TRIDIFF_RECORD(Order, step, issues, index, c, inquiry, finding, brief, version, toolchain, backends, arch, platform)
TRIDIFF_RECORD(Answer, error, is_bad_input, platform, issues, result, ruling, passed)
// NOLINTEND(misc-use-anonymous-namespace, bugprone-macro-parentheses)

template <typename Record>
std::string record_text(const Record& record) {
  return Tree(record).dump(-1, ' ', false, Tree::error_handler_t::replace);
}

template <typename Record>
Record parse_record(std::string_view text) {
  try {
    return Tree::parse(text).template get<Record>();
  } catch (const Tree::exception& error) {
    throw BadInput("results.db is damaged: {}", error.what());
  }
}

template <typename Record>
std::string pack_record(const Record& record) {
  std::string bytes;
  Tree::to_msgpack(Tree(record), bytes);
  return bytes;
}

template <typename Record>
Record unpack_record(std::string_view bytes) {
  try {
    return Tree::from_msgpack(bytes).template get<Record>();
  } catch (const Tree::exception& error) {
    throw CannotTest("a message from the cluster is damaged: {}", error.what());
  }
}

template std::string record_text(const CampaignState&);
template std::string record_text(const FailureState&);
template std::string record_text(const FailureBody&);
template std::string record_text(const std::vector<Cause>&);
template CampaignState parse_record(std::string_view);
template FailureState parse_record(std::string_view);
template FailureBody parse_record(std::string_view);
template std::string pack_record(const Order&);
template std::string pack_record(const Answer&);
template Order unpack_record(std::string_view);
template Answer unpack_record(std::string_view);

std::string setup_text(const Platform& platform, const CampaignConfig& brief, bool guided, const std::string& source) {
  Tree setup{{"seed", brief.seed},
             {"guided", guided},
             {"generator", kGeneratorVersion},
             {"profile", brief.profile},
             {"input_sets", brief.input_sets},
             {"target", {{"name", platform.target}, {"missing", platform.missing}, {"avoid", brief.known.avoid}}},
             {"triton", platform.triton},
             {"fingerprint", platform.fingerprint},
             {"backends", platform.backends},
             {"device", platform.device}};
  if (!source.empty()) setup["source"] = source;
  return record_text(setup);
}

std::string digest_of(const std::vector<KnownIssue>& issues) { return stable_hash(record_text(issues)); }

}  // namespace tridiff
