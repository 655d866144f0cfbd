#include <optional>
#include <thread>

#include "executor.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

/// One end of the trip: a topic out, a topic in, and the executor that waits on it.
class End {
 public:
  End(Session& session, const Options& options, const char* out, const char* in)
      : options_(options),
        fresh_(options.flag("fresh")),
        received_(make_sample(options)),
        publisher_(session.publisher(received_->type(), out, qos_from(options))),
        subscription_(session.subscription(received_->type(), in, qos_from(options))),
        executor_(executor_for(session, subscription_, options)) {}

  void echo() {
    while (executor_->wait()) {
      if (receive()) send(*received_);
    }
  }

  void echo_serialized() {
    Serialized buffer;
    while (executor_->wait()) {
      bool taken = false;
      rmw_message_info_t info = rmw_get_zero_initialized_message_info();
      RMW_OK(rmw_take_serialized_message_with_info, subscription_, &buffer, &taken, &info, nullptr);
      if (taken) RMW_OK(rmw_publish_serialized_message, publisher_, &buffer, nullptr);
    }
  }

  /// A match seen here may not be seen there yet, so probe with label 0 until one comes back.
  void connect(Sample& probe) {
    poll_until([this] { return matches(publisher_) > 0 && matches(subscription_) > 0; });
    probe.set_label(0);
    Nanos next_probe = 0;
    poll_until([&] {
      if (now() >= next_probe) {
        send(probe);
        next_probe = now() + 100 * kMillisecond;
      }
      return receive();
    });
  }

  Nanos trip(Sample& request, uint64_t label) {
    request.set_label(label);
    const Nanos start = now();
    send(request);
    executor_->wait_and([this] { return receive() && received_->label() != 0; });
    const Nanos elapsed = now() - start;
    require(received_->equals(request), "the reply differs from the request");
    return elapsed;
  }

 private:
  void send(Sample& sample) { RMW_OK(rmw_publish, publisher_, sample.message(), nullptr); }

  bool receive() {
    // rclcpp allocates a message for each take unless it is given a memory strategy.
    if (fresh_) received_ = make_sample(options_);
    return take(subscription_, received_->message());
  }

  const Options& options_;
  bool fresh_;
  std::unique_ptr<Sample> received_;
  rmw_publisher_t* publisher_;
  rmw_subscription_t* subscription_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace

void ping(const Options& options) {
  Session session("ping");
  End end(session, options, "/ping", "/pong");
  std::optional<End> own_pong;
  std::thread own_pong_thread;
  if (options.flag("one_process")) {
    own_pong.emplace(session, options, "/pong", "/ping");
    own_pong_thread = std::thread([&] { own_pong->echo(); });
  }
  const auto request = make_filled_sample(options);
  end.connect(*request);
  // Discovery of the idle subscriptions is not part of a trip.
  poll_until([&] {
    size_t count = 0;
    const std::string last = "/idle/topic" + std::to_string(options.number("idle", 1) - 1);
    RMW_OK(rmw_count_subscribers, session.node(), last.c_str(), &count);
    return !options.flag("idle") || count == 2;
  });
  measure(options, [&](uint64_t label) { return end.trip(*request, label); });
  if (own_pong) own_pong_thread.join();
}

void pong(const Options& options) {
  Session session("pong");
  End end(session, options, "/pong", "/ping");
  report("ready");
  options.flag("serialized") ? end.echo_serialized() : end.echo();
}

}  // namespace bench
