// The framing of messages between tridiff and its workers. workers/channel.py is the other end.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace tridiff {

// A worker finds its socket here, which leaves stdout and stderr to the code under test.
inline constexpr int kChannelFd = 3;

using Deadline = std::chrono::steady_clock::time_point;

// On the wire: the two lengths, as little-endian 64-bit integers, and then the two parts.
struct Message {
  std::string header;  // JSON
  std::string payload = {};
};

// These fail if the other side has gone or the deadline passes.
bool send_message(int fd, const Message& message, Deadline deadline = Deadline::max());
std::optional<Message> receive_message(int fd, Deadline deadline = Deadline::max());

}  // namespace tridiff
