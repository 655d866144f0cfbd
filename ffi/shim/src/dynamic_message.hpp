// Subscriptions whose type is described at run time. Their samples stay serialized, and the
// application's serialization support decodes them.
#pragma once

#include <rosidl_dynamic_typesupport/api/dynamic_data.h>
#include <rosidl_runtime_c/message_type_support_struct.h>

#include "topic.hpp"

namespace rmw_petrel {

bool is_dynamic(const rosidl_message_type_support_t& type_support);

Topic dynamic_topic(const char* name, const rmw_qos_profile_t& qos,
                    const rosidl_message_type_support_t& type_support);

bool take_dynamic(const petrel_reader_t* reader, rosidl_dynamic_typesupport_dynamic_data_t& message,
                  petrel_sample_info_t& sample);

}  // namespace rmw_petrel
