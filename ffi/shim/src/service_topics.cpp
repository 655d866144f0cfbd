#include "service_topics.hpp"

#include "distro.hpp"
#include "qos.hpp"

namespace rmw_petrel {

ServiceTopics ServiceTopics::from(const rosidl_service_type_support_t* type_support,
                                  const char* name, const rmw_qos_profile_t* qos) {
  const rmw_qos_profile_t actual = resolve_service_qos(*RMW_PETREL_ARG(qos));
  valid_topic_name(name, actual.avoid_ros_namespace_conventions);
  const ServiceType type = service_type(type_support);
  ServiceTopics topics{typed_topic(kRequests, name, actual, *type.request),
                       typed_topic(kReplies, name, actual, *type.response),
                       has_default_service_queue(actual)};
  if (kAnnouncesServiceHash) {
    topics.requests.set_service_hash(type.hash);
    topics.replies.set_service_hash(type.hash);
  }
  return topics;
}

petrel_service_config_t ServiceTopics::config(const Context& context, Role role_in_requests) const {
  petrel_service_config_t config{
      context.publisher(), context.subscriber(), requests.handle(), replies.handle(), {}, {}};
  config.writer.qos = (role_in_requests == kWriter ? requests : replies).core_qos(kWriter);
  config.reader.qos = (role_in_requests == kWriter ? replies : requests).core_qos(kReader);
  if (keeps_all) {
    config.writer.qos.history = config.reader.qos.history = PETREL_KEEP_ALL;
    // The profile is still keep-last to its user, whose calls neither wait nor fail for lack of
    // room.
    config.writer.qos.max_blocking_time = 0;
  }
  return config;
}

bool take_call(const petrel_reader_t* reader, rmw_service_info_t* info, void* message) {
  RMW_PETREL_ARG(info);
  petrel_sample_info_t sample;
  const bool taken = succeeded(petrel_reader_take(reader, RMW_PETREL_ARG(message), &sample));
  if (taken) {
    *info = {sample.source_timestamp, sample.reception_timestamp, {{}, sample.request.sequence}};
    Guid::read(sample.request.client.bytes).write(info->request_id.writer_guid);
  }
  return taken;
}

}  // namespace rmw_petrel
