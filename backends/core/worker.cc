#include "backends/core/worker.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>

#include "support/error.h"
#include "support/process_table.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kStartSeconds = 300;
constexpr double kLastWordsSeconds = 2;
constexpr double kStallSeconds = 60;
// A process closes its channel before it ends, and may then still have a CUDA context to tear down.
constexpr std::chrono::seconds kExitTime(30);
constexpr int kMostAttempts = 4;
// The status of a reply that the machine caused. Its log completes the sentence "The worker ...".
constexpr const char* kDisturbed = "disturbed";

Deadline after(double seconds) {
  return Clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
}

// The script that Python runs, or else the program.
std::string name_of(const Command& command) {
  const bool is_script = command.arguments.size() > 1 && command.arguments[1].ends_with(".py");
  return std::filesystem::path(command.arguments[is_script ? 1 : 0]).filename();
}

Reply disturbance(std::string what) { return {kDisturbed, Json::object(), {}, std::move(what)}; }

// What the C library, Python, LLVM and ptxas print when the machine refuses them something.
struct Shortage {
  std::string_view message;
  std::string_view what;
  bool may_be_our_limit = false;  // on memory, which a runaway compiler reaches on a healthy machine too
};

constexpr std::string_view kNoDisk = "ran out of disk space; make room, or set TMPDIR";
constexpr std::string_view kBadDisk = "could not read or write a file; check the disks of TMPDIR and the toolchain";
constexpr std::string_view kNoProcesses = "could not start a process or a thread; raise 'ulimit -u', or lower --jobs";
constexpr std::string_view kNoMemory =
    "ran out of memory; free some, raise 'ulimit -v' and 'ulimit -d', or lower --jobs";
constexpr std::array kShortages{
    Shortage{"No space left on device", kNoDisk},
    Shortage{"Disk quota exceeded", kNoDisk},
    Shortage{"File too large", kNoDisk},
    Shortage{"Input/output error", kBadDisk},
    Shortage{"Stale file handle", kBadDisk},
    Shortage{"Read-only file system", kBadDisk},
    Shortage{"Too many open files", "ran out of file descriptors; raise 'ulimit -n'"},
    Shortage{"Resource temporarily unavailable", kNoProcesses},
    Shortage{"can't start new thread", kNoProcesses},
    Shortage{"Cannot allocate memory", kNoMemory, true},
    Shortage{"MemoryError", kNoMemory, true},
    Shortage{"std::bad_alloc", kNoMemory, true},
    Shortage{"LLVM ERROR: out of memory", kNoMemory, true},
    Shortage{"Memory allocation failure", kNoMemory, true},
    Shortage{"failed to map segment", kNoMemory, true},
};

// Turns a failure into a disturbance if the machine caused it.
Reply blame_machine(Reply reply, const std::filesystem::path& folder) {
  if (reply.status != "error" && reply.status != "died" && reply.status != "timeout") return reply;
  if (!std::filesystem::exists(folder))
    return disturbance("lost its temporary folder; set TMPDIR to a folder that nothing else cleans");
  const bool had_memory = reply.header.value("had_memory", false);
  for (const Shortage& shortage : kShortages) {
    if (reply.log.find(shortage.message) != std::string::npos && !(shortage.may_be_our_limit && had_memory))
      return disturbance(fmt::format("met '{}': it {}", shortage.message, shortage.what));
  }
  return reply;
}

}  // namespace

void Worker::drop() {
  greeting_.reset();
  process_.reset();
}

// Without the name of the worker's folder, which is gone by the time that anyone reads the log.
std::string Worker::take_log(const std::string& ending) {
  const std::string text = process_->take_output() + "\n" + ending;
  const std::string folder = folder_->path().string() + "/";
  std::string log;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t found = std::min(text.find(folder, start), text.size());
    log.append(text, start, found - start);
    start = found + folder.size();
  }
  return log;
}

