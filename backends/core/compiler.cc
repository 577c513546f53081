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
    if (!job.may_reuse_code) return compile_anew(job);
    const std::string key = fmt::format("{} {}", compile_key(job), static_cast<int>(job.through));
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find(recent_, key, &decltype(recent_)::value_type::first);
    if (found != recent_.end()) return found->second;
    lock.unlock();
    Compilation compilation = compile_anew(job);
    // The time limit may have been another.
    if (compilation.outcome.ran_out_of_time()) return compilation;
    lock.lock();
    recent_.emplace_front(key, compilation);
    if (recent_.size() > kMostRecent) recent_.pop_back();
    return compilation;
  }

  std::optional<Steps> compile_in_steps(const Job& job, bool each_llvm_pass) override {
    Json request = request_for(job, job.module.empty() ? "kernel in steps" : "module in steps");
    request["each_llvm_pass"] = each_llvm_pass;
    Steps steps;
    const Reply reply = ask(job, std::move(request), {}, [&](const Reply& step) {
      const Json& said = step.header;
      if (step.status == "module") {
        steps.modules.push_back({said.at("name"), said.at("pipeline"), said.at("text"), said.at("generic")});
      } else {
        steps.last = {said.at("stage"), said.value("name", ""), said.value("pipeline", "")};
      }
    });
    for (const Json& each : reply.header.value("llvm", Json::array()))
      steps.llvm.push_back({each.at("name"), each.at("text"), each.at("ptx")});
    steps.compilation = compilation_of(reply);
    return steps;
  }

  Steps::Module read_module(const Job& job) override {
    const Reply reply = ask(job, request_for(job, "read"));
    return {{},
            {},
            reply.status == "read" ? reply.header.at("text").get<std::string>() : reply.log,
            reply.header.value("generic", "")};
  }

  std::string lower(const Job& job, const std::string& module) override {
    Reply reply = ask(job, request_for(job, "lower"), module);
    return reply.status == "lowered" ? std::move(reply.payload) : "";
  }

  std::map<std::size_t, AxisFacts> axis_facts(const Job& job, const std::string& module) override {
    const Reply reply = ask(job, request_for(job, "axis facts"), module);
    std::map<std::size_t, AxisFacts> facts;
    if (reply.status != "analysed") return facts;
    for (const Json& each : reply.header.at("facts"))
      facts[each.at(0)] = {each.at(1).get<Shape>(), each.at(2).get<Shape>(), each.at(3).get<Shape>()};
    return facts;
  }

  std::string assemble(const Job& job, const std::string& ptx) override {
    Reply reply = ask(job, request_for(job, "assemble"), ptx);
    return reply.status == "assembled" ? std::move(reply.payload) : "";
  }

 private:
  static constexpr std::size_t kMostRecent = 256;

  Compilation compile_anew(const Job& job) {
    constexpr std::array<std::string_view, 3> kKinds{"kernel through passes", "kernel through lowering", "kernel"};
    const std::string_view kind = job.module.empty() ? kKinds.at(static_cast<std::size_t>(job.through)) : "module";
    return compilation_of(ask(job, request_for(job, kind)));
  }

  // workers/compile.py lists the kinds.
  static Json request_for(const Job& job, std::string_view kind) {
    Json request = describe_job(job);
    request["kind"] = kind;
    return request;
  }

  Reply ask(const Job& job, Json request, std::string payload = {},
            const std::function<void(const Reply&)>& on_step = {}) {
    const WorkerPool::Lease worker = workers_.lease(job.can_wait);
    if (job.needs_fresh_worker()) worker->replace();
    worker->send(std::move(request), std::move(payload));
    Reply reply = worker->receive(job.limit(kCompileSeconds));
    for (; reply.status == "module" || reply.status == "running"; reply = worker->receive(job.limit(kCompileSeconds)))
      on_step(reply);
    return reply;
  }

  static Compilation compilation_of(Reply reply) {
    if (reply.status == "compiled in part") return {{Outcome::Status::Compiled}};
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
  std::mutex mutex_;
  std::deque<std::pair<std::string, Compilation>> recent_;  // of the jobs that may reuse code, the latest first
};

}  // namespace

std::vector<Outcome> CompilingBackend::run(const Job& job) {
  const Compilation compiled = compiler().compile(job);
  if (compiled.outcome.status != Outcome::Status::Compiled || job.through != Through::Everything)
    return {compiled.outcome};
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
