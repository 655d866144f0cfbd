#pragma once

#include <rosidl_runtime_c/message_type_support_struct.h>
#include <rosidl_runtime_c/service_type_support_struct.h>
#include <rosidl_runtime_c/type_hash.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

struct petrel_type_t;

namespace rmw_petrel {

/// One ROS message type in one language, compiled for the core. Immutable. Its functions lead into
/// the type support library, which the application keeps loaded while it uses the type.
struct MessageType {
  /// Owns the compiled type.
  std::shared_ptr<const petrel_type_t> compiled;
  /// As DDS announces it: `std_msgs::msg::dds_::String_`.
  std::string dds_name;
  rosidl_type_hash_t hash{};
  /// `sizeof` a message.
  size_t native_size = 0;
  /// The most bytes of a serialized message, header included; empty if the type is unbounded.
  std::optional<size_t> max_serialized_size;
  /// Whether it has a string or a sequence, at any depth.
  bool has_containers = false;
  /// Constructs a message with its default values in `native_size` bytes. A C++ message with
  /// containers may throw std::bad_alloc.
  std::function<void(void*)> init;

  const petrel_type_t* handle() const { return compiled.get(); }
};

struct ServiceType {
  std::shared_ptr<const MessageType> request;
  std::shared_ptr<const MessageType> response;
  rosidl_type_hash_t hash{};
};

/// The type behind a C or C++ type support handle; throws if there is none. Thread-safe, and cheap
/// enough to call for each message.
std::shared_ptr<const MessageType> message_type(const rosidl_message_type_support_t* type_support);

/// As `message_type`, for both messages of a service.
ServiceType service_type(const rosidl_service_type_support_t* type_support);

}  // namespace rmw_petrel
