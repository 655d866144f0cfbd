// Publishers and subscriptions pool their own memory, so a caller has nothing to allocate for them.
#include <rmw/rmw.h>

#include "error.hpp"

namespace {

rmw_ret_t refuse_preallocation() {
  return rmw_petrel::guarded([] {
    rmw_petrel::fail(RMW_RET_UNSUPPORTED,
                     "rmw_petrel takes no preallocated memory: it pools its own");
  });
}

}  // namespace

rmw_ret_t rmw_init_publisher_allocation(const rosidl_message_type_support_t*,
                                        const rosidl_runtime_c__Sequence__bound*,
                                        rmw_publisher_allocation_t*) {
  return refuse_preallocation();
}

rmw_ret_t rmw_fini_publisher_allocation(rmw_publisher_allocation_t*) {
  return refuse_preallocation();
}

rmw_ret_t rmw_init_subscription_allocation(const rosidl_message_type_support_t*,
                                           const rosidl_runtime_c__Sequence__bound*,
                                           rmw_subscription_allocation_t*) {
  return refuse_preallocation();
}

rmw_ret_t rmw_fini_subscription_allocation(rmw_subscription_allocation_t*) {
  return refuse_preallocation();
}
