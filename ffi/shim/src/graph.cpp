#include "graph.hpp"

#include <rmw/error_handling.h>

#include <algorithm>

#include "names.hpp"

namespace rmw_petrel {
namespace {

// The names that ROS tools show for an endpoint that no node has claimed.
constexpr char kUnknownNamespace[] = "_NODE_NAMESPACE_UNKNOWN_";
constexpr char kUnknownName[] = "_NODE_NAME_UNKNOWN_";
constexpr char kBareApplication[] = "_CREATED_BY_BARE_DDS_APP_";

/// An absent or malformed hash is the zero hash.
rosidl_type_hash_t parse_type_hash(std::string_view text) {
  rosidl_type_hash_t hash{};
  if (!text.empty() &&
      rosidl_parse_type_hash_string(std::string(text).c_str(), &hash) != RCUTILS_RET_OK) {
    rmw_reset_error();
    return {};
  }
  return hash;
}

}  // namespace

Graph::Participant* Graph::find(const Prefix& prefix) {
  const auto found = participants_.find(prefix);
  return found == participants_.end() ? nullptr : &found->second;
}

void Graph::add_participant(const Prefix& prefix, std::optional<std::string_view> enclave) {
  Participant& participant = participants_[prefix];
  participant.prefix = prefix;
  if (enclave) {
    participant.enclave = *enclave;
  }
}

void Graph::remove_participant(const Prefix& prefix) {
  if (Participant* participant = find(prefix)) {
    set_nodes({prefix, {}});
    for (auto& [entity, endpoint] : participant->endpoints) {
      unlist(endpoint);
    }
    participants_.erase(prefix);
  }
}

Graph::Profiles::value_type& Graph::intern(const Announcement& announcement) {
  const rmw_qos_profile_t& qos = announcement.qos;
  const std::string_view hash = user_data_value(announcement.user_data, "typehash").value_or("");
  const std::string_view service_hash =
      user_data_value(announcement.user_data, "sertypehash").value_or("");
  const uint64_t numbers[] = {
      qos.history,
      qos.depth,
      qos.reliability,
      qos.durability,
      qos.liveliness,
      qos.avoid_ros_namespace_conventions,
      static_cast<uint64_t>(rmw_time_total_nsec(qos.deadline)),
      static_cast<uint64_t>(rmw_time_total_nsec(qos.lifespan)),
      static_cast<uint64_t>(rmw_time_total_nsec(qos.liveliness_lease_duration)),
      hash.size(),
      service_hash.size()};
  key_.assign(reinterpret_cast<const char*>(numbers), sizeof numbers);
  key_.append(hash).append(service_hash).append(announcement.type);
  auto found = profiles_.find(key_);
  if (found == profiles_.end()) {
    Profile profile{std::string(announcement.type),
                    ros_message_type(announcement.type),
                    ros_service_type(announcement.type),
                    parse_type_hash(hash),
                    parse_type_hash(service_hash),
                    qos,
                    0};
    found = profiles_.emplace(key_, std::move(profile)).first;
  }
  return *found;
}

void Graph::add_endpoint(const Announcement& announcement) {
  Participant* participant = find(announcement.guid.prefix);
  if (participant == nullptr) {
    return;
  }
  Endpoint& endpoint = participant->endpoints[announcement.guid.entity];
  unlist(endpoint);
  auto& profile = intern(announcement);
  auto& topic = *topics_.try_emplace(key_.assign(announcement.topic)).first;
  auto& listed = topic.second[announcement.role];
  const auto slot = static_cast<uint32_t>(listed.size());
  listed.push_back(&endpoint);
  ++profile.second.uses;
  all_topic_types_.reset();
  endpoint = {participant, endpoint.owner, &topic,           &profile, announcement.guid.entity,
              slot,        endpoint.claim, announcement.role};
}

void Graph::unlist(Endpoint& endpoint) {
  if (endpoint.topic == nullptr) {
    return;
  }
  all_topic_types_.reset();
  auto& lists = endpoint.topic->second;
  auto& listed = lists[endpoint.role];
  listed[endpoint.slot] = listed.back();
  listed.back()->slot = endpoint.slot;
  listed.pop_back();
  if (lists[kReader].empty() && lists[kWriter].empty()) {
    topics_.erase(topics_.find(endpoint.topic->first));
  }
  if (--endpoint.profile->second.uses == 0) {
    profiles_.erase(profiles_.find(endpoint.profile->first));
  }
  endpoint.topic = nullptr;
}

void Graph::remove_endpoint(const Guid& guid) {
  Participant* participant = find(guid.prefix);
  if (participant == nullptr) {
    return;
  }
  const auto found = participant->endpoints.find(guid.entity);
  if (found != participant->endpoints.end()) {
    unlist(found->second);
    if (found->second.owner == nullptr) {
      participant->endpoints.erase(found);
    }
  }
}

void Graph::disown(Participant& participant, EntityId entity) {
  const auto found = participant.endpoints.find(entity);
  if (found != participant.endpoints.end()) {
    found->second.owner = nullptr;
    if (found->second.topic == nullptr) {
      participant.endpoints.erase(found);
    }
  }
}

void Graph::set_nodes(DiscoveryInfo info) {
  Participant* participant = find(info.participant);
  if (participant == nullptr) {
    return;
  }
  if (!participant->enclave) {
    participant->enclave.emplace();
  }
  while (!participant->nodes.empty()) {
    remove_node(info.participant, participant->nodes.begin()->first);
  }
  for (NodeEntities& node : info.nodes) {
    add_node(info.participant, std::move(node));
  }
}

DiscoveryInfo Graph::nodes_of(const Prefix& prefix) const {
  DiscoveryInfo info{prefix, {}};
  for (const auto& [id, node] : participants_.at(prefix).nodes) {
    info.nodes.push_back(node);
  }
  return info;
}

Graph::NodeId Graph::add_node(const Prefix& prefix, NodeEntities entities) {
  Participant& participant = participants_.at(prefix);
  const NodeId id = next_node_++;
  NodeEntities& node = participant.nodes[id] = std::move(entities);
  nodes_by_name_.emplace(NodeKey(node.namespace_, node.name, prefix, id), &node);
  for (const auto& claimed : node.endpoints) {
    for (const EntityId entity : claimed) {
      participant.endpoints[entity].owner = &node;
    }
  }
  return id;
}

void Graph::remove_node(const Prefix& prefix, NodeId id) {
  Participant& participant = participants_.at(prefix);
  const NodeEntities& node = participant.nodes.at(id);
  for (const auto& claimed : node.endpoints) {
    for (const EntityId entity : claimed) {
      disown(participant, entity);
    }
  }
  nodes_by_name_.erase(NodeKey(node.namespace_, node.name, prefix, id));
  participant.nodes.erase(id);
}

void Graph::associate(NodeId id, const Guid& guid, Role role) {
  Participant& participant = participants_.at(guid.prefix);
  NodeEntities& node = participant.nodes.at(id);
  Endpoint& endpoint = participant.endpoints[guid.entity];
  node.endpoints[role].push_back(guid.entity);
  endpoint.owner = &node;
  endpoint.claim = static_cast<uint32_t>(node.endpoints[role].size() - 1);
}

void Graph::dissociate(const Guid& guid, Role role) {
  Participant& participant = participants_.at(guid.prefix);
  const auto found = participant.endpoints.find(guid.entity);
  if (found != participant.endpoints.end() && found->second.owner != nullptr) {
    auto& claimed = found->second.owner->endpoints[role];
    const uint32_t claim = found->second.claim;
    participant.endpoints.at(claimed.back()).claim = claim;
    claimed[claim] = claimed.back();
    claimed.pop_back();
    disown(participant, guid.entity);
  }
}

size_t Graph::count(const std::string& topic, Role role) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? 0 : found->second[role].size();
}

