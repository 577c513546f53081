// Workers, with a small Python script that dies, hangs and prints on request.
#include "backends/core/worker.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>

#include "backends/core/image.h"
#include "backends/core/request.h"
#include "kernel/testing.h"

namespace tridiff {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr double kPatience = 60;

// A request's "do" is Python to run. Its helper stands for a compiler's ptxas.
constexpr const char* kScript = R"(
import os, resource, signal, subprocess, sys, time
import machine
from channel import Channel, serve

def handle(channel, request, payload):
    exec(request["do"])
    channel.send("done", bytes(payload[::-1]), pid=os.getpid(), folder=os.environ["TMPDIR"])
    return True

def start_helper():
    return subprocess.Popen(["sleep", "600"], close_fds=True).pid

def is_first_time():
    mark = os.path.dirname(os.environ["TMPDIR"]) + "/mark"
    return not os.path.exists(mark) and open(mark, "w")

if sys.argv[1] == "forking":
    machine.limit_memory()
    serve(handle, pid=os.getpid())
channel = Channel()
channel.send("ready", pid=os.getpid())
while True:
    handle(channel, *channel.receive())
)";

Command script(const char* mode = "plain") {
  return {{"python3", "-B", "-S", "-c", kScript, mode}, {{"PYTHONPATH", TRIDIFF_SOURCE_DIR "/backends/workers"}}};
}

Reply ask(Worker& worker, std::string_view code, double seconds = kPatience, std::string payload = {}) {
  worker.send({{"do", code}}, std::move(payload));
  return worker.receive(seconds);
}

pid_t pid_of(Worker& worker) { return worker.greeting()["pid"].get<pid_t>(); }

pid_t start_helper(Worker& worker) {
  return ask(worker, "channel.send('started', pid=start_helper())").header["pid"].get<pid_t>();
}

// A process that has ended counts, even if nobody has collected it.
bool ends(pid_t pid) {
  for (int tries = 0; tries < 100 * kPatience; ++tries) {
    std::string stat;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat);
    if (stat.empty() || stat.find(") Z") != std::string::npos) return true;
    poll(nullptr, 0, 10);
  }
  return false;
}

class Workers : public testing::Test {
 protected:
  ScratchDir scratch_;
  Worker worker_{script(), scratch_.path()};
};

TEST_F(Workers, RunASetOnceMoreIfItsTrapHasNoText) {
  const Case c = sketch("x = tile int32 1 2; result x");
  const std::vector<std::string> texts{"", "Assertion `a` failed", "", "", "Assertion `b` failed"};
  std::vector<std::size_t> firsts;
  const std::vector<Outcome> outcomes = run_sets(worker_, {c, {0, 0, 0}}, kPatience, [&](std::size_t first) {
    const std::string answer = fmt::format("channel.send('trapped', text='{}', last=True)", texts.at(firsts.size()));
    worker_.send({{"do", answer + "; os._exit(0)"}}, {});
    firsts.push_back(first);
    return std::nullopt;
  });
  EXPECT_THAT(firsts, testing::ElementsAre(0, 0, 1, 1, 2));
  ASSERT_EQ(outcomes.size(), 3U);
  EXPECT_THAT(outcomes[0].log, HasSubstr("`a`"));
  EXPECT_EQ(outcomes[1].status, Outcome::Status::Trapped);
  EXPECT_THAT(outcomes[2].log, HasSubstr("`b`"));
}

TEST_F(Workers, KeepATrapWithoutTextThatDoesNotRecur) {
  const Case c = sketch("x = tile int32 1 2; result x");
  int starts = 0;
  const std::vector<Outcome> outcomes = run_sets(worker_, {c, {0}}, kPatience, [&](std::size_t) {
    const std::string ran = fmt::format("channel.send('ran', bytes({}))", ImageLayout(c).size());
    worker_.send({{"do", ++starts == 1 ? "channel.send('trapped', text='', last=True); os._exit(0)" : ran}}, {});
    return std::nullopt;
  });
  EXPECT_EQ(starts, 2);
  EXPECT_EQ(outcomes.at(0).status, Outcome::Status::Trapped);
}

