#include "backends/core/front_end.h"

#include "backends/core/request.h"
#include "kernel/ttir/import.h"
#include "support/text.h"

namespace tridiff {

FrontEnd::FrontEnd(const Toolchain& toolchain, const Arch& arch, std::size_t jobs) {
  Command command = toolchain.worker("ttir.py");
  command.arguments.push_back(arch.is_ascend() ? arch.chip : std::to_string(arch.capability));
  workers_ = std::make_unique<WorkerPool>(command, scratch_.path(), jobs);
}

FrontEnd::~FrontEnd() = default;

Case FrontEnd::import(const Case& c) {
  Json request = describe_job({c, {0}});
  // Without `debug` the checks are computed, and never looked at.
  if (!c.options.debug) request["options"]["sanitize_overflow"] = false;
  Reply reply;
  {
    const WorkerPool::Lease worker = workers_->lease();
    worker->send(std::move(request));
    reply = worker->receive(10 * kCompileSeconds);
  }
  if (reply.status != "made") {
    const std::string text = reply.header.value("reason", compile_failure(reply).log);
    const std::vector<std::string_view> lines = split(text, "\n");
    throw NotImportable("Triton's front end fails on it: {:.300}", lines.empty() ? "" : lines.back());
  }
  try {
    return import_ttir(reply.payload, c, reply.header.at("passed"));
  } catch (const NotImportable&) {
    throw;
  } catch (const BadInput& error) {
    throw NotImportable("{}", error.what());
  }
}

}  // namespace tridiff
