// backends/workers/capturing/tridiff_link.py is the other end.
#include "harness/check/session.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "reports/store/campaign.h"
#include "support/json.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

using Kind = LaunchVerdict::Kind;

// The script has ended, or was interrupted, in the middle of a launch.
struct HungUp {};
// Triton's launcher has raised an error and started nothing. The script reports that as it does any other error.
struct Refused {};

constexpr std::size_t kMostWrittenAtOnce = 16 << 20;

}  // namespace

class CheckServer::Session final : public Script {
 public:
  Session(CheckServer& server, int socket) : server_(server), socket_(socket) {}

  void serve() {
    while (const std::optional<Message> message = receive_message(socket_)) {
      const Json request = Json::parse(message->header, nullptr, false);
      if (!request.is_object()) break;
      const std::string status = text_at(request, "status");
      const LaunchRecord about{.kernel = text_at(request, "name"),
                               .caller = text_at(request, "caller"),
                               .test = text_at(request, "test"),
                               .key = text_at(request, "key")};
      if (status == "compiling") {
        compiling_ = about;
        compiling_->key = random_name();
        compiling_->verdict = {.kind = Kind::NotJudged,
                               .reason = "The script ended while the kernel was being compiled.",
                               .failing_module = message->payload};
      } else if (status == "compiled") {
        compiling_.reset();
      } else if (status == "repeat") {
        for (int n = request.value("count", 1); n > 0; --n) server_.record(about, nullptr);
      } else if (status == "kernel") {
        kernels_[text_at(request, "id")].description = *message;
      } else if (!answer(request, *message, about)) {
        break;
      }
    }
    if (compiling_) server_.record(*compiling_, &compiling_->verdict);
  }

  bool read(Bits address, std::span<char> bytes) override {
    const Message reply = ask({json_text({{"status", "read"}, {"address", address}, {"size", bytes.size()}})});
    return reply.payload.copy(bytes.data(), bytes.size()) == bytes.size();
  }

  void write(Bits address, std::span<char> bytes) override {
    if (address != write_address_ + to_write_.size() || to_write_.size() > kMostWrittenAtOnce) flush();
    if (to_write_.empty()) write_address_ = address;
    to_write_.append(bytes.data(), bytes.size());
  }

  std::string launch() override {
    Message reply = ask({json_text({{"status", "launch"}, {"keeps_inputs", after_launch_ != nullptr}})});
    if (Json::parse(reply.header).at("is_refused")) throw Refused();
    has_launched_ = reply.payload.empty();
    return std::move(reply.payload);
  }

  Message ask(const Message& request) override {
    const std::scoped_lock lock(mutex_);
    std::optional<Message> reply = send_message(socket_, request) ? receive_message(socket_) : std::nullopt;
    if (!reply) throw HungUp();
    return std::move(*reply);
  }

 private:
  // It is decoded only once it is launched.
  struct Kernel {
    Message description;
    std::optional<ScriptKernel> decoded;
  };

  void flush() {
    if (!to_write_.empty())
      send_message(socket_,
                   {json_text({{"status", "write"}, {"address", write_address_}}), std::exchange(to_write_, {})});
  }

  // Returns whether the script is still there.
  bool answer(const Json& request, const Message& message, const LaunchRecord& about) {
    const Stopwatch clock;
    std::optional<LaunchVerdict> verdict;
    bool is_there = true;
    try {
      verdict = decide(request, message, about);
    } catch (const HungUp&) {
      verdict = {Kind::NotJudged, "The script ended during this launch."};
      is_there = false;
    } catch (const Refused&) {
      return send_message(socket_, {json_text({{"status", "done"}, {"seconds", clock.seconds()}})});
    } catch (const InvalidLaunch& error) {
      verdict = {Kind::Kernel, error.what(), 1};
    } catch (const std::exception& error) {
      verdict = {Kind::NotJudged, fmt::format("tridiff could not judge it: {}.", error.what())};
    }
    flush();
    server_.record(about, verdict ? &*verdict : nullptr);
    Json reply{{"status", "done"}, {"seconds", clock.seconds()}};
    if (verdict)
      reply.update({{"verdict", verdict->name()},
                    {"reason", verdict->reason},
                    {"fails", verdict->fails()},
                    {"judged_share", verdict->judged_share}});
    return is_there && send_message(socket_, {json_text(reply)});
  }

