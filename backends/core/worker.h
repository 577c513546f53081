// Long-lived worker processes, replaced when they die or stop answering. Include it from .cc files.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "support/channel.h"
#include "support/json.h"
#include "support/process.h"

namespace tridiff {

struct Reply {
  // The worker's own word, or "died", or "timeout".
  std::string status;
  Json header = Json::object();
  std::string payload = {};
  // For a reply that reports a failure: all that the worker printed, and then its own text.
  std::string log = {};
};

// A worker greets with status "ready", then answers each request with one reply or several. After
// a reply marked "last" it has exited. If someone else kills it, which says nothing about the request,
// a new process gets that request, and only the replies that are still due are passed on.
class Worker {
 public:
  // The process finds a folder of its own, below `scratch`, in TMPDIR.
  // While `cancelled` is set, waiting for it ends it and throws Cancelled.
  Worker(Command command, std::filesystem::path scratch, const std::atomic<bool>* cancelled = nullptr)
      : command_(std::move(command)), scratch_(std::move(scratch)), cancelled_(cancelled) {}

  // Starts the process if need be. Throws CannotTest, with the worker's reason, if it is not ready.
  const Json& greeting();
  // Whether greeting() would return or throw at once. Starts the process if there is none.
  bool has_started();
  void send(Json header, std::string payload = {});
  Reply receive(double seconds);
  // The next request goes to a new process, which starts now.
  void replace();

 private:
  Reply receive_once(double seconds);
  void wait_for_reply(Deadline deadline);
  void drop();
  std::string take_log(const std::string& ending);

  Command command_;
  std::filesystem::path scratch_;
  const std::atomic<bool>* cancelled_;
  std::optional<ScratchDir> folder_;
  std::optional<Process> process_;
  std::optional<Json> greeting_;
  Deadline start_deadline_;
  std::int64_t request_ = 0;
  Message sent_;
  int replies_ = 0;  // to it
};

// Lends workers to threads, making them as they are needed. Each finds its number in TRIDIFF_WORKER.
class WorkerPool {
 public:
  using Lease = std::unique_ptr<Worker, std::function<void(Worker*)>>;

  WorkerPool(Command command, std::filesystem::path scratch, std::size_t most,
             const std::atomic<bool>* cancelled = nullptr)
      : command_(std::move(command)), scratch_(std::move(scratch)), most_(most), cancelled_(cancelled) {}

  // Waits until one is free and has started, so that nobody waits for a slow start while another
  // worker could serve. A call that has to wait adds a worker, up to the most, unless one is starting for it.
  Lease lease();
  // Starts workers until there are that many, even beyond the most. They are lent in turn.
  void spread(std::size_t least);
  void set_most(std::size_t most);

 private:
  void add();

  Command command_;
  std::filesystem::path scratch_;
  std::size_t most_;
  const std::atomic<bool>* cancelled_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<Worker> workers_;
  std::deque<Worker*> idle_;
  std::size_t waiting_ = 0;  // calls of lease()
};

}  // namespace tridiff
