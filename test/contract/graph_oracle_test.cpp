// The graph against rmw_dds_common's GraphCache, and its message against the generated type.
#include <algorithm>
#include <cstring>
#include <random>
#include <rmw_dds_common/graph_cache.hpp>
#include <rosidl_typesupport_cpp/message_type_support.hpp>
#include <set>

#include "graph.hpp"
#include "support.hpp"

namespace oracle {

using namespace rmw_petrel;
using InfoMessage = rmw_dds_common::msg::ParticipantEntitiesInfo;
using Rows = std::multiset<std::string>;

constexpr EntityId kParticipantEntity = 0xc1010000;
const std::string kNames[] = {"a", "b", "c", "d"};

rmw_gid_t gid_of(const Guid& guid) {
  rmw_gid_t gid{};
  guid.write(gid.data);
  return gid;
}

InfoMessage message_of(const DiscoveryInfo& info) {
  InfoMessage message;
  Guid{info.participant, kParticipantEntity}.write(message.gid.data.data());
  for (const NodeEntities& node : info.nodes) {
    auto& out = message.node_entities_info_seq.emplace_back();
    out.node_namespace = node.namespace_;
    out.node_name = node.name;
    for (const Role role : {kReader, kWriter}) {
      for (const EntityId entity : node.endpoints[role]) {
        auto& gids = role == kReader ? out.reader_gid_seq : out.writer_gid_seq;
        Guid{info.participant, entity}.write(gids.emplace_back().data.data());
      }
    }
  }
  return message;
}

std::string row(std::initializer_list<std::string_view> cells) {
  std::string text;
  for (const std::string_view cell : cells) {
    text.append(cell).push_back('|');
  }
  return text;
}

std::string as_is(const std::string& name) { return name; }

Rows rows_of(const Graph::TopicTypes& pairs) {
  std::set<std::string> rows;
  for (const auto& [topic, profile] : pairs) {
    rows.insert(row({topic, profile->type}));
  }
  return {rows.begin(), rows.end()};
}

Rows consume(rmw_names_and_types_t& listed) {
  Rows rows;
  for (size_t name = 0; name < listed.names.size; ++name) {
    for (size_t type = 0; type < listed.types[name].size; ++type) {
      rows.insert(row({listed.names.data[name], listed.types[name].data[type]}));
    }
  }
  EXPECT_OK(rmw_names_and_types_fini(&listed));
  return rows;
}

/// Makes the same random changes to both graphs.
class Twins {
 public:
  explicit Twins(unsigned seed) : random_(seed) {}

  void change() {
    const Prefix prefix{static_cast<uint8_t>(pick(4))};
    const Guid guid{prefix, pick(kEntities)};
    const unsigned action = pick(20);
    if (!graph_.has_participant(prefix)) {
      add_participant(prefix);
    } else if (action < 10) {
      add_endpoint(guid);
    } else if (action < 15) {
      graph_.remove_endpoint(guid);
      cache_.remove_entity(gid_of(guid), role_of(guid.entity) == kReader);
    } else if (action < 19) {
      set_nodes(prefix);
    } else {
      graph_.remove_participant(prefix);
      cache_.remove_participant(gid_of({prefix, kParticipantEntity}));
      for (EntityId entity = 0; entity < kEntities; ++entity) {
        cache_.remove_entity(gid_of({prefix, entity}), role_of(entity) == kReader);
      }
    }
  }

  void compare() {
    rmw_names_and_types_t listed{};
    ASSERT_OK(cache_.get_names_and_types(as_is, as_is, &allocator_, &listed));
    ASSERT_EQ(consume(listed), rows_of(graph_.topic_types()));
    ASSERT_TRUE(std::is_sorted(graph_.topic_types().begin(), graph_.topic_types().end(),
                               [](const auto& a, const auto& b) { return a.first < b.first; }));
    compare_nodes();
    for (const std::string& name : kNames) {
      for (const Role role : {kReader, kWriter}) {
        compare_topic(name, role);
        compare_node(name, role);
      }
    }
  }

 private:
  static constexpr EntityId kEntities = 12;
  static Role role_of(EntityId entity) { return static_cast<Role>(entity % 2); }
  unsigned pick(unsigned count) { return random_() % count; }

