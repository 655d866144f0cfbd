#pragma once

#include <rmw/types.h>

#include <atomic>
#include <memory>

#include "core.hpp"

namespace rmw_petrel {

class GuardCondition : public Entity<GuardCondition, rmw_guard_condition_t> {
 public:
  static constexpr char kName[] = "guard condition";

  explicit GuardCondition(rmw_context_t* context) { handle_.context = context; }

  petrel_result_t trigger() const { return petrel_guard_trigger(guard_.get()); }
  petrel_wait_entry_t wait_entry() const { return {condition_, PETREL_TRIGGERED, 0}; }

  /// Call before any wait can have the guard.
  void set_when_reported(std::shared_ptr<std::atomic<bool>> flag) { reported_ = std::move(flag); }
  /// A wait that reports the guard, and so clears it, calls this before it returns.
  void note_reported() const {
    if (reported_) {
      *reported_ = true;
    }
  }

 private:
  std::shared_ptr<std::atomic<bool>> reported_;
  Owned<petrel_guard_t> guard_ = create<petrel_guard_t>(petrel_guard_new);
  const petrel_condition_t* condition_ = petrel_guard_condition(guard_.get());
};

}  // namespace rmw_petrel
