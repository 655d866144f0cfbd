#include "publisher.hpp"

#include <rmw/get_network_flow_endpoints.h>
#include <rmw/rmw.h>
#include <tracetools/tracetools.h>

#include "qos.hpp"

namespace rmw_petrel {
namespace {

/// A larger loan that is used again keeps its old values, so that its cost does not grow with size.
constexpr size_t kLargestResetLoan = 4096;

Owned<petrel_writer_t> create_writer(const Context& context, const Topic& topic) {
  const petrel_writer_config_t config{topic.core_qos(kWriter), {}, PETREL_NATIVE_ENDIAN, {}};
  return create<petrel_writer_t>(petrel_writer_new, context.publisher(), topic.handle(), &config);
}

/// The source timestamp of a message. Traces link a publication to its takes by it.
int64_t stamp([[maybe_unused]] const rmw_publisher_t* publisher, const void* message) {
  RMW_PETREL_ARG(message);
  const int64_t now = wall_clock();
  TRACETOOLS_TRACEPOINT(rmw_publish, publisher, message, now);
  return now;
}

const Publisher& lender(const rmw_publisher_t* publisher) {
  const Publisher& self = Publisher::from(publisher);
  require_loans(publisher->can_loan_messages);
  return self;
}

}  // namespace

Publisher::Publisher(const Node& node, const char* name, const Topic& topic,
                     std::shared_ptr<const MessageType> type,
                     const rmw_publisher_options_t& options)
    : Dependent(node),
      writer_(create_writer(*node.context(), topic)),
      endpoint_(node, topic, petrel_writer_endpoint(writer()), kWriter),
      type_(std::move(type)),
      name_(name) {
  handle_.topic_name = name_.c_str();
  handle_.options = options;
  handle_.can_loan_messages = petrel_topic_can_loan(topic.handle());
  TRACETOOLS_TRACEPOINT(rmw_publisher_init, &handle_, endpoint_.gid().data);
}

void* Publisher::lend() const {
  void* message = nullptr;
  bool is_fresh = false;
  check(petrel_writer_loan(writer(), &message, &is_fresh));
  if (is_fresh || type_->native_size <= kLargestResetLoan) {
    type_->init(message);
  }
  return message;
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_publisher_t* rmw_create_publisher(const rmw_node_t* node,
                                      const rosidl_message_type_support_t* type_support,
                                      const char* name, const rmw_qos_profile_t* qos,
                                      const rmw_publisher_options_t* options) {
  return guarded_handle([&] {
    const Node& owner = Node::from(node);
    valid_topic_name(name, RMW_PETREL_ARG(qos)->avoid_ros_namespace_conventions);
    refuse_unique_flows(RMW_PETREL_ARG(options)->require_unique_network_flow_endpoints);
    const auto type = message_type(type_support);
    const Topic topic =
        typed_topic(kMessages, name, resolve_topic_qos(node, name, kWriter, *qos), *type);
    return (new Publisher(owner, name, topic, type, *options))->handle();
  });
}

rmw_ret_t rmw_destroy_publisher(rmw_node_t* node, rmw_publisher_t* publisher) {
  return destroy_on_node<Publisher>(node, publisher);
}

rmw_ret_t rmw_publish(const rmw_publisher_t* publisher, const void* message,
                      rmw_publisher_allocation_t*) {
  return guarded([&] {
    const Publisher& self = Publisher::from(publisher);
    self.write(petrel_writer_write, message, stamp(publisher, message));
  });
}

rmw_ret_t rmw_publish_serialized_message(const rmw_publisher_t* publisher,
                                         const rmw_serialized_message_t* message,
                                         rmw_publisher_allocation_t*) {
  return guarded([&] {
    const Publisher& self = Publisher::from(publisher);
    const int64_t now = stamp(publisher, message);
    self.write(petrel_writer_write_serialized, message->buffer, message->buffer_length, now);
  });
}

rmw_ret_t rmw_borrow_loaned_message(const rmw_publisher_t* publisher,
                                    const rosidl_message_type_support_t* type_support,
                                    void** message) {
  return guarded([&] {
    const Publisher& self = lender(publisher);
    RMW_PETREL_ARG(type_support);
    empty_loan(message);
    *message = self.lend();
  });
}

rmw_ret_t rmw_publish_loaned_message(const rmw_publisher_t* publisher, void* message,
                                     rmw_publisher_allocation_t*) {
  return guarded([&] {
    const Publisher& self = lender(publisher);
    self.write(petrel_writer_write_loan, message, stamp(publisher, message));
  });
}

rmw_ret_t rmw_return_loaned_message_from_publisher(const rmw_publisher_t* publisher,
                                                   void* message) {
  return guarded([&] {
    const Publisher& self = lender(publisher);
    check(petrel_writer_return_loan(self.writer(), RMW_PETREL_ARG(message)));
  });
}

rmw_ret_t rmw_publisher_assert_liveliness(const rmw_publisher_t* publisher) {
  return guarded(
      [&] { check_sent(petrel_writer_assert_liveliness(Publisher::from(publisher).writer())); });
}

rmw_ret_t rmw_publisher_wait_for_all_acked(const rmw_publisher_t* publisher, rmw_time_t timeout) {
  return guarded([&] {
    const petrel_writer_t* writer = Publisher::from(publisher).writer();
    const bool in_time =
        succeeded(petrel_writer_wait_for_acknowledgments(writer, to_nanoseconds(timeout)));
    return in_time ? RMW_RET_OK : RMW_RET_TIMEOUT;
  });
}

rmw_ret_t rmw_publisher_count_matched_subscriptions(const rmw_publisher_t* publisher,
                                                    size_t* count) {
  return guarded(
      [&] { *RMW_PETREL_ARG(count) = Publisher::from(publisher).endpoint().matched_count(); });
}

rmw_ret_t rmw_publisher_get_actual_qos(const rmw_publisher_t* publisher, rmw_qos_profile_t* qos) {
  return guarded([&] { *RMW_PETREL_ARG(qos) = Publisher::from(publisher).endpoint().qos(); });
}

rmw_ret_t rmw_get_gid_for_publisher(const rmw_publisher_t* publisher, rmw_gid_t* gid) {
  return guarded([&] { *RMW_PETREL_ARG(gid) = Publisher::from(publisher).endpoint().gid(); });
}

rmw_ret_t rmw_publisher_get_network_flow_endpoints(const rmw_publisher_t* publisher,
                                                   rcutils_allocator_t* allocator,
                                                   rmw_network_flow_endpoint_array_t* flows) {
  return guarded(
      [&] { Publisher::from(publisher).endpoint().get_network_flows(allocator, flows); });
}
