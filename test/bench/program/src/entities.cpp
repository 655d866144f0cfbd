// One process with many nodes, each of which publishes and subscribes on topics of its own.
#include <rmw/get_topic_endpoint_info.h>
#include <rmw/get_topic_names_and_types.h>

#include "queries.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

constexpr size_t kEndpointsPerNode = 100;

std::string topic(size_t number) { return "/topic" + std::to_string(number); }

size_t count_publishers(const rmw_node_t* node) {
  size_t count = 0;
  RMW_OK(rmw_count_publishers, node, topic(0).c_str(), &count);
  return count;
}

size_t describe_publishers(const rmw_node_t* node) {
  rcutils_allocator_t allocator = rcutils_get_default_allocator();
  auto found = rmw_get_zero_initialized_topic_endpoint_info_array();
  RMW_OK(rmw_get_publishers_info_by_topic, node, &allocator, topic(0).c_str(), false, &found);
  const size_t count = found.size;
  check(rmw_topic_endpoint_info_array_fini(&found, &allocator) == RMW_RET_OK, "endpoint info");
  return count;
}

size_t list_topics(const rmw_node_t* node) {
  return count_names([&](auto* allocator, auto* found) {
    return RMW(rmw_get_topic_names_and_types)(node, allocator, false, found);
  });
}

size_t describe_node(const rmw_node_t* node) { return endpoints_of(node, "node0"); }

Series time_query(size_t (*query)(const rmw_node_t*), const rmw_node_t* node, size_t expected) {
  poll_until([&] { return query(node) == expected; });
  Series times(9);
  for (Nanos& time : times) {
    const Nanos start = now();
    require(query(node) == expected, "a graph query gave a wrong answer");
    time = now() - start;
  }
  return times;
}

}  // namespace

void entities(const Options& options) {
  const size_t topics = options.number("endpoints") / 2;
  const MessageType type = make_sample(options)->type();
  const rmw_qos_profile_t qos = qos_from(options);
  auto session = std::make_unique<Session>("asker");
  const rmw_node_t* asker = session->node();
  std::map<std::string, Series> times;

  Nanos start = now();
  for (size_t number = 0; number < topics; ++number) {
    if (2 * number % kEndpointsPerNode == 0)
      session->add_node("node" + std::to_string(2 * number / kEndpointsPerNode));
    session->publisher(type, topic(number), qos);
    session->subscription(type, topic(number), qos);
  }
  times["create"] = {now() - start};
  times["list topics"] = time_query(list_topics, asker, topics);
  times["count publishers"] = time_query(count_publishers, asker, 1);
  times["describe publishers"] = time_query(describe_publishers, asker, 1);
  times["describe node"] = time_query(describe_node, asker, kEndpointsPerNode);
  report("result", times);

  start = now();
  session.reset();
  report("destroyed", {{"destroy", {now() - start}}});
}

}  // namespace bench