TEST_F(Workers, AnswerInOneProcess) {
  const std::string large = std::string(4 << 20, '\0') + "ab";
  const Reply first = ask(worker_, "pass", kPatience, large);
  EXPECT_EQ(first.status, "done");
  EXPECT_TRUE(first.payload == std::string(large.rbegin(), large.rend()));
  EXPECT_EQ(ask(worker_, "pass").header["pid"], first.header["pid"]);
}

TEST_F(Workers, SkipAnswersThatNobodyWaitedFor) {
  EXPECT_EQ(ask(worker_, "channel.send('early')", kPatience, "old").status, "early");
  EXPECT_EQ(ask(worker_, "pass", kPatience, "new").payload, "wen");
}

TEST_F(Workers, ReportADeathWithItsOutputAndAreReplaced) {
  const Reply before = ask(worker_, "print('from an earlier request')");
  const Reply death = ask(worker_, "os.write(1, b'out '); os.write(2, b'err'); os.kill(os.getpid(), signal.SIGALRM)");
  EXPECT_EQ(death.status, "died");
  EXPECT_THAT(death.log, AllOf(HasSubstr("out err"), HasSubstr("signal SIGALRM"), Not(HasSubstr("earlier"))));
  const Reply after = ask(worker_, "pass");
  EXPECT_EQ(after.status, "done");
  EXPECT_NE(after.header["pid"], before.header["pid"]);
  EXPECT_FALSE(std::filesystem::exists(before.header["folder"].get<std::string>()));
  EXPECT_THAT(ask(worker_, "os._exit(3)").log, HasSubstr("exit status 3"));
}

TEST_F(Workers, ThatSomeoneKillsGiveEachReplyOnce) {
  const char* const code = "channel.send('first', text='')\nif is_first_time(): os.kill(os.getpid(), 9)";
  EXPECT_EQ(ask(worker_, code, kPatience, "ab").status, "first");
  EXPECT_EQ(worker_.receive(kPatience).payload, "ba");
  EXPECT_TRUE(std::filesystem::exists(scratch_.path() / "mark"));
}

TEST_F(Workers, ThatTheMachineKeepsStoppingCannotTest) {
  const std::map<std::string, std::string> causes{
      {"os.kill(os.getpid(), signal.SIGKILL)", "killed by SIGKILL"},
      {"os.kill(os.getpid(), signal.SIGINT)", "killed by SIGINT"},
      {"subprocess.run(['sh', '-c', 'kill -TERM $$'], check=True)", "killed by SIGTERM"},
      {"os.write(os.open('/dev/full', os.O_WRONLY), b'.')", "out of disk space"},
      {"resource.setrlimit(resource.RLIMIT_NOFILE, (9, 9)); [os.pipe() for _ in range(9)]", "out of file descriptors"},
      {"resource.setrlimit(resource.RLIMIT_AS, (1 << 30, -1)); os.write(2, b'std::bad_alloc'); os.abort()",
       "out of memory"},
      {"raise MemoryError", "out of memory"},
      {"os.rmdir(os.environ['TMPDIR']); 1 / 0", "lost its temporary folder"},
  };
  Worker worker(script("forking"), scratch_.path());
  for (const auto& cause : causes)
    EXPECT_THAT(error_of<CannotTest>([&] { ask(worker, cause.first); }), HasSubstr(cause.second)) << cause.first;
  EXPECT_EQ(ask(worker, "pass").status, "done");
}

TEST_F(Workers, ReportACrashThatARetryWouldHide) {
  // Python closes the channel some time before it exits.
  EXPECT_THAT(ask(worker_, "if is_first_time(): os.close(3); time.sleep(0.1); os._exit(1)").log,
              HasSubstr("exit status 1"));
  std::filesystem::remove(scratch_.path() / "mark");
  EXPECT_THAT(ask(worker_, "os.kill(os.getpid(), signal.SIGKILL if is_first_time() else signal.SIGALRM)").log,
              HasSubstr("signal SIGALRM"));
}