  void add_participant(const Prefix& prefix) {
    if (pick(3) == 0) {
      return graph_.add_participant(prefix, std::nullopt);
    }
    const std::string& enclave = kNames[pick(4)];
    graph_.add_participant(prefix, enclave);
    cache_.add_participant(gid_of({prefix, kParticipantEntity}), enclave);
  }

  void add_endpoint(const Guid& guid) {
    const std::string& topic = kNames[pick(4)];
    const std::string& type = kNames[pick(2)];
    const Qos qos = latched(pick(3));
    rosidl_type_hash_t hash{1, {}};
    hash.value[0] = pick(2);
    const std::string user_data =
        "clientid=1;typehash=RIHS01_0" + std::to_string(hash.value[0]) + std::string(62, '0') + ";";
    const Role role = role_of(guid.entity);
    graph_.add_endpoint({guid, role, topic, type, user_data, qos});
    cache_.remove_entity(gid_of(guid), role == kReader);
    cache_.add_entity(gid_of(guid), topic, type, hash, gid_of({guid.prefix, kParticipantEntity}),
                      qos, role == kReader);
  }

  void set_nodes(const Prefix& prefix) {
    DiscoveryInfo info{prefix, std::vector<NodeEntities>(pick(4))};
    for (NodeEntities& node : info.nodes) {
      node = {"/", kNames[pick(4)], {}};
    }
    for (EntityId entity = 0; entity < kEntities; ++entity) {
      if (const unsigned owner = pick(4); owner < info.nodes.size()) {
        info.nodes[owner].endpoints[role_of(entity)].push_back(entity);
      }
    }
    graph_.set_nodes(decode_discovery_info(encode(info)).value());
    cache_.update_participant_entities(message_of(info));
  }

  void compare_nodes() {
    rcutils_string_array_t columns[3]{};
    ASSERT_OK(cache_.get_node_names(&columns[0], &columns[1], &columns[2], &allocator_));
    Rows expected;
    Rows actual;
    for (size_t i = 0; i < columns[0].size; ++i) {
      expected.insert(row({columns[0].data[i], columns[1].data[i], columns[2].data[i]}));
    }
    for (const Graph::NodeInfo& node : graph_.nodes()) {
      actual.insert(row({node.name, node.namespace_, node.enclave}));
    }
    EXPECT_EQ(expected, actual);
    for (auto& column : columns) {
      EXPECT_OK(rcutils_string_array_fini(&column));
    }
  }

  void compare_topic(const std::string& topic, Role role) {
    const auto describe = [](const Guid& guid, const char* space, const char* node,
                             std::string_view type, const rosidl_type_hash_t& hash,
                             const Qos& qos) {
      const std::string numbers = testing::PrintToString(
          std::tuple(guid.prefix[0], guid.entity, hash.version, hash.value[0], qos.depth));
      return row({space, node, type, numbers});
    };
    rmw_topic_endpoint_info_array_t infos{};
    ASSERT_OK(role == kReader
                  ? cache_.get_readers_info_by_topic(topic, as_is, &allocator_, &infos)
                  : cache_.get_writers_info_by_topic(topic, as_is, &allocator_, &infos));
    Rows expected;
    Rows actual;
    for (size_t i = 0; i < infos.size; ++i) {
      const auto& info = infos.info_array[i];
      expected.insert(describe(Guid::read(info.endpoint_gid), info.node_namespace, info.node_name,
                               info.topic_type, info.topic_type_hash, info.qos_profile));
    }
    for (const Graph::EndpointInfo& info : graph_.endpoints(topic, role)) {
      actual.insert(describe(info.guid, info.node_namespace, info.node_name, info.profile->type,
                             info.profile->type_hash, info.profile->qos));
    }
    EXPECT_EQ(expected, actual);
    EXPECT_EQ(infos.size, graph_.count(topic, role));
    EXPECT_OK(rmw_topic_endpoint_info_array_fini(&infos, &allocator_));
  }

