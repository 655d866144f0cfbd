// A camera and its viewers. A frame's label is the time at which it was published.
#include <sensor_msgs/msg/image.hpp>

#include "executor.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

/// Reads one word a page: comparing megabytes would hold up the other viewers on a small machine.
bool pages_carry_label(Sample& frame, size_t size) {
  const auto& data = static_cast<sensor_msgs::msg::Image*>(frame.message())->data;
  const uint64_t label = frame.label();
  for (size_t i = 0; i + sizeof label <= data.size(); i += kLabelStride) {
    if (std::memcmp(&data[i], &label, sizeof label) != 0) return false;
  }
  return data.size() == size;
}

}  // namespace

void camera(const Options& options) {
  Session session("camera");
  const auto frame = make_filled_sample(options);
  rmw_publisher_t* publisher = session.publisher(frame->type(), "/frames", qos_from(options));
  const size_t viewers = options.number("viewers");
  poll_until([&] { return matches(publisher) == viewers; });
  measure(options, [&](uint64_t) {
    const Nanos label = now();
    frame->set_label(label);
    RMW_OK(rmw_publish, publisher, frame->message(), nullptr);
    return label;
  });
  await_stop();
}

void viewer(const Options& options) {
  Session session("viewer");
  const auto frame = make_sample(options);
  const auto expected = make_filled_sample(options);
  const size_t size = options.number("size");
  rmw_subscription_t* subscription =
      session.subscription(frame->type(), "/frames", qos_from(options));
  const auto executor = executor_for(session, subscription, options);
  Series labels;
  Series ages;
  const auto compare_whole_frame = [&] {
    expected->set_label(frame->label());
    require(frame->equals(*expected), "a frame differs from what was sent");
  };
  report("ready");
  while (executor->wait()) {
    if (!take(subscription, frame->message())) continue;
    const Nanos label = frame->label();
    ages.push_back(now() - label);
    require(labels.empty() || label > labels.back(), "a frame was repeated or out of order");
    require(pages_carry_label(*frame, size), "a frame has a page of another frame");
    if (labels.empty()) compare_whole_frame();
    labels.push_back(label);
  }
  require(!labels.empty(), "no frame arrived");
  compare_whole_frame();
  report("result", {{"labels", labels}, {"ages", ages}});
}

}  // namespace bench
