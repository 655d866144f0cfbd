// The ways to take a message from a subscription.
#include <rmw/dynamic_message_type_support.h>
#include <rmw/rmw.h>
#include <tracetools/tracetools.h>

#include "dynamic_message.hpp"
#include "serialization.hpp"
#include "subscription.hpp"

namespace rmw_petrel {
namespace {

// Each of these takes one sample into a form of message, and says whether there was one.

bool take_into(const rmw_subscription_t&, const petrel_reader_t* reader, void* message,
               petrel_sample_info_t& sample) {
  return succeeded(petrel_reader_take(reader, message, &sample));
}

bool take_into(const rmw_subscription_t&, const petrel_reader_t* reader,
               rmw_serialized_message_t* message, petrel_sample_info_t& sample) {
  const auto copy = [&](const uint8_t* data, size_t len) {
    std::memcpy(resized(*message, len), data, len);
  };
  return visited(petrel_reader_take_serialized, reader, copy, &sample);
}

bool take_into(const rmw_subscription_t& subscription, const petrel_reader_t* reader, void** loan,
               petrel_sample_info_t& sample) {
  require_loans(subscription.can_loan_messages);
  return succeeded(petrel_reader_take_loan(reader, empty_loan(loan), &sample));
}

bool take_into(const rmw_subscription_t&, const petrel_reader_t* reader,
               rosidl_dynamic_typesupport_dynamic_data_t* message, petrel_sample_info_t& sample) {
  return take_dynamic(reader, *message, sample);
}

/// Traces know a message by the address at which the application sees it.
const void* traced_address(const void* message) { return message; }
const void* traced_address(void** loan) { return *loan; }

void trace_take([[maybe_unused]] const rmw_subscription_t* subscription,
                [[maybe_unused]] const void* message,
                [[maybe_unused]] const petrel_sample_info_t& sample, [[maybe_unused]] bool taken) {
  TRACETOOLS_TRACEPOINT(rmw_take, subscription, message, sample.source_timestamp, taken);
}

rmw_message_info_t message_info(const petrel_sample_info_t& sample) {
  rmw_message_info_t info{
      sample.source_timestamp,   sample.reception_timestamp, static_cast<uint64_t>(sample.sequence),
      sample.reception_sequence, {kIdentifier, {}},          false};
  Guid::read(sample.writer.bytes).write(info.publisher_gid.data);
  return info;
}

template <class Message>
rmw_ret_t take(const rmw_subscription_t* subscription, Message* message, bool* taken,
               rmw_message_info_t* info) {
  return guarded([&] {
    RMW_PETREL_ARG(taken);
    RMW_PETREL_ARG(info);
    const petrel_reader_t* reader = Subscription::from(subscription).reader();
    petrel_sample_info_t sample{};
    *taken = take_into(*subscription, reader, RMW_PETREL_ARG(message), sample);
    trace_take(subscription, traced_address(message), sample, *taken);
    if (*taken) {
      *info = message_info(sample);
    }
  });
}

template <class Message>
rmw_ret_t take(const rmw_subscription_t* subscription, Message* message, bool* taken) {
  rmw_message_info_t unused;
  return take(subscription, message, taken, &unused);
}

}  // namespace
}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_take(const rmw_subscription_t* subscription, void* message, bool* taken,
                   rmw_subscription_allocation_t*) {
  return take(subscription, message, taken);
}

rmw_ret_t rmw_take_with_info(const rmw_subscription_t* subscription, void* message, bool* taken,
                             rmw_message_info_t* info, rmw_subscription_allocation_t*) {
  return take(subscription, message, taken, info);
}

rmw_ret_t rmw_take_serialized_message(const rmw_subscription_t* subscription,
                                      rmw_serialized_message_t* message, bool* taken,
                                      rmw_subscription_allocation_t*) {
  return take(subscription, message, taken);
}

rmw_ret_t rmw_take_serialized_message_with_info(const rmw_subscription_t* subscription,
                                                rmw_serialized_message_t* message, bool* taken,
                                                rmw_message_info_t* info,
                                                rmw_subscription_allocation_t*) {
  return take(subscription, message, taken, info);
}

rmw_ret_t rmw_take_loaned_message(const rmw_subscription_t* subscription, void** loan, bool* taken,
                                  rmw_subscription_allocation_t*) {
  return take(subscription, loan, taken);
}

rmw_ret_t rmw_take_loaned_message_with_info(const rmw_subscription_t* subscription, void** loan,
                                            bool* taken, rmw_message_info_t* info,
                                            rmw_subscription_allocation_t*) {
  return take(subscription, loan, taken, info);
}

rmw_ret_t rmw_take_dynamic_message(const rmw_subscription_t* subscription,
                                   rosidl_dynamic_typesupport_dynamic_data_t* message, bool* taken,
                                   rmw_subscription_allocation_t*) {
  return take(subscription, message, taken);
}

rmw_ret_t rmw_take_dynamic_message_with_info(const rmw_subscription_t* subscription,
                                             rosidl_dynamic_typesupport_dynamic_data_t* message,
                                             bool* taken, rmw_message_info_t* info,
                                             rmw_subscription_allocation_t*) {
  return take(subscription, message, taken, info);
}

rmw_ret_t rmw_take_sequence(const rmw_subscription_t* subscription, size_t count,
                            rmw_message_sequence_t* messages, rmw_message_info_sequence_t* infos,
                            size_t* taken, rmw_subscription_allocation_t*) {
  return guarded([&] {
    const petrel_reader_t* reader = Subscription::from(subscription).reader();
    RMW_PETREL_ARG(taken);
    if (count == 0 || count > RMW_PETREL_ARG(messages)->capacity ||
        count > RMW_PETREL_ARG(infos)->capacity) {
      fail(RMW_RET_INVALID_ARGUMENT, "count must be between 1 and the capacity of both sequences");
    }
    std::vector<petrel_sample_info_t> samples(count);
    *taken = 0;
    if (succeeded(petrel_reader_take_many(reader, messages->data, count, samples.data(), taken)) &&
        *taken > 0) {
      messages->size = infos->size = *taken;
    }
    for (size_t i = 0; i < *taken; ++i) {
      trace_take(subscription, messages->data[i], samples[i], true);
      infos->data[i] = message_info(samples[i]);
    }
  });
}

rmw_ret_t rmw_return_loaned_message_from_subscription(const rmw_subscription_t* subscription,
                                                      void* loan) {
  return guarded([&] {
    const petrel_reader_t* reader = Subscription::from(subscription).reader();
    require_loans(subscription->can_loan_messages);
    check(petrel_reader_return_loan(reader, RMW_PETREL_ARG(loan)));
  });
}
