// Serves the processes of a script, and keeps the verdicts on their launches.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "harness/check/judge_launch.h"
#include "support/process.h"

namespace tridiff {

// Launches of one compiled kernel with the same grid, integers and shapes.
struct LaunchRecord {
  std::string kernel;
  std::string caller;          // "train.py:80"
  std::string test;            // pytest's name for the test that was running, if one was
  LaunchVerdict verdict = {};  // the worst
  std::int64_t count = 0;
  std::int64_t judged = 0;  // of those
  std::string key = {};
};

// Is shown each launch that is judged. Any number of threads call it at once.
class LaunchWatcher {
 public:
  struct Seen {
    const LaunchRecord& about;
    const Message& kernel;  // as ScriptKernel reads it
    const Message& request;
    const ScriptLaunch& launch;
    Script& script;
  };

  virtual ~LaunchWatcher() = default;
  // Before the launch is judged. If it returns a function, the script keeps a copy of the launch's inputs on the GPU,
  // and the function is called once the GPU has made the launch, if that can be replayed.
  virtual std::function<void()> watch(const Seen& seen) = 0;
};

class CheckServer {
 public:
  // `seconds` is about how long the model may take for a launch. Throws CannotTest.
  CheckServer(std::size_t jobs, double seconds, LaunchWatcher* watcher = nullptr);
  CheckServer(const CheckServer&) = delete;
  CheckServer& operator=(const CheckServer&) = delete;
  ~CheckServer() { stop(); }

  // Of a Unix socket in the abstract namespace, which answers only this user.
  const std::string& name() const { return name_; }
  // Hangs up on every process, and returns the records in the order of their first launches.
  std::vector<LaunchRecord> finish();

 private:
  class Session;

  void stop();
  // Counts a launch. The verdict is null for a repeat that was not judged.
  void record(const LaunchRecord& about, const LaunchVerdict* verdict);

  std::size_t jobs_;
  double seconds_;
  LaunchWatcher* watcher_;
  std::string name_;
  FileDescriptor listener_;
  std::thread acceptor_;
  std::list<std::pair<FileDescriptor, std::thread>> sessions_;
  std::mutex mutex_;
  std::vector<LaunchRecord> records_;
  std::map<std::string, std::size_t> numbers_;  // of the records, by key
};

}  // namespace tridiff
