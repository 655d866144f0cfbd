// Keep-all streams. Writer w labels its messages w * kWriterSpan + 0, 1, 2 and so on, and ends with
// one whose label also has kLast added.
#include <rmw/error_handling.h>

#include "executor.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

// Multiples of kKinds, so that neither changes which messages a filter passes.
constexpr uint64_t kWriterSpan = 10'000'000'000;
constexpr uint64_t kLast = kWriterSpan / 2;

/// A full keep-all history may refuse a message for a while; the process's alarm bounds this.
void publish_insistently(rmw_publisher_t* publisher, Sample& sample, uint64_t label) {
  sample.set_label(label);
  while (RMW(rmw_publish)(publisher, sample.message(), nullptr) != RMW_RET_OK) {
    check(!stopping(), "rmw_publish");
    rmw_reset_error();
  }
}

}  // namespace

void flood(const Options& options) {
  Session session("flood");
  const auto sample = make_filled_sample(options);
  std::vector<rmw_publisher_t*> publishers(options.number("writers", 1));
  for (auto& publisher : publishers)
    publisher = session.publisher(sample->type(), "/stream", qos_from(options));
  for (auto* publisher : publishers) poll_until([&] { return matches(publisher) > 0; });
  const uint64_t first_writer = options.number("index") * publishers.size();
  const auto publish_on_each = [&](uint64_t sequence) {
    for (size_t i = 0; i < publishers.size(); ++i) {
      publish_insistently(publishers[i], *sample, (first_writer + i) * kWriterSpan + sequence);
    }
  };
  report("ready");
  await_go();
  uint64_t sequence = 0;
  for (const Nanos end = now() + options.duration(); now() < end;) {
    for (uint64_t i = 0; i < kKinds; ++i) publish_on_each(sequence++);
  }
  publish_on_each(sequence + kLast);
  await_stop();
}

void drain(const Options& options) {
  Session session("drain");
  const auto expected = make_filled_sample(options);
  const auto received = make_sample(options);
  rmw_subscription_t* subscription =
      session.subscription(expected->type(), "/stream", qos_from(options),
                           options.flag("filter") ? "kind = 0" : nullptr);
  // Where the rmw cannot filter, every message arrives, and the application would have to.
  const uint64_t step = subscription->is_cft_enabled ? kKinds : 1;
  const auto executor = executor_for(session, subscription, options);
  std::vector<uint64_t> next(options.number("writers", 1) * options.number("processes", 1));
  poll_until([&] { return matches(subscription) == next.size(); });
  report("ready");

  int64_t published = 0;
  for (size_t finished = 0; finished < next.size();) {
    executor->wait_and([&] { return take(subscription, received->message()); });
    const uint64_t label = received->label();
    uint64_t& sequence = next.at(label / kWriterSpan);
    require(label % kLast == sequence, "a message was lost, repeated or out of order");
    expected->set_label(label);
    require(received->equals(*expected), "a message differs from what was sent");
    if (label % kWriterSpan >= kLast) {
      ++finished;
      published += sequence + 1;
    }
    sequence += step;
  }
  report("result", {{"published", {published}},
                    {"finished", {now()}},
                    {"filtered", {subscription->is_cft_enabled}}});
  await_stop();
}

}  // namespace bench
