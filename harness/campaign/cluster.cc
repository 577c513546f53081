#include "harness/campaign/cluster.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "harness/campaign/messages.h"
#include "support/channel.h"
#include "support/json.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;
using Step = Request::Step;

constexpr std::size_t kMostThreads = 1024;
constexpr double kIdleSeconds = 60;

Command bridge_command(const std::string& scheduler, const TestbedSettings& settings) {
  const Installation& installation = settings.installation;
  const bool needs_device =
      std::ranges::any_of(settings.backends, [](const std::string& name) { return backend_info(name).needs_device(); });
  return {{installation.default_python(), installation.worker("cluster.py"), scheduler,
           needs_device                ? "required"
           : settings.backends.empty() ? "preferred"
                                       : "unused",
           installation.prefix / "bin" / "tridiff"}};
}

class Cluster final : public Executor {
 public:
  Cluster(const std::string& scheduler, TestbedSettings settings)
      : settings_(std::move(settings)), bridge_(bridge_command(scheduler, settings_)), listener_([&] { listen(); }) {
    // The workers have other working folders.
    if (settings_.toolchain.find('/') != std::string::npos && std::filesystem::exists(settings_.toolchain))
      settings_.toolchain = std::filesystem::absolute(settings_.toolchain);
  }
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  // The bridge stops our processes on the workers before it ends.
  ~Cluster() override {
    shutdown(bridge_.channel(), SHUT_WR);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 15s, [&] { return has_ended_; });
    lock.unlock();
    shutdown(bridge_.channel(), SHUT_RD);
    listener_.join();
  }

  void describe(const std::function<bool()>& interrupted) {
    std::future<Response> response = std::async(std::launch::async, [&] { return call({Step::Describe}); });
    while (response.wait_for(100ms) != std::future_status::ready) set_cancelled(interrupted());
    platform_ = response.get().platform;
  }

  const Platform& platform() const override { return platform_.value(); }
  std::size_t jobs() const override { return std::max<std::size_t>(jobs_, 1); }
  // Enough that a worker finds its next step waiting.
  std::size_t threads() const override { return std::min(jobs() + (jobs() + 1) / 2, kMostThreads); }

  void set_cancelled(bool cancelled) override {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(cancelled_, cancelled) != cancelled) wake_all();
  }

  ActiveIssues probe(const std::vector<KnownIssue>& issues) override { return call({Step::Probe, issues}).issues; }

  CaseResult test(const CampaignConfig& config, std::uint64_t index, const std::optional<Case>& given) override {
    return call({.step = Step::Test, .index = index, .c = given, .config = config}).result;
  }

  TriageResult triage(const ActiveIssues& known, const TriageRequest& request) override {
    return call({.step = Step::Triage, .triage = request, .config = {.known = known}}).triaged;
  }

  ReplayResult replay(const ActiveIssues& known, const Finding& finding, const Case& c) override {
    return call({.step = Step::Replay, .c = c, .finding = finding, .config = {.known = known}}).replayed;
  }

 private:
  struct Call {
    std::condition_variable woken;
    std::optional<std::string> response;
  };

  void wake_all() {
    for (const auto& [id, waiting] : calls_) waiting->woken.notify_one();
    changed_.notify_all();
  }

  void listen() {
    while (std::optional<Message> message = receive_message(bridge_.channel())) {
      const Json header = Json::parse(message->header, nullptr, false);
      if (!header.is_object()) break;
      const std::scoped_lock lock(mutex_);
      jobs_ = header.value("threads", jobs_.load());
      if (header.contains("text") && error_.empty()) {
        error_ = header.value("text", "");
        wake_all();
      }
      const auto waiting = calls_.find(header.value("call", std::uint64_t{0}));
      if (waiting == calls_.end()) continue;
      waiting->second->response = std::move(message->payload);
      waiting->second->woken.notify_one();
    }
    const std::scoped_lock lock(mutex_);
    if (error_.empty()) error_ = fmt::format("the connection to Dask ended: {:.2000}", trim(bridge_.take_output()));
    has_ended_ = true;
    wake_all();
  }

  Response call(Request request) {
    request.toolchain = settings_.toolchain;
    request.backends = settings_.backends;
    request.arch = settings_.arch;
    request.platform = platform_;
    const std::string bytes = pack_request(request);
    Call waiting;
    std::unique_lock lock(mutex_);
    const std::uint64_t id = ++last_call_;
    calls_[id] = &waiting;
    lock.unlock();
    {
      const std::scoped_lock sending(send_mutex_);
      send_message(bridge_.channel(), {json_text({{"id", id}}), bytes});  // if this fails, listen() says why
    }
    lock.lock();
    waiting.woken.wait(lock, [&] { return waiting.response || cancelled_ || !error_.empty(); });
    calls_.erase(id);
    if (!waiting.response && cancelled_) throw Cancelled("interrupted");
    if (!waiting.response) throw CannotTest("{}", error_);
    lock.unlock();
    auto response = unpack_response(*waiting.response);
    if (response.is_bad_input) throw BadInput("{}", response.error);
    if (!response.error.empty()) throw CannotTest("{}", response.error);
    return response;
  }

  TestbedSettings settings_;
  std::optional<Platform> platform_;
  Process bridge_;
  std::atomic<std::size_t> jobs_ = 0;
  std::mutex send_mutex_;
  std::mutex mutex_;  // for the rest
  std::condition_variable changed_;
  std::map<std::uint64_t, Call*> calls_;
  std::uint64_t last_call_ = 0;
  std::string error_;
  bool cancelled_ = false;
  bool has_ended_ = false;
  std::thread listener_;
};