  // Nothing for a launch that is only made.
  std::optional<LaunchVerdict> decide(const Json& request, const Message& message, const LaunchRecord& about) {
    const std::string status = text_at(request, "status");
    if (status == "crashed") {
      LaunchVerdict crash{Kind::Compiler, "The compiler fails on it: " + text_at(request, "reason"), 1};
      if (compiling_) crash.failing_module = std::move(compiling_->verdict.failing_module);
      compiling_.reset();
      return crash;
    }
    if (status != "launch")
      return LaunchVerdict{.reason = text_at(request, "reason"), .has_raised = status == "raised"};
    Kernel& kernel = kernels_.at(text_at(request, "kernel"));
    if (!kernel.decoded) kernel.decoded.emplace(kernel.description);
    const ScriptLaunch launch(kernel.decoded.value(), message);
    if (!request.at("is_judged") && simulate_launch(launch, *this, server_.jobs_).empty()) return {};
    const std::string runner = request.at("runner");
    const std::string tuning = text_at(request, "tuning");
    if (!tuning.empty() && tuning != std::exchange(tuning_, tuning)) trials_ = {};
    using Runner = JudgeSettings::Runner;
    const bool is_timed = request.at("is_timed");
    LaunchWatcher* const watcher = server_.watcher_;
    after_launch_ = watcher != nullptr ? watcher->watch({about, kernel.description, message, launch, *this}) : nullptr;
    has_launched_ = false;
    const bool is_one_of_many = is_timed || !about.test.empty();
    LaunchVerdict verdict = judge_launch(launch, *this,
                                         {.runner = runner == "device"        ? Runner::Device
                                                    : runner == "interpreter" ? Runner::Interpreter
                                                                              : Runner::Simulator,
                                          .jobs = server_.jobs_,
                                          .seconds = server_.seconds_ / (is_one_of_many ? 4 : 1),
                                          .needs_output = !is_timed,
                                          .is_trial = is_timed,
                                          .tuning = tuning.empty() ? nullptr : &trials_});
    verdict.can_be_replayed &= has_launched_ && runner == "device";
    if (after_launch_ && verdict.can_be_replayed) after_launch_();
    return verdict;
  }

  CheckServer& server_;
  int socket_;
  std::mutex mutex_;  // for the socket, during a launch
  std::map<std::string, Kernel> kernels_;
  std::function<void()> after_launch_;  // the watcher's, for the launch at hand
  bool has_launched_ = false;
  std::optional<LaunchRecord> compiling_;
  std::string tuning_;
  Trials trials_;
  Bits write_address_ = 0;
  std::string to_write_;
};

CheckServer::CheckServer(std::size_t jobs, double seconds, LaunchWatcher* watcher)
    : jobs_(jobs),
      seconds_(seconds),
      watcher_(watcher),
      name_("tridiff-" + random_name()),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name_.copy(address.sun_path + 1, name_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0)
    throw CannotTest("cannot open a socket for the script: {}", std::generic_category().message(errno));
  acceptor_ = std::thread([this] {
    for (;;) {
      int accepted = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC);
      if (accepted < 0 && (errno == EINTR || errno == ECONNABORTED)) continue;
      if (accepted < 0) {
        shutdown(listener_.get(), SHUT_RDWR);
        return;
      }
      FileDescriptor socket(accepted);
      accepted = socket.get();
      ucred peer{};
      socklen_t length = sizeof peer;
      if (getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 || peer.uid != geteuid()) continue;
      sessions_.emplace_back(std::move(socket), [this, accepted] {
        Session(*this, accepted).serve();
        shutdown(accepted, SHUT_RDWR);
      });
    }
  });
}

// What a process has sent is still read.
void CheckServer::stop() {
  shutdown(listener_.get(), SHUT_RD);
  if (acceptor_.joinable()) acceptor_.join();
  for (auto& [socket, thread] : sessions_) shutdown(socket.get(), SHUT_RDWR);
  for (auto& [socket, thread] : sessions_) thread.join();
  sessions_.clear();
}

std::vector<LaunchRecord> CheckServer::finish() {
  stop();
  return std::move(records_);
}

void CheckServer::record(const LaunchRecord& about, const LaunchVerdict* verdict) {
  const std::scoped_lock lock(mutex_);
  const auto [number, is_new] = numbers_.try_emplace(about.key, records_.size());
  LaunchRecord& record = is_new ? records_.emplace_back(about) : records_[number->second];
  ++record.count;
  if (verdict == nullptr) return;
  if (record.judged++ == 0 || verdict->is_worse_than(record.verdict)) record.verdict = *verdict;
  // Each may be large, and one is enough to reduce.
  const auto is_alike = [&](const LaunchRecord& other) {
    return &other != &record && other.kernel == record.kernel && other.verdict.failing_case;
  };
  if (record.verdict.failing_case && std::ranges::any_of(records_, is_alike)) record.verdict.failing_case.reset();
}

}  // namespace tridiff