std::vector<Graph::EndpointInfo> Graph::endpoints(const std::string& topic, Role role) const {
  std::vector<EndpointInfo> infos;
  const auto found = topics_.find(topic);
  if (found == topics_.end()) {
    return infos;
  }
  for (const Endpoint* endpoint : found->second[role]) {
    EndpointInfo info{{endpoint->participant->prefix, endpoint->entity},
                      kBareApplication,
                      kBareApplication,
                      &endpoint->profile->second};
    if (endpoint->owner != nullptr) {
      info.node_namespace = endpoint->owner->namespace_.c_str();
      info.node_name = endpoint->owner->name.c_str();
    } else if (endpoint->participant->enclave) {
      info.node_namespace = kUnknownNamespace;
      info.node_name = kUnknownName;
    }
    infos.push_back(info);
  }
  return infos;
}

std::vector<Graph::NodeInfo> Graph::nodes() const {
  std::vector<NodeInfo> infos;
  for (const auto& [prefix, participant] : participants_) {
    for (const auto& [id, node] : participant.nodes) {
      infos.push_back({node.namespace_.c_str(), node.name.c_str(),
                       participant.enclave ? participant.enclave->c_str() : ""});
    }
  }
  return infos;
}

const Graph::TopicTypes& Graph::topic_types() const {
  if (all_topic_types_) {
    return *all_topic_types_;
  }
  TopicTypes pairs;
  pairs.reserve(topics_.size());
  all_topic_names_.clear();
  for (const auto& [topic, lists] : topics_) {
    const Profile* previous = nullptr;
    for (const auto& listed : lists) {
      for (const Endpoint* endpoint : listed) {
        const Profile* profile = &endpoint->profile->second;
        if (previous == nullptr || profile->type != previous->type) {
          pairs.emplace_back(topic, previous = profile);
          all_topic_names_.append(topic);
        }
      }
    }
  }
  const char* copy = all_topic_names_.data();
  for (auto& [topic, profile] : pairs) {
    topic = {copy, topic.size()};
    copy += topic.size();
  }
  std::sort(pairs.begin(), pairs.end(),
            [](const auto& first, const auto& second) { return first.first < second.first; });
  return all_topic_types_.emplace(std::move(pairs));
}

std::optional<Graph::TopicTypes> Graph::topic_types(std::string_view node_namespace,
                                                    std::string_view node_name, Role role) const {
  const auto found = nodes_by_name_.lower_bound({node_namespace, node_name, {}, 0});
  if (found == nodes_by_name_.end() || found->second->namespace_ != node_namespace ||
      found->second->name != node_name) {
    return std::nullopt;
  }
  const auto& endpoints = participants_.at(std::get<Prefix>(found->first)).endpoints;
  TopicTypes pairs;
  pairs.reserve(found->second->endpoints[role].size());
  for (const EntityId entity : found->second->endpoints[role]) {
    const auto claimed = endpoints.find(entity);
    if (claimed != endpoints.end() && claimed->second.topic != nullptr) {
      pairs.emplace_back(claimed->second.topic->first, &claimed->second.profile->second);
    }
  }
  return pairs;
}

}  // namespace rmw_petrel
