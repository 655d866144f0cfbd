// All that differs between ROS 2 distributions.
#pragma once

#include <rmw/init_options.h>
#include <rmw/types.h>
#include <tracetools/tracetools.h>

#include <string>
#include <unordered_map>

#if __has_include(<rmw/localhost.h>)
#include <rmw_dds_common/security.hpp>
#else
#include <rcutils/types/string_map.h>
#include <rmw/error_handling.h>

#include <rmw_security_common/security.hpp>
#endif

namespace rmw_petrel {

/// An enclave's paths by their roles. Empty if a file that is needed is missing.
using SecurityFiles = std::unordered_map<std::string, std::string>;

// Jazzy is the last with this header.
#if __has_include(<rmw/localhost.h>)

inline constexpr bool kHasKeyedTopics = false;
/// For two calls, Jazzy's conformance tests require this of a null argument, against its headers.
inline constexpr rmw_ret_t kDisputedNull = RMW_RET_ERROR;
inline constexpr char kDynamicSupportPrefix[] = "rosidl_dynamic_typesupport_fastrtps_";

inline bool is_localhost_only(const rmw_init_options_t& options) {
  return options.localhost_only == RMW_LOCALHOST_ONLY_ENABLED;
}

inline SecurityFiles find_security_files(const char* folder) {
  SecurityFiles files;
  return rmw_dds_common::get_security_files("", folder, files) ? files : SecurityFiles();
}

#define RMW_PETREL_SERVICE_TRACEPOINT(...) static_cast<void>(0)

#else

inline constexpr bool kHasKeyedTopics = true;
inline constexpr rmw_ret_t kDisputedNull = RMW_RET_INVALID_ARGUMENT;
inline constexpr char kDynamicSupportPrefix[] = "rosidl_dynamic_typesupport_fastdds_";

inline bool is_localhost_only(const rmw_init_options_t&) { return false; }

inline SecurityFiles find_security_files(const char* folder) {
  rcutils_string_map_t map = rcutils_get_zero_initialized_string_map();
  if (rcutils_string_map_init(&map, 0, rcutils_get_default_allocator()) != RCUTILS_RET_OK) {
    throw std::bad_alloc();
  }
  SecurityFiles files;
  if (get_security_files("", folder, &map) == RMW_RET_OK) {
    for (const char* key = nullptr; (key = rcutils_string_map_get_next_key(&map, key));) {
      files[key] = rcutils_string_map_get(&map, key);
    }
  }
  [[maybe_unused]] const rcutils_ret_t freed = rcutils_string_map_fini(&map);
  rmw_reset_error();
  return files;
}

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
