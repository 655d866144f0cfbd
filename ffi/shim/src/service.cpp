#include "service.hpp"

#include <rmw/rmw.h>

#include "distro.hpp"

namespace rmw_petrel {
namespace {

Owned<petrel_server_t> create_server(const Context& context, const ServiceTopics& topics) {
  const petrel_service_config_t config = topics.config(context, kReader);
  return create<petrel_server_t>(petrel_server_new, &config);
}

}  // namespace

Service::Service(const Node& node, const char* name, const ServiceTopics& topics)
    : Dependent(node),
      server_(create_server(*node.context(), topics)),
      requests_(node, topics.requests, petrel_reader_endpoint(petrel_server_reader(core())),
                kReader),
      replies_(node, topics.replies, petrel_server_writer_endpoint(core()), kWriter),
      name_(name) {
  handle_.service_name = name_.c_str();
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_service_t* rmw_create_service(const rmw_node_t* node,
                                  const rosidl_service_type_support_t* type_support,
                                  const char* name, const rmw_qos_profile_t* qos) {
  return guarded_handle([&] {
    return (new Service(Node::from(node), name, ServiceTopics::from(type_support, name, qos)))
        ->handle();
  });
}

rmw_ret_t rmw_destroy_service(rmw_node_t* node, rmw_service_t* service) {
  return destroy_on_node<Service>(node, service);
}

rmw_ret_t rmw_take_request(const rmw_service_t* service, rmw_service_info_t* info, void* request,
                           bool* taken) {
  return guarded([&] {
    RMW_PETREL_ARG(taken);
    *taken = take_call(petrel_server_reader(Service::from(service).core()), info, request);
    RMW_PETREL_SERVICE_TRACEPOINT(rmw_take_request, service, request, info->request_id.writer_guid,
                                  *taken ? info->request_id.sequence_number : 0, *taken);
  });
}

rmw_ret_t rmw_send_response(const rmw_service_t* service, rmw_request_id_t* request,
                            void* response) {
  return guarded([&] {
    const petrel_server_t* server = Service::from(service).core();
    petrel_request_id_t id{{}, RMW_PETREL_ARG(request)->sequence_number};
    Guid::read(request->writer_guid).write(id.client.bytes);
    RMW_PETREL_SERVICE_TRACEPOINT(rmw_send_response, service, response, id.client.bytes,
                                  id.sequence, wall_clock());
    check_sent(petrel_server_reply(server, &id, RMW_PETREL_ARG(response)));
  });
}

rmw_ret_t rmw_service_set_on_new_request_callback(rmw_service_t* service,
                                                  rmw_event_callback_t callback,
                                                  const void* user_data) {
  return guarded([&] {
    Service::from(service).requests().set_callback(PETREL_DATA_AVAILABLE, callback, user_data);
  });
}

rmw_ret_t rmw_service_request_subscription_get_actual_qos(const rmw_service_t* service,
                                                          rmw_qos_profile_t* qos) {
  return guarded([&] { *RMW_PETREL_ARG(qos) = Service::from(service).requests().qos(); });
}

rmw_ret_t rmw_service_response_publisher_get_actual_qos(const rmw_service_t* service,
                                                        rmw_qos_profile_t* qos) {
  return guarded([&] { *RMW_PETREL_ARG(qos) = Service::from(service).replies().qos(); });
}
