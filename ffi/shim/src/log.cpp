#include "log.hpp"

#include <rcutils/logging.h>
#include <rmw/error_handling.h>
#include <rmw/rmw.h>

#include <mutex>

#include "core.hpp"

namespace rmw_petrel {
namespace {

constexpr std::pair<int, petrel_log_level_t> kLevels[] = {
    {RCUTILS_LOG_SEVERITY_DEBUG, PETREL_LOG_DEBUG},
    {RCUTILS_LOG_SEVERITY_INFO, PETREL_LOG_INFO},
    {RCUTILS_LOG_SEVERITY_WARN, PETREL_LOG_WARN},
    {RCUTILS_LOG_SEVERITY_ERROR, PETREL_LOG_ERROR}};

petrel_log_level_t core_level(int threshold) {
  for (const auto& [severity, level] : kLevels) {
    if (threshold <= severity) {
      return level;
    }
  }
  return PETREL_LOG_OFF;
}

void forward_line(void*, petrel_log_level_t core, const char* line) {
  static constexpr rcutils_log_location_t kLocation{"petrel", "libpetrel.so", 0};
  for (const auto& [severity, level] : kLevels) {
    if (level == core) {
      // The core has applied the level, which PETREL_LOG may have changed.
      guarded([&, severity = severity] {
        rcutils_log_internal(&kLocation, severity, kLogger, "%s", line);
      });
    }
  }
}

}  // namespace

void connect_log() {
  const int threshold = rcutils_logging_get_logger_effective_level(kLogger);
  if (threshold < 0) {
    rmw_reset_error();
    return;
  }
  check(petrel_set_log_level(core_level(threshold)));
  // Only once: this waits for a line being logged, which may wait for a lock that our caller holds.
  static std::once_flag once;
  std::call_once(once, petrel_set_log_callback, forward_line, nullptr);
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_set_log_severity(rmw_log_severity_t severity) {
  return guarded([&] {
    check_ros(rcutils_logging_set_logger_level(kLogger, severity));
    connect_log();
  });
}
