#include "topic.hpp"

#include <rmw_dds_common/qos.hpp>

#include "qos.hpp"

namespace rmw_petrel {

Topic::Topic(const Channel& channel, const char* name, const rmw_qos_profile_t& qos,
             std::string type_name, const rosidl_type_hash_t& hash,
             const petrel_type_t* native_type)
    : name_(dds_topic(channel, name, qos.avoid_ros_namespace_conventions)),
      type_name_(std::move(type_name)),
      qos_(qos) {
  check_ros(rmw_dds_common::encode_type_hash_for_user_data_qos(hash, user_data_));
  const petrel_topic_config_t config{name_.c_str(), type_name_.c_str(), native_type, {}};
  handle_ = create<petrel_topic_t>(petrel_topic_new, &config);
}

void Topic::set_service_hash(const rosidl_type_hash_t& hash) {
  std::string entry;
  check_ros(rmw_dds_common::encode_type_hash_for_user_data_qos(hash, entry));
  // The key is "sertypehash". An unset hash has no entry.
  if (!entry.empty()) {
    user_data_.append("ser").append(entry);
  }
}

petrel_qos_t Topic::core_qos(Role role) const {
  petrel_qos_t qos = to_core(qos_, role);
  qos.user_data = as_bytes(user_data_);
  return qos;
}

Announcement Topic::announce(const petrel_endpoint_t* endpoint, Role role) const {
  petrel_guid_t guid;
  check(petrel_endpoint_guid(endpoint, &guid));
  return {Guid::read(guid.bytes), role, name_, type_name_, user_data_, qos_};
}

}  // namespace rmw_petrel
