// The graph as rmw's queries show it.
#include <petrel.h>
#include <rmw/get_node_info_and_types.h>
#include <rmw/get_service_names_and_types.h>
#include <rmw/get_topic_endpoint_info.h>
#include <rmw/get_topic_names_and_types.h>

#include <cstring>
#include <set>

#include "support.hpp"

namespace {

using Lines = std::multiset<std::string>;

rcutils_allocator_t heap = rcutils_get_default_allocator();

/// The result of a names-and-types query, as lines of a name and a type.
template <class Query, class... Arguments>
Lines listing(Query query, const Peer& peer, Arguments... arguments) {
  rmw_names_and_types_t listed{};
  if (query(peer.node, &heap, arguments..., &listed) != RMW_RET_OK) {
    return {take_error()};
  }
  Lines lines;
  for (size_t name = 0; name < listed.names.size; ++name) {
    for (size_t type = 0; type < listed.types[name].size; ++type) {
      lines.insert(std::string(listed.names.data[name]) + " " + listed.types[name].data[type]);
    }
  }
  EXPECT_OK(rmw_names_and_types_fini(&listed));
  return lines;
}

Lines nodes_seen_by(const Peer& peer) {
  rcutils_string_array_t columns[3]{};
  EXPECT_OK(rmw_get_node_names_with_enclaves(peer.node, &columns[0], &columns[1], &columns[2]));
  Lines lines;
  for (size_t i = 0; i < columns[0].size; ++i) {
    lines.insert(std::string(columns[1].data[i]) + "/" + columns[0].data[i] + " in " +
                 columns[2].data[i]);
  }
  for (auto& column : columns) {
    EXPECT_OK(rcutils_string_array_fini(&column));
  }
  return lines;
}

/// Looks again only when the graph guard is triggered, as rclcpp does.
void expect_to_see(Peer& peer, const Lines& expected, const std::function<Lines()>& look) {
  while (look() != expected && peer.wait(rmw_node_get_graph_guard_condition(peer.node))) {
  }
  EXPECT_EQ(expected, look());
}

}  // namespace

SUITE_ON_EACH_PATH(GraphQueries);

TEST_P(GraphQueries, ListEachKindOfEntityUnderItsNode) {
  sender.publisher("/out");
  sender.publisher("/out", rmw_qos_profile_default, strings_type());
  sender.subscription("/in");
  sender.service("/served");
  rmw_client_t* client = sender.client("/called");
  const std::string in = "/in test_msgs/msg/BasicTypes";
  const std::string out = "/out test_msgs/msg/BasicTypes";
  const std::string other = "/out test_msgs/msg/Strings";
  const std::string served = "/served test_msgs/srv/BasicTypes";
  const std::string called = "/called test_msgs/srv/BasicTypes";
  const auto expect = [&](const Lines& lines, auto query, auto... arguments) {
    expect_to_see(receiver, lines, [&] { return listing(query, receiver, arguments...); });
  };
  expect({in, out, other}, rmw_get_topic_names_and_types, false);
  expect({served, called}, rmw_get_service_names_and_types);
  expect({out, other}, rmw_get_publisher_names_and_types_by_node, "sender", "/contract", false);
  expect({in}, rmw_get_subscriber_names_and_types_by_node, "sender", "/contract", false);
  expect({served}, rmw_get_service_names_and_types_by_node, "sender", "/contract");
  expect({called}, rmw_get_client_names_and_types_by_node, "sender", "/contract");
  expect({"rt/in test_msgs::msg::dds_::BasicTypes_",
          "rq/servedRequest test_msgs::srv::dds_::BasicTypes_Request_",
          "rr/calledReply test_msgs::srv::dds_::BasicTypes_Response_"},
         rmw_get_subscriber_names_and_types_by_node, "sender", "/contract", true);
  sender.destroy(client);
  expect({served}, rmw_get_service_names_and_types);
}

TEST_P(GraphQueries, DescribeAnEndpoint) {
  Qos qos = latched(7);
  qos.lifespan = {3, 1};
  rmw_gid_t gid;
  ASSERT_OK(rmw_get_gid_for_publisher(sender.publisher("/topic", qos), &gid));
  expect_to_see(receiver, {"/topic test_msgs/msg/BasicTypes"}, [&] {
    return listing(rmw_get_publisher_names_and_types_by_node, receiver, "sender", "/contract",
                   false);
  });
  rmw_topic_endpoint_info_array_t infos{};
  ASSERT_OK(rmw_get_publishers_info_by_topic(receiver.node, &heap, "/topic", false, &infos));
  ASSERT_EQ(1u, infos.size);
  const rmw_topic_endpoint_info_t& info = infos.info_array[0];
  EXPECT_STREQ("sender", info.node_name);
  EXPECT_STREQ("test_msgs/msg/BasicTypes", info.topic_type);
  EXPECT_EQ(RMW_ENDPOINT_PUBLISHER, info.endpoint_type);
  EXPECT_EQ(0, std::memcmp(gid.data, info.endpoint_gid, sizeof gid.data));
  EXPECT_EQ(0, std::memcmp(sender.type->get_type_hash_func(sender.type), &info.topic_type_hash,
                           sizeof info.topic_type_hash));
  EXPECT_EQ(qos.durability, info.qos_profile.durability);
  EXPECT_EQ(qos.depth, info.qos_profile.depth);
  EXPECT_TRUE(rmw_time_equal(qos.lifespan, info.qos_profile.lifespan));
  EXPECT_OK(rmw_topic_endpoint_info_array_fini(&infos, &heap));
}

