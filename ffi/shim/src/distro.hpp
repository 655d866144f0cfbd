// All that differs between ROS 2 distributions.
#pragma once

#include <rmw/init_options.h>
#include <rmw/types.h>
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

// Lyrical lists the clients and servers of a service, and keeps a uint8[] in a rosidl::Buffer.
#if __has_include(<rmw/get_service_endpoint_info.h>)

#define RMW_PETREL_SINCE_LYRICAL 1

inline void declare_filter_support(rmw_subscription_t& handle) { handle.is_cft_supported = true; }

#else

#define RMW_PETREL_SINCE_LYRICAL 0

inline void declare_filter_support(rmw_subscription_t&) {}

#endif

inline constexpr bool kAnnouncesServiceHash = RMW_PETREL_SINCE_LYRICAL;

}  // namespace rmw_petrel
