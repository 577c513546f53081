#include "support/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

namespace tridiff {
namespace {

constexpr std::uint64_t kMaxPart = std::uint64_t{1} << 32;

// Calls `move` with the number of bytes done so far until all `size` are.
template <typename Move>
bool transfer(int fd, short event, std::size_t size, Deadline deadline, const Move& move) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = move(done);
    if (moved > 0) {
      done += static_cast<std::size_t>(moved);
      continue;
    }
    if (moved == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return false;
    pollfd wanted{fd, event, 0};
    poll(&wanted, 1, static_cast<int>(std::min<std::int64_t>(left.count(), 60'000)));
  }
  return true;
}

bool send_bytes(int fd, const void* data, std::size_t size, Deadline deadline) {
  return transfer(fd, POLLOUT, size, deadline, [&](std::size_t done) {
    return send(fd, static_cast<const char*>(data) + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

bool receive_bytes(int fd, void* data, std::size_t size, Deadline deadline) {
  return transfer(fd, POLLIN, size, deadline, [&](std::size_t done) {
    return recv(fd, static_cast<char*>(data) + done, size - done, MSG_DONTWAIT);
  });
}

}  // namespace

bool send_message(int fd, const Message& message, Deadline deadline) {
  const std::array<std::uint64_t, 2> sizes{message.header.size(), message.payload.size()};
  return send_bytes(fd, sizes.data(), sizeof sizes, deadline) &&
         send_bytes(fd, message.header.data(), sizes[0], deadline) &&
         send_bytes(fd, message.payload.data(), sizes[1], deadline);
}

std::optional<Message> receive_message(int fd, Deadline deadline) {
  std::array<std::uint64_t, 2> sizes{};
  if (!receive_bytes(fd, sizes.data(), sizeof sizes, deadline) || std::max(sizes[0], sizes[1]) > kMaxPart) return {};
  Message message{std::string(sizes[0], '\0'), std::string(sizes[1], '\0')};
  if (!receive_bytes(fd, message.header.data(), sizes[0], deadline)) return {};
  if (!receive_bytes(fd, message.payload.data(), sizes[1], deadline)) return {};
  return message;
}

}  // namespace tridiff
