#include "backends/worker.h"

#include <poll.h>

#include <algorithm>

#include "kernel/error.h"
#include "kernel/text.h"

namespace tridiff {
namespace {

constexpr double kStartSeconds = 300;
constexpr double kLastWordsSeconds = 2;

Deadline after(double seconds) {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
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
  Reply reply = receive(kStartSeconds);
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
  // If this fails, receive() says how the worker ended.
  send_message(process_->channel(), {json_text(header), std::move(payload)}, after(kStartSeconds));
}

Reply Worker::receive(double seconds) {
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

WorkerPool::Lease WorkerPool::lease() {
  std::unique_lock lock(mutex_);
  constexpr std::chrono::milliseconds kPatience(20);
  Worker* worker = nullptr;
  for (int round = 0; worker == nullptr; ++round) {
    if (cancelled_ != nullptr && *cancelled_) throw Cancelled("cancelled");
    if ((round == 1 || workers_.empty()) && workers_.size() < most_)
      idle_.push_back(&workers_.emplace_back(command_, scratch_, cancelled_));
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
