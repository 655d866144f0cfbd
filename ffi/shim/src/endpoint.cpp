#include "endpoint.hpp"

#include <rmw/rmw.h>

#include <algorithm>

namespace rmw_petrel {

Endpoint::Endpoint(const Node& node, const Topic& topic, const petrel_endpoint_t* core, Role role)
    : condition_(petrel_endpoint_condition(core)),
      core_(core),
      context_(node.context()),
      role_(role) {
  const Announcement announcement = topic.announce(core, role);
  guid_ = announcement.guid;
  qos_ = announcement.qos;
  context_->add_endpoint(node.id(), announcement);
}

rmw_gid_t Endpoint::gid() const {
  rmw_gid_t gid{kIdentifier, {}};
  guid_.write(gid.data);
  return gid;
}

size_t Endpoint::matched_count() const {
  size_t count = 0;
  check(petrel_endpoint_matched_count(core_, &count));
  return count;
}

petrel_counts_t Endpoint::take_status(petrel_status_t status) const {
  petrel_counts_t counts{};
  check(petrel_endpoint_take_status(core_, status, &counts));
  return counts;
}

void Endpoint::set_callback(petrel_status_t status, rmw_event_callback_t callback,
                            const void* user_data) const {
  // The two callback types differ only in the constness of their context.
  check(petrel_endpoint_set_listener(core_, status, reinterpret_cast<petrel_listener_t>(callback),
                                     const_cast<void*>(user_data)));
}

void Endpoint::get_network_flows(rcutils_allocator_t* allocator,
                                 rmw_network_flow_endpoint_array_t* flows) const {
  valid_allocator(allocator);
  zeroed(flows, rmw_network_flow_endpoint_array_check_zero);
  std::vector<rmw_network_flow_endpoint_t> found;
  visited(petrel_participant_locators, context_->participant(),
          [&](const petrel_locator_t* locator) {
            rmw_network_flow_endpoint_t& flow = found.emplace_back();
            flow.transport_protocol =
                locator->is_tcp ? RMW_TRANSPORT_PROTOCOL_TCP : RMW_TRANSPORT_PROTOCOL_UDP;
            flow.internet_protocol =
                locator->is_ipv6 ? RMW_INTERNET_PROTOCOL_IPV6 : RMW_INTERNET_PROTOCOL_IPV4;
            flow.transport_port = locator->port;
            std::string_view(locator->address)
                .copy(flow.internet_address, sizeof flow.internet_address - 1);
          });
  if (!found.empty()) {
    check_ros(rmw_network_flow_endpoint_array_init(flows, found.size(), allocator));
    std::copy(found.begin(), found.end(), flows->network_flow_endpoint);
  }
}

Topic typed_topic(const Channel& channel, const char* name, const rmw_qos_profile_t& qos,
                  const MessageType& type) {
  return {channel, name, qos, type.dds_name, type.hash, type.handle()};
}

void refuse_unique_flows(rmw_unique_network_flow_endpoints_requirement_t requirement) {
  if (requirement == RMW_UNIQUE_NETWORK_FLOW_ENDPOINTS_STRICTLY_REQUIRED) {
    fail(RMW_RET_UNSUPPORTED,
         "unique network flows are not supported: the endpoints of a context share one port");
  }
}

void require_loans(bool can_loan) {
  if (!can_loan) {
    fail(RMW_RET_UNSUPPORTED,
         "only a type that is laid out in memory as it is serialized can be loaned");
  }
}

void** empty_loan(void** loan) {
  if (*RMW_PETREL_ARG(loan) != nullptr) {
    fail(RMW_RET_INVALID_ARGUMENT, "the pointer that receives the loan must be null");
  }
  return loan;
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_compare_gids_equal(const rmw_gid_t* first, const rmw_gid_t* second, bool* result) {
  return guarded([&] {
    *RMW_PETREL_ARG(result) =
        std::memcmp(ours(first, "gid").data, ours(second, "gid").data, RMW_GID_STORAGE_SIZE) == 0;
  });
}
