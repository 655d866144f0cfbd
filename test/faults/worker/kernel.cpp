// Stands between the rmw and the kernel for what a namespace cannot change: the limit on socket
// buffers, and the wall clock.
#include <dlfcn.h>
#include <sys/socket.h>

#include <algorithm>
#include <ctime>

#include "activity.hpp"

namespace {

/// net.core.rmem_max and wmem_max on a stock kernel.
constexpr int kStockBufferBytes = 212'992;

std::atomic<int64_t> wall_clock_offset{0};

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

void faults::step_wall_clock(int64_t seconds) { wall_clock_offset += seconds; }

extern "C" int setsockopt(int socket, int level, int name, const void* value,
                          socklen_t size) noexcept {
  static const auto next = original<int(int, int, int, const void*, socklen_t)>("setsockopt");
  if (level != SOL_SOCKET || (name != SO_RCVBUF && name != SO_SNDBUF)) {
    return next(socket, level, name, value, size);
  }
  const int bytes = std::min(*static_cast<const int*>(value), kStockBufferBytes);
  return next(socket, level, name, &bytes, sizeof bytes);
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto next = original<int(clockid_t, timespec*)>("clock_gettime");
  const int result = next(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += wall_clock_offset;
  return result;
}
