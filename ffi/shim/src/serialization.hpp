#pragma once

#include <rmw/serialized_message.h>

namespace rmw_petrel {

/// Gives the message a length, growing its buffer if need be, and returns the buffer.
uint8_t* resized(rmw_serialized_message_t& message, size_t length);

}  // namespace rmw_petrel
