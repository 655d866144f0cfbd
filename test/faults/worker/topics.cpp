// Streams of numbered samples. With option `loan` they are 4 MB, and lent on both sides.
#include <rmw/error_handling.h>

#include <cstdio>
#include <petrel_bench/msg/plain_large.hpp>
#include <rosidl_typesupport_cpp/message_type_support.hpp>
#include <std_msgs/msg/u_int8_multi_array.hpp>

#include "activity.hpp"

namespace faults {
namespace {

using Bytes = std_msgs::msg::UInt8MultiArray;
using Plain = petrel_bench::msg::PlainLarge;

/// Stands for the writers that send one sample each, in no order among them.
constexpr uint64_t kPassingWriter = 0;

MessageType type_of(const Activity& activity) {
  using rosidl_typesupport_cpp::get_message_type_support_handle;
  return activity.options.flag("loan") ? get_message_type_support_handle<Plain>()
                                       : get_message_type_support_handle<Bytes>();
}

auto new_publisher(const Activity& activity, const std::string& topic) {
  const auto qos = activity.qos();
  const auto options = rmw_get_default_publisher_options();
  return activity.own(
      RMW(rmw_create_publisher)(activity.node, type_of(activity), topic.c_str(), &qos, &options),
      RMW(rmw_destroy_publisher));
}

auto new_subscription(const Activity& activity, const std::string& topic) {
  const auto qos = activity.qos();
  const auto options = rmw_get_default_subscription_options();
  return activity.own(
      RMW(rmw_create_subscription)(activity.node, type_of(activity), topic.c_str(), &qos, &options),
      RMW(rmw_destroy_subscription));
}

/// Spends option `hold_ms` on a sample, as a slow application would.
void hold(const Activity& activity) {
  sleep_until(now() + activity.options.number("hold_ms") * kMillisecond);
}

void send(Activity& activity, const rmw_publisher_t* publisher, const Bytes& message) {
  while (RMW(rmw_publish)(publisher, &message, nullptr) != RMW_RET_OK) {
    // A full keep-all history refuses a message until its readers catch up.
    const bool tries_again = activity.options.flag("keep_all") && !activity.is_stopping();
    if (!activity.options.flag("keep_all")) {
      std::fprintf(stderr, "%s\n", rmw_get_error_string().str);
    }
    rmw_reset_error();
    if (!tries_again) return activity.add("refused");
  }
  activity.add("sent");
}

/// Counts what is wrong with a stream. The last sample of each writer is remembered.
class Auditor {
 public:
  explicit Auditor(Activity& activity) : activity_(activity) {}

  void examine(const uint8_t* bytes, size_t size, const rmw_message_info_t& info, Nanos arrival) {
    Stamp stamp;
    if (!read_stamp(bytes, size, stamp)) return activity_.add("damaged");
    if (stamp.writer == kPassingWriter) return activity_.add("received");
    int64_t& next = next_.try_emplace(stamp.writer, stamp.sequence).first->second;
    if (stamp.sequence < next) return activity_.add("repeated");
    activity_.add("skipped", stamp.sequence - next);
    next = stamp.sequence + 1;
    if (activity_.options.flag("record")) {
      activity_.append("times", stamp.sent);
      activity_.append("ages", arrival - stamp.sent);
    }
    activity_.set("writers", next_.size());
    activity_.set("newest", stamp.sent);
    activity_.set("wall_time", info.source_timestamp);
    activity_.add("received");
  }

 private:
  Activity& activity_;
  std::map<uint64_t, int64_t> next_;
};

}  // namespace

/// Starts once option `readers` are matched, and stays after its last sample.
void publish(Activity& activity) {
  const auto publisher = new_publisher(activity, activity.topic());
  activity.set_matches([&] { return matches(publisher.get()); });
  const size_t readers = activity.options.number("readers");
  poll_until([&] { return matches(publisher.get()) >= readers || activity.is_stopping(); });
  const uint64_t writer = new_writer_id();
  Bytes message;
  message.data.resize(activity.options.number("size", 64));
  for (int64_t sequence = 0; activity.tick(); ++sequence) {
    if (activity.options.flag("loan")) {
      void* loan = nullptr;
      RMW_OK(rmw_borrow_loaned_message, publisher.get(), type_of(activity), &loan);
      fill(static_cast<uint8_t*>(loan), sizeof(Plain), writer, sequence);
      hold(activity);
      RMW_OK(rmw_publish_loaned_message, publisher.get(), loan, nullptr);
      activity.add("sent");
    } else {
      fill(message.data.data(), message.data.size(), writer, sequence);
      send(activity, publisher.get(), message);
    }
  }
  while (!activity.is_stopping()) activity.wait(nullptr, nullptr);
  activity.set_matches(nullptr);
}

void subscribe(Activity& activity) {
  const auto subscription = new_subscription(activity, activity.topic());
  activity.set_matches([&] { return matches(subscription.get()); });
  Auditor auditor(activity);
  Bytes message;
  while (!activity.is_stopping()) {
    bool taken = false;
    void* loan = nullptr;
    rmw_message_info_t info = rmw_get_zero_initialized_message_info();
    if (activity.options.flag("loan")) {
      RMW_OK(rmw_take_loaned_message_with_info, subscription.get(), &loan, &taken, &info, nullptr);
    } else {
      RMW_OK(rmw_take_with_info, subscription.get(), &message, &taken, &info, nullptr);
    }
    if (!taken) {
      activity.wait(subscription.get(), nullptr);
      continue;
    }
    const Nanos arrival = now();
    hold(activity);
    if (loan != nullptr) {
      auditor.examine(static_cast<uint8_t*>(loan), sizeof(Plain), info, arrival);
      RMW_OK(rmw_return_loaned_message_from_subscription, subscription.get(), loan);
    } else {
      auditor.examine(message.data.data(), message.data.size(), info, arrival);
    }
  }
  activity.set_matches(nullptr);
}

/// Each tick creates and destroys a node, endpoints on the topic, and endpoints on a new topic.
void churn(Activity& activity) {
  Bytes message;
  message.data.resize(activity.options.number("size", 64));
  const uint64_t unique = new_writer_id();
  for (int64_t cycle = 0; activity.tick(); ++cycle) {
    rmw_node_t* node = RMW(rmw_create_node)(activity.node->context, "passing", "/");
    check(node != nullptr, "rmw_create_node");
    for (const auto& topic : {activity.topic(), "/once" + std::to_string(unique + cycle)}) {
      const auto subscription = new_subscription(activity, topic);
      const auto publisher = new_publisher(activity, topic);
      fill(message.data.data(), message.data.size(), kPassingWriter, cycle);
      RMW_OK(rmw_publish, publisher.get(), &message, nullptr);
    }
    RMW_OK(rmw_destroy_node, node);
    activity.add("cycles");
  }
}

}  // namespace faults
