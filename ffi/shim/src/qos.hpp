// QoS profiles and durations, between rmw and the core.
#pragma once

#include <petrel.h>
#include <rmw/types.h>

#include "guid.hpp"

namespace rmw_petrel {

/// The profile that a publisher or subscription really has: best-available policies follow the
/// graph, and system defaults are Fast DDS's, which match the most peers.
rmw_qos_profile_t resolve_topic_qos(const rmw_node_t* node, const char* topic, Role role,
                                    rmw_qos_profile_t requested);

/// The same for both endpoints of a client or service.
rmw_qos_profile_t resolve_service_qos(const rmw_qos_profile_t& requested);

/// Whether a resolved profile queues as the default service profile does.
bool has_default_service_queue(const rmw_qos_profile_t& qos);

/// Converts a resolved profile.
petrel_qos_t to_core(const rmw_qos_profile_t& qos, Role role);
rmw_qos_profile_t from_core(const petrel_qos_t& qos);

uint64_t to_nanoseconds(rmw_time_t duration);

}  // namespace rmw_petrel
