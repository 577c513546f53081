// What every backend says to its workers, and how it reads their answers.
#pragma once

#include <vector>

#include "backends/core/backend.h"
#include "backends/core/worker.h"

namespace tridiff {

inline constexpr double kCompileSeconds = 10;
inline constexpr double kLaunchSeconds = 10;

// The kernel, its parameters and options, and the scalars of the job's input sets from `first` on.
Json describe_job(const Job& job, std::size_t first = 0);

// The memory images of the same input sets, one after the other.
std::string images_of(const Job& job, std::size_t first = 0);

// Of a reply "compiled": the same for the same machine code, launched in the same way.
std::string code_digest(const Json& reply);

// What a reply other than "compiled" means while a kernel compiles. Throws CannotTest if the
// worker says that the machine is at fault.
Outcome compile_failure(Reply reply);

// Runs the job's input sets. A trap ends the worker's request, so `start` is called for the first
// set and again after each trap, also to repeat a set whose trap had no text; it sends the request, or returns why it
// cannot.
std::vector<Outcome> run_sets(Worker& worker, const Job& job, double seconds,
                              const std::function<std::optional<Outcome>(std::size_t first)>& start);

}  // namespace tridiff
