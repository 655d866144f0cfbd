#pragma once

#include <rmw/types.h>

#include "core.hpp"

namespace rmw_petrel {

class GuardCondition : public Entity<GuardCondition, rmw_guard_condition_t> {
 public:
  static constexpr char kName[] = "guard condition";

  explicit GuardCondition(rmw_context_t* context) { handle_.context = context; }

  petrel_result_t trigger() const { return petrel_guard_trigger(guard_.get()); }
  petrel_wait_entry_t wait_entry() const { return {condition_, PETREL_TRIGGERED, 0}; }

 private:
  Owned<petrel_guard_t> guard_ = create<petrel_guard_t>(petrel_guard_new);
  const petrel_condition_t* condition_ = petrel_guard_condition(guard_.get());
};

}  // namespace rmw_petrel
