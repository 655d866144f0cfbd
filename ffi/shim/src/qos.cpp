#include "qos.hpp"

#include <rmw/get_topic_endpoint_info.h>
#include <rmw/qos_profiles.h>

#include <algorithm>
#include <rmw_dds_common/qos.hpp>

#include "error.hpp"

namespace rmw_petrel {
namespace {

/// The highest depth that the wire can carry.
constexpr size_t kMaxDepth = INT32_MAX;

/// Replaces SYSTEM_DEFAULT, which is 0 in every policy, and refuses all but two values.
template <class Policy>
void resolve(Policy& value, const char* name, Policy fallback, Policy first, Policy second) {
  value = value == Policy{} ? fallback : value;
  if (value != first && value != second) {
    fail(RMW_RET_INVALID_ARGUMENT, "the QoS profile has an unknown ", name);
  }
}

rmw_time_t from_nanoseconds(uint64_t duration) {
  return rmw_time_from_nsec(static_cast<rmw_duration_t>(std::min<uint64_t>(duration, INT64_MAX)));
}

/// A deadline or a lease. One that is too long for the wire would go as infinite, but Fast DDS cuts
/// its own short, and would refuse a writer with the very same profile.
uint64_t to_period(rmw_time_t duration, Role role) {
  constexpr uint64_t kLongestFinite = uint64_t{INT32_MAX} * 1'000'000'000 - 1;
  const uint64_t period = to_nanoseconds(duration);
  return role == kWriter && period != PETREL_INFINITE ? std::min(period, kLongestFinite) : period;
}

rmw_qos_profile_t with_defaults(rmw_qos_profile_t qos, rmw_qos_reliability_policy_t reliability,
                                rmw_qos_durability_policy_t durability) {
  resolve(qos.history, "history", RMW_QOS_POLICY_HISTORY_KEEP_LAST,
          RMW_QOS_POLICY_HISTORY_KEEP_LAST, RMW_QOS_POLICY_HISTORY_KEEP_ALL);
  resolve(qos.reliability, "reliability", reliability, RMW_QOS_POLICY_RELIABILITY_RELIABLE,
          RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT);
  resolve(qos.durability, "durability", durability, RMW_QOS_POLICY_DURABILITY_VOLATILE,
          RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL);
  resolve(qos.liveliness, "liveliness", RMW_QOS_POLICY_LIVELINESS_AUTOMATIC,
          RMW_QOS_POLICY_LIVELINESS_AUTOMATIC, RMW_QOS_POLICY_LIVELINESS_MANUAL_BY_TOPIC);
  if (qos.history == RMW_QOS_POLICY_HISTORY_KEEP_LAST) {
    qos.depth = std::clamp<size_t>(qos.depth, 1, kMaxDepth);
  }
  for (rmw_time_t* duration : {&qos.deadline, &qos.lifespan, &qos.liveliness_lease_duration}) {
    const uint64_t nanoseconds = to_nanoseconds(*duration);
    *duration = from_nanoseconds(nanoseconds == 0 ? PETREL_INFINITE : nanoseconds);
  }
  return qos;
}

}  // namespace

uint64_t to_nanoseconds(rmw_time_t duration) {
  const rmw_duration_t total = rmw_time_total_nsec(duration);
  return total == INT64_MAX ? PETREL_INFINITE : static_cast<uint64_t>(total);
}

rmw_qos_profile_t resolve_topic_qos(const rmw_node_t* node, const char* topic, Role role,
                                    rmw_qos_profile_t requested) {
  const bool writes = role == kWriter;
  const bool native = requested.avoid_ros_namespace_conventions;
  const auto counterparts = [&](const rmw_node_t*, rcutils_allocator_t* allocator, const char*,
                                bool, rmw_topic_endpoint_info_array_t* out) {
    const auto list =
        writes ? rmw_get_subscriptions_info_by_topic : rmw_get_publishers_info_by_topic;
    return list(node, allocator, topic, native, out);
  };
  const auto follow = writes
                          ? rmw_dds_common::qos_profile_get_best_available_for_topic_publisher
                          : rmw_dds_common::qos_profile_get_best_available_for_topic_subscription;
  check_ros(follow(node, topic, &requested, counterparts));
  return writes ? with_defaults(requested, RMW_QOS_POLICY_RELIABILITY_RELIABLE,
                                RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL)
                : with_defaults(requested, RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT,
                                RMW_QOS_POLICY_DURABILITY_VOLATILE);
}

rmw_qos_profile_t resolve_service_qos(const rmw_qos_profile_t& requested) {
  const rmw_qos_profile_t& usual = rmw_qos_profile_services_default;
  rmw_qos_profile_t qos = rmw_dds_common::qos_profile_update_best_available_for_services(requested);
  qos.depth = qos.depth == RMW_QOS_POLICY_DEPTH_SYSTEM_DEFAULT ? usual.depth : qos.depth;
  return with_defaults(qos, usual.reliability, usual.durability);
}

bool has_default_service_queue(const rmw_qos_profile_t& qos) {
  const rmw_qos_profile_t& usual = rmw_qos_profile_services_default;
  return qos.history == usual.history && qos.depth == usual.depth &&
         qos.reliability == usual.reliability && qos.durability == usual.durability;
}

petrel_qos_t to_core(const rmw_qos_profile_t& qos, Role role) {
  petrel_qos_t core = petrel_qos_default();
  core.representations = PETREL_XCDR1;
  if (qos.history == RMW_QOS_POLICY_HISTORY_KEEP_ALL) {
    core.history = PETREL_KEEP_ALL;
    core.max_blocking_time = PETREL_INFINITE;
  } else {
    core.depth = static_cast<uint32_t>(qos.depth);
  }
  core.reliability =
      qos.reliability == RMW_QOS_POLICY_RELIABILITY_RELIABLE ? PETREL_RELIABLE : PETREL_BEST_EFFORT;
  core.durability = qos.durability == RMW_QOS_POLICY_DURABILITY_VOLATILE ? PETREL_VOLATILE
                                                                         : PETREL_TRANSIENT_LOCAL;
  core.liveliness = qos.liveliness == RMW_QOS_POLICY_LIVELINESS_AUTOMATIC ? PETREL_AUTOMATIC
                                                                          : PETREL_MANUAL_BY_TOPIC;
  core.deadline = to_period(qos.deadline, role);
  core.lifespan = to_nanoseconds(qos.lifespan);
  core.lease_duration = to_period(qos.liveliness_lease_duration, role);
  return core;
}

rmw_qos_profile_t from_core(const petrel_qos_t& core) {
  rmw_qos_profile_t qos = rmw_qos_profile_unknown;
  // A history that was not announced comes as a depth of 0.
  if (core.history == PETREL_KEEP_ALL) {
    qos.history = RMW_QOS_POLICY_HISTORY_KEEP_ALL;
  } else if (core.depth > 0) {
    qos.history = RMW_QOS_POLICY_HISTORY_KEEP_LAST;
    qos.depth = core.depth;
  }
  qos.reliability = core.reliability == PETREL_RELIABLE ? RMW_QOS_POLICY_RELIABILITY_RELIABLE
                                                        : RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT;
  qos.durability = core.durability == PETREL_VOLATILE ? RMW_QOS_POLICY_DURABILITY_VOLATILE
                                                      : RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL;
  if (core.liveliness != PETREL_MANUAL_BY_PARTICIPANT) {
    qos.liveliness = core.liveliness == PETREL_AUTOMATIC
                         ? RMW_QOS_POLICY_LIVELINESS_AUTOMATIC
                         : RMW_QOS_POLICY_LIVELINESS_MANUAL_BY_TOPIC;
  }
  qos.deadline = from_nanoseconds(core.deadline);
  qos.lifespan = from_nanoseconds(core.lifespan);
  qos.liveliness_lease_duration = from_nanoseconds(core.lease_duration);
  return qos;
}

}  // namespace rmw_petrel

rmw_ret_t rmw_qos_profile_check_compatible(const rmw_qos_profile_t offered,
                                           const rmw_qos_profile_t requested,
                                           rmw_qos_compatibility_type_t* compatibility,
                                           char* reason, size_t reason_size) {
  return rmw_petrel::guarded([&] {
    return rmw_dds_common::qos_profile_check_compatible(offered, requested, compatibility, reason,
                                                        reason_size);
  });
}