TEST_F(Workers, ReportACompilerThatExceedsOurOwnMemoryLimit) {
  Worker worker(script("forking"), scratch_.path());
  if (!ask(worker, "channel.send('asked', healthy=machine.had_memory())").header["healthy"].get<bool>())
    GTEST_SKIP() << "this machine limits a process's memory to less than tridiff does";
  EXPECT_EQ(ask(worker, "os.write(2, b'std::bad_alloc'); os.abort()").status, "died");
  EXPECT_EQ(ask(worker, "raise MemoryError('std::bad_alloc')").status, "error");
}

TEST_F(Workers, DoNotTimeOutWhileTheyAreStopped) {
  const pid_t pid = pid_of(worker_);
  kill(pid, SIGSTOP);
  auto reply = std::async(std::launch::async, [&] { return ask(worker_, "pass", 0.1); });
  EXPECT_EQ(reply.wait_for(std::chrono::milliseconds(500)), std::future_status::timeout);
  kill(pid, SIGCONT);
  EXPECT_EQ(reply.get().status, "done");
}

TEST_F(Workers, DoNotTimeOutWhileOthersTakeTheProcessor) {
  // Six rivals outside its process group share its one processor, so that 0.1 s of work takes 0.7 s.
  constexpr const char* kCrowded = R"(
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
rivals = [subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"], preexec_fn=os.setpgrp) for _ in range(6)]
start = time.process_time()
while time.process_time() < start + 0.1: pass
for rival in rivals: rival.kill()
)";
  EXPECT_EQ(ask(worker_, kCrowded, 0.3).status, "done");
  EXPECT_EQ(ask(worker_, "while True: pass", 0.1).status, "timeout");
}

TEST_F(Workers, WhoseDeviceIsBusyAreSetAsideOrWaitedFor) {
  WorkerPool pool(script(), scratch_.path(), 2);
  const auto run_unless = [&](std::string_view is_busy) {
    const std::string code = fmt::format("if {}: channel.send('busy', text='the GPU is busy')", is_busy);
    return error_of<CannotTest>([&] { pool.run([&](Worker& worker) { ask(worker, code); }, 0.1); });
  };
  EXPECT_THAT(run_unless("os.environ['TRIDIFF_WORKER'] == '0'"), Not(HasSubstr("busy")));
  EXPECT_THAT(run_unless("is_first_time()"), Not(HasSubstr("busy")));
  EXPECT_THAT(run_unless("True"), HasSubstr("the GPU is busy, and stayed so"));
}

TEST_F(Workers, LeaveTheirTemporaryFolderOutOfLogs) {
  const Reply reply = ask(worker_, "channel.send('error', text='at ' + os.environ['TMPDIR'] + '/kernel/kernel.py:6')");
  EXPECT_EQ(reply.log, "\nat kernel/kernel.py:6");
}

TEST_F(Workers, AreKilledWithTheirChildrenAtATimeOut) {
  const pid_t hung = pid_of(worker_);
  const pid_t helper = start_helper(worker_);
  const Reply reply = ask(worker_, "time.sleep(600)", 0.1);
  EXPECT_EQ(reply.status, "timeout");
  EXPECT_THAT(reply.log, HasSubstr("no answer in 0.1 s"));
  EXPECT_TRUE(ends(hung));
  EXPECT_TRUE(ends(helper));
  EXPECT_EQ(ask(worker_, "pass").status, "done");
}

TEST_F(Workers, AreReplacedAfterTheirLastReplyOrGarbage) {
  const pid_t first = pid_of(worker_);
  EXPECT_EQ(ask(worker_, "channel.send('fault', last=True)").status, "fault");
  EXPECT_NE(pid_of(worker_), first);
  EXPECT_EQ(ask(worker_, "os.write(3, bytes([255]) * 16)").status, "died");
  EXPECT_EQ(ask(worker_, "pass").status, "done");
}