class Server {
 public:
  explicit Server(TestbedSettings machine) : settings_(std::move(machine)) {}

  Response respond(std::string_view bytes) {
    Response response;
    try {
      const auto request = unpack_request(bytes);
      Executor& executor = executor_for(request);
      if (request.step == Step::Describe) response.platform = executor.platform();
      if (request.step == Step::Probe) response.issues = executor.probe(request.issues);
      if (request.step == Step::Test) response.result = executor.test(request.config, request.index, request.c);
      if (request.step == Step::Triage)
        response.triaged = executor.triage(request.config.known, request.triage.value());
      if (request.step == Step::Replay)
        response.replayed = executor.replay(request.config.known, request.finding.value(), request.c.value());
    } catch (const std::exception& error) {
      std::array<char, 256> host{};
      gethostname(host.data(), host.size() - 1);
      response.error = fmt::format("on the worker at {}: {}", host.data(), error.what());
      response.is_bad_input = dynamic_cast<const BadInput*>(&error) != nullptr;
    }
    return response;
  }

  void cancel() {
    const std::scoped_lock lock(mutex_);
    is_cancelled_ = true;
    if (executor_) executor_->set_cancelled(true);
  }

 private:
  Executor& executor_for(const Request& request) {
    const std::scoped_lock lock(mutex_);
    if (is_cancelled_) throw Cancelled("cancelled");
    if (!executor_) {
      std::tie(settings_.toolchain, settings_.backends, settings_.arch) =
          std::tie(request.toolchain, request.backends, request.arch);
      executor_.emplace(testbed_.emplace(settings_));
    }
    executor_->check_toolchain();
    const Platform& own = executor_->platform();
    if (!request.platform || own.is_like(*request.platform)) return *executor_;
    const auto text = [](const Platform& platform) {
      return fmt::format("Triton {} ({}) on {} for {}", platform.triton, platform.fingerprint,
                         fmt::join(platform.backends, " and "), platform.target);
    };
    throw CannotTest("it has {}, and the campaign {}; all workers must be alike", text(own), text(*request.platform));
  }

  TestbedSettings settings_;
  std::mutex mutex_;
  std::optional<Testbed> testbed_;
  std::optional<LocalExecutor> executor_;
  bool is_cancelled_ = false;
};

}  // namespace

std::unique_ptr<Executor> connect_cluster(const std::string& scheduler, const TestbedSettings& settings,
                                          const std::function<bool()>& interrupted) {
  auto cluster = std::make_unique<Cluster>(scheduler, settings.checked());
  cluster->describe(interrupted);
  return cluster;
}

void serve_requests(int socket, const TestbedSettings& machine) {
  Server server(machine);
  std::mutex sending;
  bool is_closed = false;
  std::list<std::future<void>> tasks;
  for (Stopwatch idle; idle.seconds() < kIdleSeconds;) {
    if (!tasks.empty()) idle = {};
    tasks.remove_if([](const std::future<void>& task) { return task.wait_for(0s) == std::future_status::ready; });
    pollfd wanted{socket, POLLIN, 0};
    if (poll(&wanted, 1, 1000) <= 0) continue;
    std::optional<Message> request = receive_message(socket);
    if (!request) break;
    tasks.push_back(std::async(std::launch::async, [&, request = std::move(*request)] {
      const std::string response = pack_response(server.respond(request.payload));
      const std::scoped_lock lock(sending);
      if (!is_closed) send_message(socket, {request.header, response});
    }));
  }
  {
    // What is cancelled must be run again elsewhere, so it gets no response.
    const std::scoped_lock lock(sending);
    is_closed = true;
  }
  server.cancel();
}

}  // namespace tridiff
