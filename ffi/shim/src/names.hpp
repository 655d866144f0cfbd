// How ROS names topics, services and types in DDS, and the way back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rmw_petrel {

/// What a DDS topic carries for ROS: the prefix and suffix around the ROS name.
struct Channel {
  std::string_view prefix;
  std::string_view suffix;
};

inline constexpr Channel kMessages{"rt", ""};
inline constexpr Channel kRequests{"rq", "Request"};
inline constexpr Channel kReplies{"rr", "Reply"};

/// A `native` name, as `avoid_ros_namespace_conventions` asks for, has no prefix.
std::string dds_topic(const Channel& channel, std::string_view name, bool native = false);

/// The ROS name of a DDS topic; empty if it is not of this channel.
std::string_view ros_name(const Channel& channel, std::string_view topic);

/// `pkg/msg/T` for `pkg::msg::dds_::T_`. Other names stay as they are.
std::string ros_message_type(std::string_view dds_type);

/// `pkg/srv/S` for the DDS type of its request or response; otherwise empty.
std::string ros_service_type(std::string_view dds_type);

/// `pkg::msg::dds_::T_` for `pkg/msg/T`.
std::string dds_message_type(std::string_view ros_type);

/// The value of `key` in user data of the form `key=value;key=value;`.
std::optional<std::string_view> user_data_value(std::string_view user_data, std::string_view key);

// Each returns its argument, or throws an Error that says what is wrong with it.
const char* valid_topic_name(const char* name, bool native = false);
const char* valid_node_name(const char* name);
const char* valid_namespace(const char* name);

}  // namespace rmw_petrel
