#include "executor.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {

void latch(const Options& options) {
  Session session("latch");
  const auto sample = make_filled_sample(options);
  const rmw_qos_profile_t qos = qos_from(options);
  rmw_publisher_t* publisher = session.publisher(sample->type(), "/latched", qos);
  for (uint64_t label = 0; label < qos.depth; ++label) {
    sample->set_label(label);
    RMW_OK(rmw_publish, publisher, sample->message(), nullptr);
  }
  report("ready");
  await_stop();
}

void late_joiner(const Options& options) {
  Session session("late_joiner");
  const auto expected = make_filled_sample(options);
  const auto received = make_sample(options);
  const rmw_qos_profile_t qos = qos_from(options);
  measure(options, [&](uint64_t) {
    const Nanos start = now();
    rmw_subscription_t* subscription = session.subscription(expected->type(), "/latched", qos);
    auto executor = executor_for(session, subscription, options);
    for (uint64_t label = 0; label < qos.depth; ++label) {
      executor->wait_and([&] { return take(subscription, received->message()); });
      expected->set_label(label);
      require(received->equals(*expected), "the history differs from what was published");
    }
    const Nanos elapsed = now() - start;
    executor.reset();
    session.destroy_newest();
    return elapsed;
  });
}

}  // namespace bench
