#include "names.hpp"

#include <rmw/validate_full_topic_name.h>
#include <rmw/validate_namespace.h>
#include <rmw/validate_node_name.h>

#include "error.hpp"

namespace rmw_petrel {
namespace {

constexpr std::string_view kTypeMarker = "dds_::";

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.substr(0, prefix.size()) == prefix;
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
  const bool found =
      text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
  text.remove_suffix(found ? suffix.size() : 0);
  return found;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != text.npos; text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

/// Empty unless the type has ROS's marker and ends in `suffix`.
std::string ros_type(std::string_view dds_type, std::string_view suffix) {
  const size_t marker = strip_suffix(dds_type, suffix) ? dds_type.find(kTypeMarker) : dds_type.npos;
  if (marker == dds_type.npos) {
    return {};
  }
  return replace_all(dds_type.substr(0, marker), "::", "/")
      .append(dds_type.substr(marker + kTypeMarker.size()));
}

const char* validated(const char* name, const char* what,
                      rmw_ret_t (*validate)(const char*, int*, size_t*),
                      const char* (*describe)(int)) {
  int verdict = 0;
  check_ros(validate(non_null(name, what), &verdict, nullptr));
  if (verdict != 0) {
    throw Error(RMW_RET_INVALID_ARGUMENT,
                std::string(what) + " '" + name + "' is invalid: " + describe(verdict));
  }
  return name;
}

}  // namespace

std::string dds_topic(const Channel& channel, std::string_view name, bool native) {
  return std::string(native ? "" : channel.prefix).append(name).append(channel.suffix);
}

std::string_view ros_name(const Channel& channel, std::string_view topic) {
  const bool fits = strip_prefix(topic, channel.prefix) && strip_suffix(topic, channel.suffix) &&
                    !topic.empty() && topic.front() == '/';
  return fits ? topic : std::string_view();
}

std::string ros_message_type(std::string_view dds_type) {
  std::string type = ros_type(dds_type, "_");
  return type.empty() ? std::string(dds_type) : type;
}

std::string ros_service_type(std::string_view dds_type) {
  std::string type = ros_type(dds_type, "_Request_");
  return type.empty() ? ros_type(dds_type, "_Response_") : type;
}

std::string dds_message_type(std::string_view ros_type) {
  const size_t name = ros_type.rfind('/') + 1;
  return replace_all(ros_type.substr(0, name), "/", "::")
      .append(kTypeMarker)
      .append(ros_type.substr(name))
      .append("_");
}

std::optional<std::string_view> user_data_value(std::string_view user_data, std::string_view key) {
  while (!user_data.empty()) {
    std::string_view pair = user_data.substr(0, user_data.find(';'));
    user_data.remove_prefix(std::min(pair.size() + 1, user_data.size()));
    if (strip_prefix(pair, key) && strip_prefix(pair, "=")) {
      return pair;
    }
  }
  return std::nullopt;
}

const char* valid_topic_name(const char* name, bool native) {
  if (native && name != nullptr && *name != '\0') {
    return name;
  }
  return validated(name, "topic or service name", rmw_validate_full_topic_name,
                   rmw_full_topic_name_validation_result_string);
}

const char* valid_node_name(const char* name) {
  return validated(name, "node name", rmw_validate_node_name,
                   rmw_node_name_validation_result_string);
}

const char* valid_namespace(const char* name) {
  return validated(name, "node namespace", rmw_validate_namespace,
                   rmw_namespace_validation_result_string);
}

}  // namespace rmw_petrel
