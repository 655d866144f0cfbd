#include "client.hpp"

#include <rmw/rmw.h>

#include "distro.hpp"

namespace rmw_petrel {
namespace {

Owned<petrel_client_t> create_client(const Context& context, const ServiceTopics& topics) {
  const petrel_service_config_t config = topics.config(context, kWriter);
  return create<petrel_client_t>(petrel_client_new, &config);
}

}  // namespace

Client::Client(const Node& node, const char* name, const ServiceTopics& topics)
    : Dependent(node),
      graph_guard_(node.graph_guard()),
      client_(create_client(*node.context(), topics)),
      replies_(node, topics.replies, petrel_reader_endpoint(petrel_client_reader(core())), kReader),
      requests_(node, topics.requests, petrel_client_writer_endpoint(core()), kWriter),
      name_(name) {
  handle_.service_name = name_.c_str();
  const auto trigger = [](const void* guard, size_t) {
    static_cast<const GuardCondition*>(guard)->trigger();
  };
  requests_.set_callback(PETREL_AVAILABILITY, trigger, graph_guard_.get());
  RMW_PETREL_SERVICE_TRACEPOINT(rmw_client_init, &handle_, replies_.gid().data);
}

int64_t Client::send(const void* request) {
  int64_t sequence = 0;
  requests_.write([&] { return petrel_client_send(core(), request, &sequence); });
  return sequence > 0 ? sequence : --last_unsent_;
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_client_t* rmw_create_client(const rmw_node_t* node,
                                const rosidl_service_type_support_t* type_support, const char* name,
                                const rmw_qos_profile_t* qos) {
  return guarded_handle([&] {
    return (new Client(Node::from(node), name, ServiceTopics::from(type_support, name, qos)))
        ->handle();
  });
}

rmw_ret_t rmw_destroy_client(rmw_node_t* node, rmw_client_t* client) {
  return destroy_on_node<Client>(node, client);
}

rmw_ret_t rmw_send_request(const rmw_client_t* client, const void* request, int64_t* sequence) {
  return guarded([&] {
    RMW_PETREL_ARG(sequence);
    *sequence = Client::from(client).send(RMW_PETREL_ARG(request));
    RMW_PETREL_SERVICE_TRACEPOINT(rmw_send_request, client, request, *sequence);
  });
}

rmw_ret_t rmw_take_response(const rmw_client_t* client, rmw_service_info_t* info, void* response,
                            bool* taken) {
  return guarded([&] {
    RMW_PETREL_ARG(taken);
    *taken = take_call(petrel_client_reader(Client::from(client).core()), info, response);
    RMW_PETREL_SERVICE_TRACEPOINT(rmw_take_response, client, response,
                                  *taken ? info->request_id.sequence_number : 0,
                                  *taken ? info->source_timestamp : 0, *taken);
  });
}

rmw_ret_t rmw_service_server_is_available(const rmw_node_t* node, const rmw_client_t* client,
                                          bool* is_available) {
  return guarded([&] {
    if (node == nullptr || client == nullptr || is_available == nullptr) {
      fail(kDisputedNull, "node, client or is_available is null");
    }
    Node::from(node);
    check(petrel_client_is_available(Client::from(client).core(), is_available));
  });
}

rmw_ret_t rmw_client_set_on_new_response_callback(rmw_client_t* client,
                                                  rmw_event_callback_t callback,
                                                  const void* user_data) {
  return guarded([&] {
    Client::from(client).replies().set_callback(PETREL_DATA_AVAILABLE, callback, user_data);
  });
}

rmw_ret_t rmw_client_request_publisher_get_actual_qos(const rmw_client_t* client,
                                                      rmw_qos_profile_t* qos) {
  return guarded([&] { *RMW_PETREL_ARG(qos) = Client::from(client).requests().qos(); });
}

rmw_ret_t rmw_client_response_subscription_get_actual_qos(const rmw_client_t* client,
                                                          rmw_qos_profile_t* qos) {
  return guarded([&] { *RMW_PETREL_ARG(qos) = Client::from(client).replies().qos(); });
}

// The reply reader's, since that is what a request tells its server.
rmw_ret_t rmw_get_gid_for_client(const rmw_client_t* client, rmw_gid_t* gid) {
  return guarded([&] { *RMW_PETREL_ARG(gid) = Client::from(client).replies().gid(); });
}
