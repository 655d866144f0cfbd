// The participants, nodes and endpoints of the whole domain, indexed by topic and by node.
#pragma once

#include <endian.h>
#include <rmw/types.h>
#include <rosidl_runtime_c/type_hash.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "discovery_info.hpp"
#include "guid.hpp"

namespace rmw_petrel {

/// An endpoint as it is announced, with DDS names.
struct Announcement {
  Guid guid;
  Role role;
  std::string_view topic;
  std::string_view type;
  std::string_view user_data;
  rmw_qos_profile_t qos;
};

/// Every change costs in proportion to its own size, and every query to that of its answer.
/// It has no lock; what a query returns is valid until the next change.
class Graph {
 public:
  /// What many endpoints have in common, stored once.
  struct Profile {
    std::string type;
    /// What ROS calls the type on a topic, and on half of a service.
    std::string message_type;
    std::string service_type;
    rosidl_type_hash_t type_hash;
    /// Of the whole service, if this is half of one and its peer says so.
    rosidl_type_hash_t service_hash;
    rmw_qos_profile_t qos;
    size_t uses;
  };

  struct EndpointInfo {
    Guid guid;
    const char* node_namespace;
    const char* node_name;
    const Profile* profile;
  };

  struct NodeInfo {
    const char* namespace_;
    const char* name;
    const char* enclave;
  };

  /// DDS topics, each with a profile that has one of its types. A type may be repeated.
  using TopicTypes = std::vector<std::pair<std::string_view, const Profile*>>;

  /// Tells apart the nodes of a participant, whose names can be equal.
  using NodeId = uint64_t;

  /// A participant without an enclave is a bare DDS application, unless it announces nodes.
  void add_participant(const Prefix& prefix, std::optional<std::string_view> enclave);
  void remove_participant(const Prefix& prefix);
  bool has_participant(const Prefix& prefix) const { return participants_.count(prefix) != 0; }

  /// Adds or updates an endpoint. That of an unknown participant is ignored.
  void add_endpoint(const Announcement& announcement);
  void remove_endpoint(const Guid& guid);

  /// Replaces the nodes of a known participant. They may claim endpoints not yet discovered.
  void set_nodes(DiscoveryInfo info);
  DiscoveryInfo nodes_of(const Prefix& prefix) const;

  // The same for one's own participant, step by step.
  NodeId add_node(const Prefix& prefix, NodeEntities entities);
  void remove_node(const Prefix& prefix, NodeId node);
  void associate(NodeId node, const Guid& guid, Role role);
  void dissociate(const Guid& guid, Role role);

  size_t count(const std::string& topic, Role role) const;
  std::vector<EndpointInfo> endpoints(const std::string& topic, Role role) const;
  std::vector<NodeInfo> nodes() const;
  /// In the order of the topics' names.
  const TopicTypes& topic_types() const;
  /// In no order. Nothing if there is no such node.
  std::optional<TopicTypes> topic_types(std::string_view node_namespace, std::string_view node_name,
                                        Role role) const;

 private:
  struct Endpoint;
  struct Participant;
  /// The endpoints of a topic, by Role.
  using Topics = std::unordered_map<std::string, std::array<std::vector<Endpoint*>, 2>>;
  using Profiles = std::unordered_map<std::string, Profile>;
  using NodeKey = std::tuple<std::string_view, std::string_view, Prefix, NodeId>;

  /// Exists while it is discovered, or claimed by a node, or both.
  struct Endpoint {
    Participant* participant = nullptr;
    NodeEntities* owner = nullptr;
    /// Null until it is discovered.
    Topics::value_type* topic = nullptr;
    Profiles::value_type* profile = nullptr;
    EntityId entity = 0;
    /// Its place in the topic's list.
    uint32_t slot = 0;
    /// Its place in its owner's list, if `associate` put it there.
    uint32_t claim = 0;
    Role role = kReader;
  };

  /// Participants count their keys up, so endpoints made together get neighbouring buckets.
  struct ByEntityKey {
    size_t operator()(EntityId entity) const noexcept { return be32toh(entity) >> 8; }
  };

  struct Participant {
    Prefix prefix{};
    std::optional<std::string> enclave;
    std::unordered_map<EntityId, Endpoint, ByEntityKey> endpoints;
    std::map<NodeId, NodeEntities> nodes;
  };

  Participant* find(const Prefix& prefix);
  Profiles::value_type& intern(const Announcement& announcement);
  void unlist(Endpoint& endpoint);
  static void disown(Participant& participant, EntityId entity);

  std::map<Prefix, Participant> participants_;
  Topics topics_;
  Profiles profiles_;
  /// Kept until an endpoint comes or goes, as recorders and tools ask for it over and over.
  mutable std::optional<TopicTypes> all_topic_types_;
  /// Its names, end to end: the topics themselves lie scattered over the heap.
  mutable std::string all_topic_names_;
  std::map<NodeKey, const NodeEntities*> nodes_by_name_;
  NodeId next_node_ = 0;
  /// Holds the key of a look-up, so that finding what exists allocates nothing.
  std::string key_;
};

}  // namespace rmw_petrel