  void compare_node(const std::string& name, Role role) {
    rmw_names_and_types_t listed{};
    const rmw_ret_t result = role == kReader ? cache_.get_reader_names_and_types_by_node(
                                                   name, "/", as_is, as_is, &allocator_, &listed)
                                             : cache_.get_writer_names_and_types_by_node(
                                                   name, "/", as_is, as_is, &allocator_, &listed);
    rmw_reset_error();
    const auto actual = graph_.topic_types("/", name, role);
    ASSERT_EQ(result == RMW_RET_OK, actual.has_value());
    EXPECT_EQ(consume(listed), rows_of(actual.value_or(Graph::TopicTypes())));
  }

  std::mt19937 random_;
  rcutils_allocator_t allocator_ = rcutils_get_default_allocator();
  Graph graph_;
  rmw_dds_common::GraphCache cache_;
};

TEST(GraphOracle, AgreesAfterEveryRandomChange) {
  for (unsigned seed = 0; seed < 8 && !HasFailure(); ++seed) {
    Twins twins(seed);
    for (int step = 0; step < 300 && !HasFailure(); ++step) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << step);
      twins.change();
      twins.compare();
    }
  }
}

TEST(OwnNode, ListsWhatIsLeftWhicheverEndpointsGoFirst) {
  const Prefix prefix{1};
  Graph graph;
  graph.add_participant(prefix, "/");
  const Graph::NodeId node = graph.add_node(prefix, {"/", "node", {}});
  std::vector<EntityId> left;
  std::mt19937 random(1);
  for (EntityId entity = 1; entity < 200; ++entity) {
    graph.associate(node, {prefix, left.emplace_back(entity)}, kWriter);
    if (random() % 3 != 0) {
      const auto gone = left.begin() + random() % left.size();
      graph.dissociate({prefix, *gone}, kWriter);
      left.erase(gone);
    }
    auto listed = graph.nodes_of(prefix).nodes.at(0).endpoints[kWriter];
    std::sort(listed.begin(), listed.end());
    ASSERT_EQ(left, listed);
  }
}

const DiscoveryInfo kExample{{1, 2, 3}, {{"/", "talker", {{{4}, {3, 259}}}}, {"/robot", "x", {}}}};

TEST(DiscoveryInfoMessage, IsWhatTheGeneratedTypeReads) {
  std::string bytes = encode(kExample);
  const rmw_serialized_message_t serialized{
      reinterpret_cast<uint8_t*>(bytes.data()), bytes.size(), bytes.size(), {}};
  InfoMessage message;
  ASSERT_OK(rmw_deserialize(&serialized,
                            rosidl_typesupport_cpp::get_message_type_support_handle<InfoMessage>(),
                            &message));
  EXPECT_TRUE(message == message_of(kExample));
}

TEST(DiscoveryInfoMessage, IsRefusedWhenCutShort) {
  const std::string bytes = encode(kExample);
  EXPECT_TRUE(decode_discovery_info(bytes + std::string(3, '\0')));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(decode_discovery_info(bytes.substr(0, size))) << size;
  }
}

TEST(DiscoveryInfoMessage, IsReadWithHumblesGidsInEitherByteOrder) {
  for (const bool little : {true, false}) {
    const auto count = [&](char value) {
      return little ? std::string{value, 0, 0, 0} : std::string{0, 0, 0, value};
    };
    const auto gid = [](char entity) { return std::string(12, 7) + entity + std::string(11, 0); };
    const std::string start = std::string{0, little, 0, 0} + gid(1);
    const auto info = decode_discovery_info(
        start + count(1) + count(2) + std::string{'/', 0, 0, 0} + count(4) +
        std::string{'o', 'l', 'd', 0} + count(1) + gid(4) + count(2) + gid(3) + gid(5));
    ASSERT_TRUE(info && info->nodes.size() == 1);
    EXPECT_EQ("old", info->nodes[0].name);
    EXPECT_EQ(std::vector<EntityId>{4}, info->nodes[0].endpoints[kReader]);
    EXPECT_EQ((std::vector<EntityId>{3, 5}), info->nodes[0].endpoints[kWriter]);
    EXPECT_TRUE(decode_discovery_info(start + count(0)).value().nodes.empty());
  }
}

}  // namespace oracle
