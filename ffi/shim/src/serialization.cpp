#include "serialization.hpp"

#include <rmw/rmw.h>

#include "core.hpp"
#include "type_support.hpp"

namespace rmw_petrel {

uint8_t* resized(rmw_serialized_message_t& message, size_t length) {
  if (message.buffer_capacity < length) {
    check_ros(rmw_serialized_message_resize(&message, length));
  }
  message.buffer_length = length;
  return message.buffer;
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

const char* rmw_get_serialization_format() { return "cdr"; }

rmw_ret_t rmw_serialize(const void* message, const rosidl_message_type_support_t* type_support,
                        rmw_serialized_message_t* out) {
  return guarded([&] {
    RMW_PETREL_ARG(out);
    const auto type = message_type(type_support);
    size_t size = 0;
    check(petrel_type_serialized_size(type->handle(), RMW_PETREL_ARG(message), &size));
    uint8_t* buffer = resized(*out, size);
    out->buffer_length = 0;
    check(petrel_type_serialize(type->handle(), message, buffer, size, &out->buffer_length));
  });
}

rmw_ret_t rmw_deserialize(const rmw_serialized_message_t* serialized,
                          const rosidl_message_type_support_t* type_support, void* message) {
  return guarded([&] {
    RMW_PETREL_ARG(serialized);
    check(petrel_type_deserialize(message_type(type_support)->handle(), serialized->buffer,
                                  serialized->buffer_length, RMW_PETREL_ARG(message)));
  });
}

// No type support defines what `bounds` holds, so only a type's own bounds can give a size.
rmw_ret_t rmw_get_serialized_message_size(const rosidl_message_type_support_t* type_support,
                                          const rosidl_runtime_c__Sequence__bound*, size_t* size) {
  return guarded([&] {
    // For a null type the header says INVALID_ARGUMENT, but ROS's conformance tests expect this.
    const auto limit =
        type_support ? message_type(type_support)->max_serialized_size : std::nullopt;
    if (!limit) {
      fail(RMW_RET_UNSUPPORTED, "a serialized size needs a type whose fields are all bounded");
    }
    *RMW_PETREL_ARG(size) = *limit;
  });
}