TEST_F(Workers, KeepBothEndsOfAFlood) {
  const Reply reply = ask(worker_, "print('first', 'x' * 5_000_000, 'last'); channel.send('error', text='why')");
  EXPECT_TRUE(reply.log.starts_with("first x") && reply.log.ends_with("x last\n\nwhy"));
  EXPECT_LT(reply.log.size(), 1 << 20);
}

TEST_F(Workers, ThatForkOutliveACrash) {
  Worker worker(script("forking"), scratch_.path());
  const pid_t server = pid_of(worker);
  const Reply crash = ask(worker, "os.write(2, b'LLVM ERROR'); os.abort()");
  EXPECT_EQ(crash.status, "died");
  EXPECT_THAT(crash.log, AllOf(HasSubstr("LLVM ERROR"), HasSubstr("signal SIGABRT")));
  EXPECT_THAT(ask(worker, "1 / 0").log, HasSubstr("ZeroDivisionError"));
  EXPECT_EQ(ask(worker, "pass").status, "done");
  EXPECT_EQ(pid_of(worker), server);
}

TEST_F(Workers, ThatCannotStartSayWhy) {
  const auto error = [&](Command command) {
    return error_of<CannotTest>([&] { Worker(std::move(command), scratch_.path()).greeting(); });
  };
  EXPECT_THAT(error({{scratch_.path() / "absent"}}), AllOf(HasSubstr("cannot start"), HasSubstr("absent")));
  EXPECT_THAT(error({{"sh", "-c", "echo no Triton here >&2; exit 4"}}),
              AllOf(HasSubstr("no Triton here"), HasSubstr("exit status 4")));
}

TEST_F(Workers, DieWithTheirChildrenWhenTheParentIsKilled) {
  std::array<int, 2> report{};
  ASSERT_EQ(pipe2(report.data(), O_CLOEXEC), 0);
  std::array<pid_t, 2> pids{};
  const pid_t parent = fork();
  ASSERT_GE(parent, 0);
  if (parent == 0) {
    error_of<std::exception>([&] {
      pids = {pid_of(worker_), start_helper(worker_)};
      // A busy worker does not notice that its channel has closed.
      ask(worker_, "channel.send('working'); time.sleep(600)");
      if (write(report[1], pids.data(), sizeof pids) > 0) std::ignore = raise(SIGKILL);
    });
    _exit(1);
  }
  close(report[1]);
  const FileDescriptor reader(report[0]);
  ASSERT_EQ(read(reader.get(), pids.data(), sizeof pids), sizeof pids);
  int status = 0;
  waitpid(parent, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  EXPECT_TRUE(ends(pids[0]));
  EXPECT_TRUE(ends(pids[1]));
}

TEST_F(Workers, OutliveTheThreadThatStartedThem) {
  const pid_t started = std::async(std::launch::async, [&] { return pid_of(worker_); }).get();
  EXPECT_EQ(ask(worker_, "pass").header["pid"], started);
}

TEST_F(Workers, AreLentToOneThreadAtATime) {
  WorkerPool pool(script(), scratch_.path(), 2);
  const WorkerPool::Lease first = pool.lease();
  WorkerPool::Lease second = pool.lease();
  const Worker* const returned = second.get();
  EXPECT_NE(first.get(), returned);
  auto third = std::async(std::launch::async, [&] { return pool.lease(); });
  EXPECT_EQ(third.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  second.reset();
  EXPECT_EQ(third.get().get(), returned);
}

TEST_F(Workers, AreLentFirstToWhoCannotWait) {
  WorkerPool pool(script(), scratch_.path(), 1);
  WorkerPool::Lease first = pool.lease();
  auto patient = std::async(std::launch::async, [&] { return pool.lease(true); });
  EXPECT_EQ(patient.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  auto urgent = std::async(std::launch::async, [&] { return pool.lease(); });
  EXPECT_EQ(urgent.wait_for(std::chrono::milliseconds(500)), std::future_status::timeout);
  first.reset();
  ASSERT_EQ(urgent.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  urgent.get().reset();
  EXPECT_NE(patient.get(), nullptr);
}

}  // namespace
}  // namespace tridiff
