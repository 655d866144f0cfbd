#pragma once

#include <rmw/types.h>
#include <rosidl_runtime_c/type_hash.h>

#include <string>

#include "core.hpp"
#include "graph.hpp"
#include "names.hpp"

namespace rmw_petrel {

/// What an endpoint is made from: a DDS topic, and the policies to use on it.
class Topic {
 public:
  /// `qos` is resolved. Without a `native_type`, the topic's samples stay serialized.
  Topic(const Channel& channel, const char* name, const rmw_qos_profile_t& qos,
        std::string type_name, const rosidl_type_hash_t& hash, const petrel_type_t* native_type);

  const petrel_topic_t* handle() const { return handle_.get(); }

  /// Marks it as half of a service of this type.
  void set_service_hash(const rosidl_type_hash_t& hash);

  /// Its user data lives as long as the topic.
  petrel_qos_t core_qos(Role role) const;

  /// How the graph lists one of the topic's endpoints.
  Announcement announce(const petrel_endpoint_t* endpoint, Role role) const;

 private:
  std::string name_;
  std::string type_name_;
  std::string user_data_;
  rmw_qos_profile_t qos_;
  Owned<petrel_topic_t> handle_;
};

}  // namespace rmw_petrel
