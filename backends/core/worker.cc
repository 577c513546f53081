#include "backends/core/worker.h"

#include <poll.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr double kStartSeconds = 300;
constexpr double kLastWordsSeconds = 2;
constexpr int kMostRevivals = 3;

Deadline after(double seconds) {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
}

// As by an administrator, a batch system or a shortage of memory. A crash has other signals.
bool was_killed(const Reply& reply) {
  return reply.status == "died" && (reply.log.ends_with("signal SIGKILL") || reply.log.ends_with("signal SIGTERM"));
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

void Worker::wait_for_reply(Deadline deadline) {
  constexpr int kPollMilliseconds = 100;
  pollfd channel{process_->channel(), POLLIN, 0};
  while (cancelled_ != nullptr && std::chrono::steady_clock::now() < deadline) {
    if (*cancelled_) {
      drop();
      throw Cancelled("cancelled");
    }
    if (poll(&channel, 1, kPollMilliseconds) > 0) return;
  }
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
  return poll(&channel, 1, 0) > 0 || std::chrono::steady_clock::now() > start_deadline_;
}

const Json& Worker::greeting() {
  if (greeting_) return *greeting_;
  if (!process_) replace();
  Reply reply = receive_once(kStartSeconds);
  for (int n = 0; n < kMostRevivals && was_killed(reply); ++n) {
    replace();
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
  replies_ = 0;
  // If this fails, receive() says how the worker ended.
  send_message(process_->channel(), sent_, after(kStartSeconds));
}

Reply Worker::receive(double seconds) {
  Reply reply = receive_once(seconds);
  for (int n = 0; n < kMostRevivals && was_killed(reply); ++n) {
    replace();
    greeting();
    send_message(process_->channel(), sent_, after(kStartSeconds));
    reply = receive_once(seconds);
    // A reply with a text is the last, if this process does not get as far as the other.
    for (int seen = 0; seen < replies_ && reply.log.empty(); ++seen) reply = receive_once(seconds);
  }
  ++replies_;
  return reply;
}

Reply Worker::receive_once(double seconds) {
  const Deadline deadline = after(seconds);
  Reply reply;
  do {
    wait_for_reply(deadline);
    std::optional<Message> message = receive_message(process_->channel(), deadline);
    reply.header = message ? Json::parse(message->header, nullptr, false) : Json();
    if (!message || !reply.header.is_object()) {
      const bool late = std::chrono::steady_clock::now() >= deadline;
      if (late) {
        process_->abort();
        receive_message(process_->channel(), after(kLastWordsSeconds));
      }
      const std::string ending =
          late ? fmt::format("no answer in {} s", seconds) : "the process ended with " + process_->stop();
      reply = {late ? "timeout" : "died", Json::object(), {}, take_log(ending)};
      drop();
      return reply;
    }
    reply.payload = std::move(message->payload);
  } while (reply.header.value("id", request_) != request_);  // an answer that nobody waited for
  reply.status = reply.header.value("status", "");
  if (reply.header.contains("text")) reply.log = take_log(reply.header.value("text", ""));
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

WorkerPool::Lease WorkerPool::lease() {
  std::unique_lock lock(mutex_);
  constexpr std::chrono::milliseconds kPatience(20);
  Worker* worker = nullptr;
  ++waiting_;
  const auto leave = [](std::size_t* count) { --*count; };
  const std::unique_ptr<std::size_t, decltype(leave)> waits(&waiting_, leave);
  for (int round = 0; worker == nullptr; ++round) {
    if (cancelled_ != nullptr && *cancelled_) throw Cancelled("cancelled");
    if ((round != 0 || workers_.empty()) && workers_.size() < most_ && idle_.size() < waiting_) add();
    const auto started = std::ranges::find_if(idle_, &Worker::has_started);
    if (started == idle_.end()) {
      returned_.wait_for(lock, kPatience);
    } else {
      worker = *started;
      idle_.erase(started);
    }
  }
  return {worker, [this](Worker* done) {
            const std::scoped_lock returning(mutex_);
            idle_.push_back(done);
            returned_.notify_one();
          }};
}

}  // namespace tridiff
