// Loaned messages. The writer touches only the two ends of a message, so what grows with the size
// is the rmw's own work. The reader confirms each label, which also keeps the two in step.
#include <petrel_bench/msg/plain_large.hpp>
#include <petrel_bench/msg/plain_small.hpp>
#include <rosidl_typesupport_cpp/message_type_support.hpp>

#include "executor.hpp"
#include "roles.hpp"

namespace bench {
namespace {

using petrel_bench::msg::PlainLarge;
using petrel_bench::msg::PlainSmall;
using rosidl_typesupport_cpp::get_message_type_support_handle;

/// Transient-local, so that no label is lost while the two ends match.
rmw_qos_profile_t confirmation_qos() {
  rmw_qos_profile_t qos = rmw_qos_profile_default;
  qos.durability = RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL;
  return qos;
}

template <class Plain>
void write_loans(const Options& options) {
  Session session("loan_writer");
  const MessageType type = get_message_type_support_handle<Plain>();
  rmw_publisher_t* publisher = session.publisher(type, "/loans", qos_from(options));
  if (!publisher->can_loan_messages) unsupported("the publisher cannot loan");
  rmw_subscription_t* confirmations = session.subscription(
      get_message_type_support_handle<PlainSmall>(), "/confirmed", confirmation_qos());
  const auto executor = executor_for(session, confirmations, options);
  const auto await_confirmation = [&](uint64_t label) {
    PlainSmall confirmation;
    executor->wait_and([&] { return take(confirmations, &confirmation); });
    require(confirmation.label == label, "the reader got another message");
  };
  poll_until([&] { return matches(publisher) > 0; });
  await_confirmation(0);
  measure(options, [&](uint64_t label) {
    const Nanos start = now();
    void* loan = nullptr;
    RMW_OK(rmw_borrow_loaned_message, publisher, type, &loan);
    static_cast<Plain*>(loan)->label = static_cast<Plain*>(loan)->label_again = label;
    RMW_OK(rmw_publish_loaned_message, publisher, loan, nullptr);
    const Nanos elapsed = now() - start;
    await_confirmation(label);
    return elapsed;
  });
}

template <class Plain>
void read_loans(const Options& options) {
  Session session("loan_reader");
  rmw_subscription_t* subscription =
      session.subscription(get_message_type_support_handle<Plain>(), "/loans", qos_from(options));
  rmw_publisher_t* confirmations = session.publisher(get_message_type_support_handle<PlainSmall>(),
                                                     "/confirmed", confirmation_qos());
  const auto executor = executor_for(session, subscription, options);
  const auto confirm = [&](const Plain& message) {
    require(message.label == message.label_again, "a message's two ends differ");
    PlainSmall confirmation;
    confirmation.label = message.label;
    RMW_OK(rmw_publish, confirmations, &confirmation, nullptr);
  };
  // rcl takes a copy unless the user opts in to loaned subscriptions.
  const auto message = std::make_unique<Plain>();
  report("ready");
  poll_until([&] { return matches(subscription) > 0; });
  confirm(*message);
  while (executor->wait()) {
    if (take(subscription, message.get())) confirm(*message);
  }
}

bool is_large(const Options& options) {
  const size_t size = options.number("size");
  require(size == sizeof(PlainSmall) || size == sizeof(PlainLarge), "no plain type has that size");
  return size == sizeof(PlainLarge);
}

}  // namespace

void loan_writer(const Options& options) {
  is_large(options) ? write_loans<PlainLarge>(options) : write_loans<PlainSmall>(options);
}

void loan_reader(const Options& options) {
  is_large(options) ? read_loans<PlainLarge>(options) : read_loans<PlainSmall>(options);
}

}  // namespace bench