bool Worker::is_readable_by(Deadline deadline) {
  constexpr std::chrono::milliseconds kLongestPoll(100);
  pollfd channel{process_->channel(), POLLIN, 0};
  while (Clock::now() < deadline) {
    if (cancelled_ != nullptr && *cancelled_) {
      drop();
      throw Cancelled("cancelled");
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (poll(&channel, 1, static_cast<int>(std::clamp(left, {}, kLongestPoll).count())) > 0) return true;
  }
  return poll(&channel, 1, 0) > 0;
}

// Looks at the worker once a period. A period in which it was blocked counts in full. Of any other period only
// the processor time counts, so neither a busy machine nor a suspended job causes a time-out.
Worker::Wait Worker::wait_for_reply(double seconds) {
  const double period = std::clamp(seconds / 10, 0.01, 0.5);
  std::optional<double> processor_seconds;
  double stalled = 0;
  for (double used = 0; !is_readable_by(after(period));) {
    if (used >= seconds) return Wait::Late;
    if (stalled >= kStallSeconds) return Wait::Stalled;
    const Activity now = activity_of_group(process_->pid());
    const double worked =
        std::clamp(now.processor_seconds - processor_seconds.value_or(now.processor_seconds), 0.0, period);
    const bool blocked = !now.runnable && !now.stopped;
    processor_seconds = now.processor_seconds;
    used += blocked ? period : worked;
    stalled = blocked || worked > 0 ? 0 : stalled + period;
  }
  return Wait::Readable;
}

void Worker::replace() {
  drop();
  folder_.emplace(scratch_);
  command_.environment["TMPDIR"] = folder_->path();
  process_.emplace(command_);
  start_deadline_ = after(kStartSeconds);
}

bool Worker::has_started() {
  if (greeting_) return true;
  if (!process_) replace();
  pollfd channel{process_->channel(), POLLIN, 0};
  return poll(&channel, 1, 0) > 0 || Clock::now() > start_deadline_;
}

void Worker::restart(const Reply& disturbed, int attempts) {
  drop();
  if (attempts >= kMostAttempts) {
    throw CannotTest("the machine did not let a worker finish: {} times in a row, {} {}", attempts, name_of(command_),
                     disturbed.log);
  }
  replace();
}

const Json& Worker::greeting() {
  if (greeting_) return *greeting_;
  if (!process_) replace();
  Reply reply = receive_once(kStartSeconds);
  for (int attempts = 1; reply.status == kDisturbed; ++attempts) {
    restart(reply, attempts);
    reply = receive_once(kStartSeconds);
  }
  if (reply.status == "ready") return greeting_.emplace(std::move(reply.header));
  process_.reset();
  if (reply.header.contains("text")) throw CannotTest("{}", reply.header["text"].get<std::string>());
  const auto lines = split(reply.log, "\n");
  const auto shown = std::min<std::ptrdiff_t>(std::ssize(lines), 3);
  throw CannotTest("{} did not start as a worker: {}", command_.arguments[0],
                   fmt::join(lines.end() - shown, lines.end(), "; "));
}

void Worker::send(Json header, std::string payload) {
  greeting();
  process_->take_output();
  header["id"] = ++request_;
  sent_ = {json_text(header), std::move(payload)};
  passed_on_.clear();
  // If this fails, receive() says how the worker ended.
  send_message(process_->channel(), sent_, after(kStartSeconds));
}

Reply Worker::receive(double seconds) {
  Reply reply = receive_once(seconds);
  for (int attempts = 1; reply.status == kDisturbed; ++attempts) {
    restart(reply, attempts);
    greeting();
    send_message(process_->channel(), sent_, after(kStartSeconds));
    reply = receive_once(seconds);
    // If the new process fails where the old one did not, that failure is passed on.
    for (std::size_t i = 0; i < passed_on_.size() && reply.status == passed_on_[i]; ++i) reply = receive_once(seconds);
  }
  if (reply.status == "busy") {
    drop();
    throw DeviceBusy("{}", reply.header.value("text", ""));
  }
  passed_on_.push_back(reply.status);
  return reply;
}

// Ends a process that gave no reply, and says why it gave none.
Reply Worker::end(Wait wait, double seconds) {
  Reply reply;
  if (wait == Wait::Stalled) {
    reply = disturbance(fmt::format("was stopped, or got no processor time, for {} s", kStallSeconds));
  } else if (wait == Wait::Late) {
    process_->abort();
    receive_message(process_->channel(), after(kLastWordsSeconds));
    reply = {"timeout", Json::object(), {}, take_log(fmt::format("no answer in {} s", seconds))};
  } else {
    // If the channel is still open, the process wrote something that is no message, and has not ended.
    pollfd channel{process_->channel(), POLLRDHUP, 0};
    const std::string ending = process_->stop(poll(&channel, 1, 0) > 0 ? kExitTime : std::chrono::seconds(0));
    reply = {"died", Json::object(), {}, take_log("the process ended with " + ending)};
    if (!process_->killed_by().empty()) {
      reply = disturbance(fmt::format(
          "or a tool that it ran was killed by {}; look for a shortage of memory, a resource limit or a batch system",
          process_->killed_by()));
    }
  }
  drop();
  return blame_machine(std::move(reply), folder_->path());
}

Reply Worker::receive_once(double seconds) {
  Reply reply;
  do {
    const Wait wait = wait_for_reply(seconds);
    std::optional<Message> message;
    if (wait == Wait::Readable) message = receive_message(process_->channel(), after(kStartSeconds));
    reply.header = message ? Json::parse(message->header, nullptr, false) : Json();
    if (!message || !reply.header.is_object()) return end(wait, seconds);
    reply.payload = std::move(message->payload);
  } while (reply.header.value("id", request_) != request_);  // an answer that nobody waited for
  reply.status = reply.header.value("status", "");
  if (reply.header.contains("text")) reply.log = take_log(reply.header.value("text", ""));
  reply = blame_machine(std::move(reply), folder_->path());
  if (reply.header.contains("last") && greeting_) replace();
  return reply;
}

void WorkerPool::add() {
  command_.environment["TRIDIFF_WORKER"] = std::to_string(workers_.size());
  idle_.push_back(&workers_.emplace_back(command_, scratch_, cancelled_));
}

void WorkerPool::spread(std::size_t least) {
  const std::scoped_lock lock(mutex_);
  while (workers_.size() < least) {
    add();
    workers_.back().replace();
  }
}

void WorkerPool::set_most(std::size_t most) {
  const std::scoped_lock lock(mutex_);
  most_ = most;
}

WorkerPool::Lease WorkerPool::lease(bool can_wait) {
  std::unique_lock lock(mutex_);
  constexpr std::chrono::milliseconds kPatience(20);
  Worker* worker = nullptr;
  ++waiting_;
  const auto leave = [](std::size_t* count) { --*count; };
  const std::unique_ptr<std::size_t, decltype(leave)> waits(&waiting_, leave);
  urgent_ += can_wait ? 0 : 1;
  const std::unique_ptr<std::size_t, decltype(leave)> hurries(can_wait ? nullptr : &urgent_, leave);
  for (int round = 0; worker == nullptr; ++round) {
    if (cancelled_ != nullptr && *cancelled_) throw Cancelled("cancelled");
    for (; !aside_.empty() && aside_.front().first < Clock::now(); aside_.pop_front())
      idle_.push_back(aside_.front().second);
    if ((round != 0 || workers_.empty()) && workers_.size() < most_ && idle_.size() < waiting_) add();
    const auto started = std::ranges::find_if(idle_, &Worker::has_started);
    if (started == idle_.end() || (can_wait && urgent_ >= idle_.size())) {
      returned_.wait_for(lock, kPatience);
    } else {
      worker = *started;
      idle_.erase(started);
    }
  }
  return {worker, [this](Worker* done) {
            const std::scoped_lock returning(mutex_);
            idle_.push_back(done);
            returned_.notify_all();
          }};
}

bool WorkerPool::set_aside(Lease& worker) {
  constexpr double kAsideSeconds = 30;
  const std::scoped_lock lock(mutex_);
  if (aside_.size() + 1 == std::max(workers_.size(), most_)) return false;
  aside_.emplace_back(after(kAsideSeconds), worker.release());
  return true;
}

void WorkerPool::run(const std::function<void(Worker&)>& work, double patience) {
  if (!has_served_) patience = std::min(patience, 10.0);
  std::optional<Deadline> give_up;
  while (true) {
    Lease worker = lease();
    try {
      work(*worker);
      has_served_ = true;
      return;
    } catch (const DeviceBusy& busy) {
      if (set_aside(worker)) continue;
      if (!give_up) give_up = after(patience);
      if (Clock::now() > *give_up) {
        throw CannotTest("{}, and stayed so for {} s; wait for the process that uses it, or choose another device",
                         busy.what(), patience);
      }
    }
    // The worker is kept meanwhile, so that other threads do not try the device again at once.
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace tridiff
