#include "guard_condition.hpp"

#include <rmw/rmw.h>

using namespace rmw_petrel;

rmw_guard_condition_t* rmw_create_guard_condition(rmw_context_t* context) {
  return guarded_handle([&] { return (new GuardCondition(&ours(context, "context")))->handle(); });
}

rmw_ret_t rmw_destroy_guard_condition(rmw_guard_condition_t* guard_condition) {
  return guarded([&] { delete &GuardCondition::from(guard_condition); });
}

rmw_ret_t rmw_trigger_guard_condition(const rmw_guard_condition_t* guard_condition) {
  return guarded([&] { check(GuardCondition::from(guard_condition).trigger()); });
}
