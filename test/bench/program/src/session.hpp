// The rmw under test, and one context of it with everything created in that context.
#pragma once

#include <rmw/rmw.h>

#include <functional>
#include <string>
#include <vector>

#include "process.hpp"

/// The function `name` of the rmw under test, looked up once.
#define RMW(name)                                                                         \
  ([] {                                                                                   \
    static const auto function = reinterpret_cast<decltype(&name)>(bench::symbol(#name)); \
    return function;                                                                      \
  }())

/// Calls an rmw function and fails the process, with the rmw's message, unless it succeeds.
#define RMW_OK(name, ...) bench::check(RMW(name)(__VA_ARGS__) == RMW_RET_OK, #name)

namespace bench {

/// Loads the library that RMW_IMPLEMENTATION names, as ROS does, and checks its identifier.
void load_rmw();
void* symbol(const char* name);
[[noreturn]] void fail_call(const char* function);

inline void check(bool succeeded, const char* function) {
  if (!succeeded) fail_call(function);
}

/// The default profile, changed by options `best_effort`, `keep_all`, `latched` and `depth`.
rmw_qos_profile_t qos_from(const Options& options);

using MessageType = const rosidl_message_type_support_t*;

class Session {
 public:
  explicit Session(const std::string& node_name);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  rmw_context_t* context() { return &context_; }
  /// The newest node, which owns the endpoints created from now on.
  rmw_node_t* node() const { return node_; }
  void add_node(const std::string& name);

  rmw_publisher_t* publisher(MessageType type, const std::string& topic,
                             const rmw_qos_profile_t& qos);
  rmw_subscription_t* subscription(MessageType type, const std::string& topic,
                                   const rmw_qos_profile_t& qos, const char* filter = nullptr);
  rmw_service_t* service(const rosidl_service_type_support_t* type, const char* name);
  rmw_client_t* client(const rosidl_service_type_support_t* type, const char* name);
  void destroy_newest();

 private:
  template <class Entity>
  Entity* own(Entity* entity, const char* kind, rmw_ret_t (*destroy)(rmw_node_t*, Entity*));

  rmw_init_options_t options_ = rmw_get_zero_initialized_init_options();
  rmw_context_t context_ = rmw_get_zero_initialized_context();
  rmw_node_t* node_ = nullptr;
  std::vector<std::function<void()>> destructors_;
};

size_t matches(const rmw_publisher_t* publisher);
size_t matches(const rmw_subscription_t* subscription);

/// Takes one message with its info, as rcl does. A wake-up can be spurious, so there may be none.
bool take(const rmw_subscription_t* subscription, void* message);

/// A buffer for one serialized message.
struct Serialized : rmw_serialized_message_t {
  Serialized();
  ~Serialized();
  Serialized(const Serialized&) = delete;
  Serialized& operator=(const Serialized&) = delete;
};

}  // namespace bench
