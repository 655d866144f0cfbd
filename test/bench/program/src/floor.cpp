#include <arpa/inet.h>
#include <linux/futex.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

using Futex = std::atomic<uint32_t>;

void post(Futex& futex, uint32_t value) {
  futex = value;
  syscall(SYS_futex, &futex, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void await(Futex& futex, uint32_t value) {
  for (uint32_t seen; (seen = futex) != value;)
    syscall(SYS_futex, &futex, FUTEX_WAIT, seen, nullptr, nullptr, 0);
}

using Datagram = std::array<uint64_t, 8>;

/// A UDP socket, bound or connected to option `address`.
int open_socket(const Options& options, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(7000);
  const int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
  require(inet_pton(AF_INET, options.text("address", "").c_str(), &address.sin_addr) == 1 &&
              attach(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0,
          "cannot open a UDP socket on that address");
  return descriptor;
}

}  // namespace

void futex_floor(const Options& options) {
  alignas(64) static Futex there{0};
  alignas(64) static Futex back{0};
  std::thread([] {
    for (uint32_t label = 1;; ++label) {
      await(there, label);
      post(back, label);
    }
  }).detach();
  measure(options, [](uint64_t label) {
    const Nanos start = now();
    post(there, label);
    await(back, label);
    return now() - start;
  });
}

void memcpy_floor(const Options& options) {
  std::vector<uint8_t> from(options.number("size"));
  std::vector<uint8_t> to(from.size());
  fill_bytes(from.data(), from.size());
  measure(options, [&](uint64_t label) {
    label_bytes(from.data(), from.size(), label);
    const Nanos start = now();
    std::memcpy(to.data(), from.data(), from.size());
    const Nanos elapsed = now() - start;
    require(to == from, "the copy differs");
    return elapsed;
  });
}

void udp_ping(const Options& options) {
  const int descriptor = open_socket(options, connect);
  measure(options, [&](uint64_t label) {
    const Datagram request{label};
    Datagram reply{};
    const Nanos start = now();
    require(send(descriptor, &request, sizeof request, 0) == sizeof request &&
                recv(descriptor, &reply, sizeof reply, 0) == sizeof reply && reply == request,
            "the datagram did not come back");
    return now() - start;
  });
}

void udp_burst(const Options& options) {
  constexpr int kDatagram = 1472;
  const std::vector<uint8_t> batch(44 * kDatagram);
  const int descriptor = open_socket(options, connect);
  require(setsockopt(descriptor, IPPROTO_UDP, UDP_SEGMENT, &kDatagram, sizeof kDatagram) == 0,
          "the kernel cannot segment UDP");
  measure(options, [&](uint64_t) {
    const Nanos start = now();
    for (size_t left = options.number("size"); left > 0;) {
      const ssize_t sent = send(descriptor, batch.data(), std::min(left, batch.size()), 0);
      require(sent > 0, "cannot send");
      left -= sent;
    }
    return now() - start;
  });
}

void udp_sink(const Options& options) {
  open_socket(options, bind);
  report("ready");
  await_stop();
}

void udp_pong(const Options& options) {
  const int descriptor = open_socket(options, bind);
  const StopHook wake([&] { shutdown(descriptor, SHUT_RD); });
  report("ready");
  Datagram datagram{};
  sockaddr sender{};
  socklen_t length = sizeof sender;
  while (!stopping() && recvfrom(descriptor, &datagram, sizeof datagram, 0, &sender, &length) > 0) {
    require(sendto(descriptor, &datagram, sizeof datagram, 0, &sender, length) > 0, "cannot reply");
  }
}

}  // namespace bench
