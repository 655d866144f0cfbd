#pragma once

#include <rmw/event_callback_type.h>
#include <rmw/network_flow_endpoint_array.h>
#include <rmw/types.h>

#include <chrono>

#include "node.hpp"
#include "topic.hpp"
#include "type_support.hpp"

namespace rmw_petrel {

/// A node's writer or reader, which the graph lists for as long as this lives. The core's handle
/// is borrowed; its owner deletes that first, so that whoever the graph wakes finds no stale match.
class Endpoint {
 public:
  Endpoint(const Node& node, const Topic& topic, const petrel_endpoint_t* core, Role role);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint() { context_->remove_endpoint(guid_, role_); }

  petrel_wait_entry_t wait_entry(petrel_status_t status) const { return {condition_, status, 0}; }
  const rmw_qos_profile_t& qos() const { return qos_; }
  rmw_gid_t gid() const;
  size_t matched_count() const;
  petrel_counts_t take_status(petrel_status_t status) const;
  void set_callback(petrel_status_t status, rmw_event_callback_t callback,
                    const void* user_data) const;
  void get_network_flows(rcutils_allocator_t* allocator,
                         rmw_network_flow_endpoint_array_t* flows) const;

  /// Runs a write of the core. Shutting the context down releases one that waits for room.
  template <class Write>
  void write(Write&& call) const {
    const bool can_wait = qos_.history == RMW_QOS_POLICY_HISTORY_KEEP_ALL;
    check_sent(can_wait ? context_->write_until_shutdown(call) : call());
  }

 private:
  const petrel_condition_t* condition_;
  const petrel_endpoint_t* core_;
  std::shared_ptr<Context> context_;
  Guid guid_;
  Role role_;
  rmw_qos_profile_t qos_;
};

Topic typed_topic(const Channel& channel, const char* name, const rmw_qos_profile_t& qos,
                  const MessageType& type);

void refuse_unique_flows(rmw_unique_network_flow_endpoints_requirement_t requirement);

inline int64_t wall_clock() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Throws for an entity that cannot lend messages.
void require_loans(bool can_loan);

/// Throws unless the caller's pointer to a loan is there and holds none.
void** empty_loan(void** loan);

}  // namespace rmw_petrel
