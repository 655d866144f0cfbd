// What clients and services have in common.
#pragma once

#include <rmw/types.h>

#include "endpoint.hpp"

namespace rmw_petrel {

struct ServiceTopics {
  /// Validates the arguments of rmw_create_client or rmw_create_service.
  static ServiceTopics from(const rosidl_service_type_support_t* type_support, const char* name,
                            const rmw_qos_profile_t* qos);

  /// For a client, which has the `kWriter` of the requests, or a service. It borrows the topics.
  petrel_service_config_t config(const Context& context, Role role_in_requests) const;

  Topic requests;
  Topic replies;
  /// The default profile's depth of 10 would drop calls in any burst, so that profile keeps all,
  /// within the core's byte bound.
  bool keeps_all;
};

/// Takes a request or a response, and says whether there was one.
bool take_call(const petrel_reader_t* reader, rmw_service_info_t* info, void* message);

}  // namespace rmw_petrel
