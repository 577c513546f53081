// A campaign's steps on the workers of a Dask cluster. backends/workers/cluster.py carries them there and back.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "harness/triage/executor.h"

namespace tridiff {

// Each worker tests with `settings`, but with as many jobs as it has threads. Waits for the first, unless
// `interrupted`. Throws BadInput or CannotTest.
std::unique_ptr<Executor> connect_cluster(const std::string& scheduler, const TestbedSettings& settings,
                                          const std::function<bool()>& interrupted);

// The other end: answers the requests on a socket until it closes, or none has come for a minute.
void serve_requests(int socket, const TestbedSettings& machine);

}  // namespace tridiff
