#include "subscription.hpp"

#include <rmw/get_network_flow_endpoints.h>
#include <rmw/rmw.h>
#include <tracetools/tracetools.h>

#include "distro.hpp"
#include "dynamic_message.hpp"
#include "qos.hpp"

namespace rmw_petrel {
namespace {

petrel_filter_t core_filter(const rmw_subscription_content_filter_options_t* filter) {
  if (filter == nullptr) {
    return {};
  }
  const rcutils_string_array_t& parameters = filter->expression_parameters;
  return {filter->filter_expression, {parameters.data, parameters.size}};
}

bool has_filter(const petrel_reader_t* reader) {
  return visited(petrel_reader_filter, reader, [](const petrel_filter_t*) {});
}

Owned<petrel_reader_t> create_reader(const Context& context, const Topic& topic,
                                     const rmw_subscription_options_t& options) {
  const petrel_reader_config_t config{topic.core_qos(kReader),
                                      {},
                                      options.ignore_local_publications,
                                      core_filter(options.content_filter_options),
                                      false,
                                      {}};
  return create<petrel_reader_t>(petrel_reader_new, context.subscriber(), topic.handle(), &config);
}

}  // namespace

Subscription::Subscription(const Node& node, const char* name, const Topic& topic,
                           const rmw_subscription_options_t& options)
    : Dependent(node),
      reader_(create_reader(*node.context(), topic, options)),
      endpoint_(node, topic, petrel_reader_endpoint(reader()), kReader),
      name_(name) {
  handle_.topic_name = name_.c_str();
  handle_.options = options;
  handle_.can_loan_messages = petrel_topic_can_loan(topic.handle());
  handle_.is_cft_enabled = has_filter(reader());
  declare_filter_support(handle_);
  TRACETOOLS_TRACEPOINT(rmw_subscription_init, &handle_, endpoint_.gid().data);
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_subscription_t* rmw_create_subscription(const rmw_node_t* node,
                                            const rosidl_message_type_support_t* type_support,
                                            const char* name, const rmw_qos_profile_t* qos,
                                            const rmw_subscription_options_t* options) {
  return guarded_handle([&] {
    const Node& owner = Node::from(node);
    valid_topic_name(name, RMW_PETREL_ARG(qos)->avoid_ros_namespace_conventions);
    refuse_unique_flows(RMW_PETREL_ARG(options)->require_unique_network_flow_endpoints);
    const rmw_qos_profile_t actual = resolve_topic_qos(node, name, kReader, *qos);
    const Topic topic = is_dynamic(*RMW_PETREL_ARG(type_support))
                            ? dynamic_topic(name, actual, *type_support)
                            : typed_topic(kMessages, name, actual, *message_type(type_support));
    return (new Subscription(owner, name, topic, *options))->handle();
  });
}

rmw_ret_t rmw_destroy_subscription(rmw_node_t* node, rmw_subscription_t* subscription) {
  return destroy_on_node<Subscription>(node, subscription);
}

rmw_ret_t rmw_subscription_set_content_filter(
    rmw_subscription_t* subscription, const rmw_subscription_content_filter_options_t* options) {
  return guarded([&] {
    const petrel_reader_t* reader = Subscription::from(subscription).reader();
    const petrel_filter_t filter = core_filter(RMW_PETREL_ARG(options));
    check(petrel_reader_set_filter(reader, &filter));
    subscription->is_cft_enabled = has_filter(reader);
  });
}

rmw_ret_t rmw_subscription_get_content_filter(const rmw_subscription_t* subscription,
                                              rcutils_allocator_t* allocator,
                                              rmw_subscription_content_filter_options_t* options) {
  return guarded([&] {
    const petrel_reader_t* reader = Subscription::from(subscription).reader();
    valid_allocator(allocator);
    RMW_PETREL_ARG(options);
    const auto copy = [&](const petrel_filter_t* filter) {
      *options = rmw_get_zero_initialized_content_filter_options();
      check_ros(rmw_subscription_content_filter_options_init(
          filter->expression, filter->parameters.len,
          const_cast<const char**>(filter->parameters.items), allocator, options));
    };
    if (!visited(petrel_reader_filter, reader, copy)) {
      fail(RMW_RET_ERROR, "the subscription has no content filter");
    }
  });
}

rmw_ret_t rmw_subscription_set_on_new_message_callback(rmw_subscription_t* subscription,
                                                       rmw_event_callback_t callback,
                                                       const void* user_data) {
  return guarded([&] {
    Subscription::from(subscription)
        .endpoint()
        .set_callback(PETREL_DATA_AVAILABLE, callback, user_data);
  });
}

rmw_ret_t rmw_subscription_count_matched_publishers(const rmw_subscription_t* subscription,
                                                    size_t* count) {
  return guarded([&] {
    *RMW_PETREL_ARG(count) = Subscription::from(subscription).endpoint().matched_count();
  });
}

rmw_ret_t rmw_subscription_get_actual_qos(const rmw_subscription_t* subscription,
                                          rmw_qos_profile_t* qos) {
  return guarded([&] { *RMW_PETREL_ARG(qos) = Subscription::from(subscription).endpoint().qos(); });
}

rmw_ret_t rmw_subscription_get_network_flow_endpoints(const rmw_subscription_t* subscription,
                                                      rcutils_allocator_t* allocator,
                                                      rmw_network_flow_endpoint_array_t* flows) {
  return guarded(
      [&] { Subscription::from(subscription).endpoint().get_network_flows(allocator, flows); });
}
