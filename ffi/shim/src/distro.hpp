// All that differs between ROS 2 distributions.
#pragma once

#include <rmw/init_options.h>
#include <tracetools/tracetools.h>

namespace rmw_petrel {

// Jazzy is the last with this header.
#if __has_include(<rmw/localhost.h>)

inline constexpr bool kHasKeyedTopics = false;
inline constexpr char kDynamicSupportPrefix[] = "rosidl_dynamic_typesupport_fastrtps_";

inline bool is_localhost_only(const rmw_init_options_t& options) {
  return options.localhost_only == RMW_LOCALHOST_ONLY_ENABLED;
}

#define RMW_PETREL_SERVICE_TRACEPOINT(...) static_cast<void>(0)

#else

inline constexpr bool kHasKeyedTopics = true;
inline constexpr char kDynamicSupportPrefix[] = "rosidl_dynamic_typesupport_fastdds_";

inline bool is_localhost_only(const rmw_init_options_t&) { return false; }

#define RMW_PETREL_SERVICE_TRACEPOINT TRACETOOLS_TRACEPOINT

#endif

}  // namespace rmw_petrel
