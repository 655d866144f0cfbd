// The message on `ros_discovery_info`, which tells the nodes of a participant and their endpoints.
// It is laid out here, not through a type support: its gids have 16 bytes or Humble's 24, and the
// library that describes it need not be loaded.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "guid.hpp"

namespace rmw_petrel {

struct NodeEntities {
  std::string namespace_;
  std::string name;
  /// By Role.
  std::array<std::vector<EntityId>, 2> endpoints;
};

struct DiscoveryInfo {
  Prefix participant{};
  std::vector<NodeEntities> nodes;
};

/// The serialized message, with its encapsulation header.
std::string encode(const DiscoveryInfo& info);

/// Nothing if the message is malformed. Claims on another participant's endpoints are left out.
std::optional<DiscoveryInfo> decode_discovery_info(std::string_view message);

}  // namespace rmw_petrel
