// A crowd of processes. Each publishes and subscribes on one topic shared by all, as ROS nodes do
// on /parameter_events. Its other endpoints are publishers, and subscriptions to its neighbour's.
#include "executor.hpp"
#include "queries.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

std::string member(size_t index) { return "member" + std::to_string(index); }

std::string topic(size_t index, size_t number) {
  return "/" + member(index) + "/topic" + std::to_string(number);
}

}  // namespace

void crowd_member(const Options& options) {
  const size_t index = options.number("index");
  const size_t processes = options.number("processes");
  const size_t endpoints = options.number("endpoints");
  const MessageType type = make_sample(options)->type();
  const rmw_qos_profile_t qos = qos_from(options);
  report("ready");
  await_go();

  Session session(member(index));
  rmw_publisher_t* shared_out = session.publisher(type, "/shared", qos);
  rmw_subscription_t* shared_in = session.subscription(type, "/shared", qos);
  Waitables inputs;
  inputs.subscriptions.push_back(shared_in->data);
  for (size_t number = 1; number < endpoints / 2; ++number) {
    session.publisher(type, topic(index, number), qos);
    inputs.subscriptions.push_back(
        session.subscription(type, topic((index + 1) % processes, number), qos)->data);
  }

  // A member once seen whole is not asked about again, so that checking stays cheap.
  size_t known = 0;
  const auto sees_everything = [&] {
    if (matches(shared_out) < processes || matches(shared_in) < processes) return false;
    while (known < processes && endpoints_of(session.node(), member(known)) == endpoints) ++known;
    return known == processes;
  };
  {
    // A match can follow the graph event that announced it, so look again after a while.
    constexpr rmw_time_t kLookAgain{0, 50 * kMillisecond};
    void* graph_guard = RMW(rmw_node_get_graph_guard_condition)(session.node())->data;
    const auto graph = wait_set_executor(session, {{}, {}, {}, {graph_guard}}, &kLookAgain);
    if (!sees_everything()) graph->wait_and(sees_everything);
  }
  report("result", {{"finished", {now()}}});

  const auto executor = wait_set_executor(session, std::move(inputs));
  while (executor->wait()) {
  }
}

}  // namespace bench
