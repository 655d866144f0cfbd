#pragma once

#include <petrel.h>
#include <rmw/event.h>

namespace rmw_petrel {

petrel_wait_entry_t event_wait_entry(const rmw_event_t* event);

}  // namespace rmw_petrel