TEST_P(GraphQueries, FollowNodesAndContextsAsTheyComeAndGo) {
  const auto nodes = [&] { return nodes_seen_by(receiver); };
  Lines expected{"/contract/sender in /contract"};
  if (second) {
    expected.insert("/contract/receiver in /contract");
  }
  const Lines at_first = expected;
  rmw_node_t* survivor = nullptr;
  {
    Peer visitor("visitor", Language::kC, GetParam());
    visitor.publisher("/topic");
    rmw_node_t* twin = rmw_create_node(&visitor.context, "visitor", "/contract");
    expected.insert({"/contract/visitor in /contract", "/contract/visitor in /contract"});
    expect_to_see(receiver, expected, nodes);
    ASSERT_OK(rmw_destroy_node(twin));
    expected.erase(expected.find("/contract/visitor in /contract"));
    expect_to_see(receiver, expected, nodes);
    survivor = rmw_create_node(&visitor.context, "survivor", "/contract");
    expected.insert("/contract/survivor in /contract");
    expect_to_see(receiver, expected, nodes);
  }
  // A node goes with its context, and can still be destroyed afterwards.
  expect_to_see(receiver, at_first, nodes);
  EXPECT_OK(rmw_destroy_node(survivor));
  expect_to_see(receiver, {},
                [&] { return listing(rmw_get_topic_names_and_types, receiver, false); });
}

TEST(GraphGuard, OfEveryNodeIsTriggeredByALocalChange) {
  Peer peer("peer");
  rmw_node_t* other = rmw_create_node(&peer.context, "other", "/");
  const auto* guard = rmw_node_get_graph_guard_condition(other);
  EXPECT_TRUE(peer.wait(guard, kNoWait));
  EXPECT_FALSE(peer.wait(guard, kNoWait));
  peer.publisher("/topic");
  EXPECT_TRUE(peer.wait(rmw_node_get_graph_guard_condition(peer.node), kNoWait));
  EXPECT_TRUE(peer.wait(guard, kNoWait));
  EXPECT_OK(rmw_destroy_node(other));
}

TEST(GraphGuard, IsTriggeredAgainAfterEachWaitWhileAnotherIsNeverWaitedFor) {
  Peer peer("peer");
  peer.publisher("/before");
  rmw_node_t* other = rmw_create_node(&peer.context, "other", "/");
  const auto* guard = rmw_node_get_graph_guard_condition(other);
  for (const char* topic : {"/first", "/second", "/third"}) {
    EXPECT_TRUE(peer.wait(guard, kNoWait)) << topic;
    EXPECT_FALSE(peer.wait(guard, kNoWait)) << topic;
    peer.publisher(topic);
    peer.publisher(topic);
  }
  EXPECT_OK(rmw_destroy_node(other));
}

TEST(HumbleNode, IsSentNoGraphData) {
  Peer peer("peer");
  petrel_participant_t* participant = nullptr;
  petrel_subscriber_t* subscriber = nullptr;
  petrel_topic_t* topic = nullptr;
  const petrel_participant_config_t config{};
  const petrel_topic_config_t names{
      "ros_discovery_info", "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_", nullptr, {}};
  ASSERT_EQ(PETREL_OK, petrel_participant_new(&config, &participant));
  ASSERT_EQ(PETREL_OK, petrel_subscriber_new(participant, nullptr, &subscriber));
  ASSERT_EQ(PETREL_OK, petrel_topic_new(&names, &topic));

  // Humble's reader differs from a current one in that it announces no type hash.
  for (const std::string user_data : {"", "typehash=RIHS01_0;"}) {
    petrel_reader_config_t reading{};
    reading.qos = petrel_qos_default();
    reading.qos.durability = PETREL_TRANSIENT_LOCAL;
    reading.qos.user_data = {reinterpret_cast<const uint8_t*>(user_data.data()), user_data.size()};
    petrel_reader_t* reader = nullptr;
    ASSERT_EQ(PETREL_OK, petrel_reader_new(subscriber, topic, &reading, &reader));
    const auto takes = [&] {
      return petrel_reader_take_serialized(
                 reader, [](void*, const uint8_t*, size_t) {}, nullptr, nullptr) == PETREL_OK;
    };
    if (user_data.empty()) {
      pause_ms(300);
      EXPECT_FALSE(takes());
    } else {
      EXPECT_TRUE(eventually(takes));
    }
    petrel_reader_delete(reader);
  }
  petrel_topic_delete(topic);
  petrel_subscriber_delete(subscriber);
  petrel_participant_delete(participant);
}
