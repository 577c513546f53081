#include "backends/core/compiler.h"

#include <cstdlib>

#include "backends/core/request.h"
#include "support/text.h"

namespace tridiff {
namespace {

class TritonCompiler final : public Compiler {
 public:
  TritonCompiler(const BackendSettings& settings, int capability)
      : capability_(capability),
        workers_(command(settings.toolchain, capability), settings.scratch, settings.jobs, settings.cancelled) {}

  std::string remark() const override { return fmt::format("compiles for sm_{}, and runs nothing", capability_); }

  std::vector<std::string> passes() override { return workers_.lease()->greeting().at("passes"); }

  Compilation compile(const Job& job) override {
    const WorkerPool::Lease worker = workers_.lease();
    if (job.needs_fresh_worker()) worker->replace();
    worker->send(describe_job(job));
    Reply reply = worker->receive(job.limit(kCompileSeconds));
    if (reply.status != "compiled") return {compile_failure(std::move(reply))};
    const Json& facts = reply.header;
    const std::string launch = json_text(facts.at("kernel"));
    const std::size_t cubin_size = facts.at("cubin_size");
    const Code code{code_digest(facts), facts.at("seconds"), facts.at("kernel").at("shared"), facts.at("spilled"),
                    facts.at("registers")};
    return {{.status = Outcome::Status::Compiled, .features = facts.at("features"), .code = code},
            launch,
            reply.payload.substr(0, cubin_size),
            reply.payload.substr(cubin_size)};
  }

 private:
  static Command command(const Toolchain& toolchain, int capability) {
    Command command = toolchain.worker("compile.py");
    command.arguments.push_back(std::to_string(capability));
    // Huge pages halve the page faults, most of which are ptxas's. The rest keeps freed memory for the next kernel.
    constexpr const char* kTunables =
        "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4194304:glibc.malloc.tcache_count=60000:"
        "glibc.malloc.trim_threshold=67108864:glibc.malloc.mmap_threshold=33554432";
    if (std::getenv("GLIBC_TUNABLES") == nullptr)  // NOLINT(concurrency-mt-unsafe): nothing here sets it
      command.environment.emplace("GLIBC_TUNABLES", kTunables);
    return command;
  }

  int capability_;
  WorkerPool workers_;
};

}  // namespace

std::vector<Outcome> CompilingBackend::run(const Job& job) {
  const Compilation compiled = compiler().compile(job);
  if (compiled.outcome.status != Outcome::Status::Compiled) return {compiled.outcome};
  std::vector<Outcome> outcomes = launch(job, compiled);
  if (outcomes.empty()) return outcomes;
  outcomes.front().features = compiled.outcome.features;
  outcomes.front().code = compiled.outcome.code;
  return outcomes;
}

std::unique_ptr<Compiler> make_compiler(const BackendSettings& settings, int capability) {
  return settings.precompiled ? settings.precompiled(capability)
                              : std::make_unique<TritonCompiler>(settings, capability);
}

std::string compile_key(const Job& job) {
  Json request = describe_job({job.c, {}, job.switches});
  for (const char* const key : {"grid", "image_size", "gap"}) request.erase(key);
  for (std::size_t i = 0; i < job.c.params().size(); ++i) {
    Json& param = request["params"][i];
    const DType dtype = job.c.program.type(job.c.params()[i]).dtype;
    if (param.contains("at")) {
      param["at"] = param["at"].get<std::int64_t>() & 15;
    } else if (!is_float(dtype)) {
      const IntegerClass kind = class_of(to_int(dtype, job.c.inputs.front().scalars[i]));
      param["class"] = {kind.is_one, kind.multiple_of_16, name_of(kind.passed_as)};
    }
  }
  return stable_hash(json_text(request));
}

}  // namespace tridiff
