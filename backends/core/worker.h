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
#include <vector>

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

// Another process has the device, or most of its memory. A worker says so with the status "busy".
struct DeviceBusy : CannotTest {
  using CannotTest::CannotTest;
};

// A worker greets with status "ready", then answers each request with one reply or several. After
// a reply marked "last" it has exited.
//
// What the machine does to a worker says nothing about the request, and is never passed on as a reply. If the worker
// is killed from outside, or runs out of the machine's memory, disk, descriptors or processes, a new process gets the
// request, and the caller gets only the replies that are still due. If that keeps happening, CannotTest names the
// cause.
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
  // "timeout" means that the worker has computed or been blocked for that long. The time in which it waits for a
  // processor, or is stopped, does not count. Throws DeviceBusy, or another CannotTest.
  Reply receive(double seconds);
  // The next request goes to a new process, which starts now.
  void replace();

 private:
  enum class Wait : std::uint8_t { Readable, Late, Stalled };

  Reply receive_once(double seconds);
  Wait wait_for_reply(double seconds);
  bool is_readable_by(Deadline deadline);
  Reply end(Wait wait, double seconds);
  void restart(const Reply& disturbed, int attempts);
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
  std::vector<std::string> passed_on_;  // the statuses of the replies to `sent_` so far
};

// Lends workers to threads, making them as they are needed. Each finds its number in TRIDIFF_WORKER.
class WorkerPool {
 public:
  using Lease = std::unique_ptr<Worker, std::function<void(Worker*)>>;

  WorkerPool(Command command, std::filesystem::path scratch, std::size_t most,
             const std::atomic<bool>* cancelled = nullptr)
      : command_(std::move(command)), scratch_(std::move(scratch)), most_(most), cancelled_(cancelled) {}

  // Waits until a worker is free and has started, so that nobody waits for a slow start while another
  // worker could serve. A call that has to wait adds a worker, up to the most, unless one is starting for it.
  // One that `can_wait` lets the others go first.
  Lease lease(bool can_wait = false);
  // Calls `work` with a leased worker. If that throws DeviceBusy, the worker is set aside for a while and another
  // gets the work. The last worker is tried again and again, and CannotTest is thrown after `patience` seconds.
  // Until some work has succeeded, the patience is at most ten seconds.
  void run(const std::function<void(Worker&)>& work, double patience = 120);
  // Starts workers until there are that many, even beyond the most. They are lent in turn.
  void spread(std::size_t least);
  void set_most(std::size_t most);

 private:
  void add();
  bool set_aside(Lease& worker);

  Command command_;
  std::filesystem::path scratch_;
  std::size_t most_;
  const std::atomic<bool>* cancelled_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<Worker> workers_;
  std::deque<Worker*> idle_;
  std::deque<std::pair<Deadline, Worker*>> aside_;  // and until when
  std::size_t waiting_ = 0;                         // calls of lease()
  std::size_t urgent_ = 0;                          // those of them that cannot wait
  std::atomic<bool> has_served_ = false;
};

}  // namespace tridiff
