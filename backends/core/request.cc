#include "backends/core/request.h"

#include <utility>

#include "backends/core/arguments.h"
#include "backends/core/image.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// As workers/channel.py and the CUDA runner name them.
Skip parse_skip(const Json& reply) {
  using enum Skip::Reason;
  const std::map<std::string, Skip::Reason> reasons{
      {"resources", Resources}, {"missing_op", MissingOp}, {"time", Time}, {"free_memory", FreeMemory}};
  return {reasons.at(reply.at("reason")), reply.value("subject", "")};
}

Outcome failure(Reply reply, Status broken, Status late) {
  if (reply.status == "unusable") throw CannotTest("{}", reply.header.value("text", ""));
  if (reply.status == "skipped") return Outcome::skipped(parse_skip(reply.header));
  return {reply.status == "timeout" ? late : broken, std::move(reply.log)};
}

// Not every release of Triton knows the later options, so they are passed only where a case needs them.
Json launch_options(const Options& options) {
  Json json{{"num_warps", options.num_warps},
            {"num_stages", options.num_stages},
            {"enable_fp_fusion", options.fp_fusion},
            {"debug", options.debug},
            {"sanitize_overflow", options.sanitize_overflow}};
  if (!options.flush_to_zero) json["enable_reflect_ftz"] = false;
  if (options.num_ctas != 1) json["num_ctas"] = options.num_ctas;
  if (options.maxnreg != 0) json["maxnreg"] = options.maxnreg;
  if (!options.tuning.empty()) {
    const std::vector<std::string_view> parts = split(options.tuning, "='");
    json[std::string(parts[0])] = options.tuning.ends_with('\'') ? Json(parts[1]) : Json(parts[1] == "True");
  }
  return json;
}

}  // namespace

Json describe_job(const Job& job, std::size_t first) {
  const Case& c = job.c;
  const ImageLayout layout(c);
  Json scalars = Json::array();
  for (std::size_t i = first; i < job.sets.size(); ++i) scalars.push_back(describe_scalars(c, job.sets[i]));
  Json request{
      {"source", kernel_source(c)},
      {"params", describe_params(c)},
      {"grid", c.grid},
      {"options", launch_options(c.options)},
      {"scalars", scalars},
      {"image_size", layout.size()},
      {"gap", layout.gap()},
      {"environment", job.switches.environment},
      {"skipped_passes", job.switches.skipped_passes},
      {"keep_ir", job.keep_ir.string()},
  };
  if (!job.module.empty()) request["module"] = job.module;
  return request;
}

std::string images_of(const Job& job, std::size_t first) {
  const ImageLayout layout(job.c);
  std::string images;
  images.reserve(layout.size() * (job.sets.size() - first));
  for (std::size_t i = first; i < job.sets.size(); ++i) images += layout.image(job.sets[i]);
  return images;
}

std::string code_digest(const Json& reply) {
  return stable_hash(json_text(reply.at("kernel")) + reply.at("digest").get<std::string>());
}

Outcome compile_failure(Reply reply) { return failure(std::move(reply), Status::CompileCrash, Status::CompileHang); }

std::vector<Outcome> run_sets(Worker& worker, const Job& job, double seconds,
                              const std::function<std::optional<Outcome>(std::size_t first)>& start) {
  if (job.needs_fresh_worker()) worker.replace();
  const std::size_t image_size = ImageLayout(job.c).size();
  std::vector<Outcome> outcomes;
  // CUDA's driver may report a failed assertion without its text, which is judged. Such a set runs once more to get the
  // text, and has trapped whatever it does then.
  std::optional<Outcome> silent_trap;
  bool must_start = true;
  while (outcomes.size() < job.sets.size()) {
    if (std::optional<Outcome> refused = must_start ? start(outcomes.size()) : std::nullopt) {
      outcomes.push_back(std::move(silent_trap ? *silent_trap : *refused));
      break;
    }
    Reply reply = worker.receive(job.limit(seconds));
    must_start = reply.status == "trapped";
    const std::optional<Outcome> earlier = std::exchange(silent_trap, std::nullopt);
    if (reply.status == "ran" && reply.payload.size() == image_size) {
      outcomes.push_back({Status::Ran, std::move(reply.log), std::move(reply.payload)});
      if (earlier) outcomes.back() = *earlier;
    } else if (must_start && !earlier && reply.log.find(kAssertionStart) == std::string::npos) {
      silent_trap = {Status::Trapped, std::move(reply.log)};
    } else if (must_start) {
      outcomes.push_back({Status::Trapped, std::move(reply.log)});
    } else {
      outcomes.push_back(failure(std::move(reply), Status::Fault, Status::Hang));
      break;
    }
  }
  return outcomes;
}

}  // namespace tridiff
