#include "dynamic_message.hpp"

#include <dlfcn.h>
#include <rmw/dynamic_message_type_support.h>
#include <rosidl_dynamic_typesupport/dynamic_message_type_support_struct.h>
#include <rosidl_dynamic_typesupport/identifier.h>

#include "distro.hpp"

namespace rmw_petrel {
namespace {

/// ROS has one implementation of its dynamic data API. It is loaded only for a program that asks
/// for serialization support, and stays loaded, since its functions are handed out.
constexpr char kSupportLibrary[] = "librosidl_dynamic_typesupport_fastrtps.so";

template <class Part>
Part load_support_part(const char* initializer, rcutils_allocator_t* allocator) {
  const std::string symbol = std::string(kDynamicSupportPrefix) + initializer;
  void* library = dlopen(kSupportLibrary, RTLD_NOW | RTLD_LOCAL);
  void* function = library == nullptr ? nullptr : dlsym(library, symbol.c_str());
  if (function == nullptr) {
    fail(RMW_RET_UNSUPPORTED,
         "dynamic messages need the package rosidl_dynamic_typesupport_fastrtps: ", dlerror());
  }
  Part part{};
  check_ros(
      reinterpret_cast<rcutils_ret_t (*)(rcutils_allocator_t*, Part*)>(function)(allocator, &part));
  return part;
}

}  // namespace

bool is_dynamic(const rosidl_message_type_support_t& type_support) {
  return type_support.typesupport_identifier == rosidl_get_dynamic_typesupport_identifier();
}

Topic dynamic_topic(const char* name, const rmw_qos_profile_t& qos,
                    const rosidl_message_type_support_t& type_support) {
  const auto& type = *static_cast<const rosidl_dynamic_message_type_support_impl_t*>(
      RMW_PETREL_ARG(type_support.data));
  const char* type_name =
      non_null(type.type_description.type_description.type_name.data, "the type's name");
  return {kMessages, name, qos, dds_message_type(type_name), type.type_hash, nullptr};
}

bool take_dynamic(const petrel_reader_t* reader, rosidl_dynamic_typesupport_dynamic_data_t& message,
                  petrel_sample_info_t& sample) {
  std::string bytes;
  if (!take_bytes(reader, bytes, sample)) {
    return false;
  }
  rcutils_uint8_array_t buffer{reinterpret_cast<uint8_t*>(bytes.data()), bytes.size(), bytes.size(),
                               rcutils_get_default_allocator()};
  check_ros(rosidl_dynamic_typesupport_dynamic_data_deserialize(&message, &buffer));
  return true;
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_serialization_support_init(
    const char*, rcutils_allocator_t* allocator,
    rosidl_dynamic_typesupport_serialization_support_t* support) {
  return guarded([&] {
    valid_allocator(allocator);
    RMW_PETREL_ARG(support);
    auto methods = load_support_part<rosidl_dynamic_typesupport_serialization_support_interface_t>(
        "init_serialization_support_interface", allocator);
    auto impl = load_support_part<rosidl_dynamic_typesupport_serialization_support_impl_t>(
        "init_serialization_support_impl", allocator);
    check_ros(
        rosidl_dynamic_typesupport_serialization_support_init(&impl, &methods, allocator, support));
  });
}
