#include <rmw/rmw.h>

#include <algorithm>

#include "client.hpp"
#include "distro.hpp"
#include "event.hpp"
#include "qos.hpp"
#include "service.hpp"
#include "subscription.hpp"

namespace rmw_petrel {
namespace {

/// One of the arrays that rmw_wait receives.
struct Slots {
  void** items = nullptr;
  size_t count = 0;
};

template <class Array>
Slots slots(const Array* array) {
  if (array == nullptr) {
    return {};
  }
  const auto [count, items] = *array;
  return {items, count};
}

template <class Waitable>
petrel_wait_entry_t entry_for(void* data) {
  if constexpr (std::is_same_v<Waitable, rmw_event_t>) {
    return event_wait_entry(static_cast<const rmw_event_t*>(data));
  } else {
    return Waitable::from_data(data).wait_entry();
  }
}

class WaitSet : public Entity<WaitSet, rmw_wait_set_t> {
 public:
  static constexpr char kName[] = "wait set";

  explicit WaitSet(const Context& context)
      : core_(create<petrel_wait_set_t>(petrel_wait_set_new, context.participant())) {}

  /// Waits on one array for each of `Waitables`, and clears the slots that are not ready.
  template <class... Waitables, class... Arrays>
  bool wait(uint64_t timeout, Arrays... arrays) {
    const size_t count = (arrays.count + ...);
    if (entries_.size() < count) {
      entries_.resize(count);
    }
    petrel_wait_entry_t* next = entries_.data();
    ((next = std::transform(arrays.items, arrays.items + arrays.count, next,
                            [](void* data) { return entry_for<Waitables>(data); })),
     ...);

    const bool is_ready =
        succeeded(petrel_wait_set_wait(core_.get(), entries_.data(), count, timeout));

    next = entries_.data();
    for (const Slots& array : {arrays...}) {
      for (size_t i = 0; i < array.count; ++i, ++next) {
        array.items[i] = next->ready != 0 ? array.items[i] : nullptr;
      }
    }
    return is_ready;
  }

 private:
  Owned<petrel_wait_set_t> core_;
  std::vector<petrel_wait_entry_t> entries_;
};

}  // namespace
}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_wait_set_t* rmw_create_wait_set(rmw_context_t* context, size_t) {
  return guarded_handle([&] { return (new WaitSet(*Context::from(context)))->handle(); });
}

rmw_ret_t rmw_destroy_wait_set(rmw_wait_set_t* wait_set) {
  return guarded([&] { delete &WaitSet::from(non_null(wait_set, WaitSet::kName, kDisputedNull)); });
}

rmw_ret_t rmw_wait(rmw_subscriptions_t* subscriptions, rmw_guard_conditions_t* guard_conditions,
                   rmw_services_t* services, rmw_clients_t* clients, rmw_events_t* events,
                   rmw_wait_set_t* wait_set, const rmw_time_t* timeout) {
  return guarded([&] {
    const bool is_ready =
        WaitSet::from(wait_set).wait<Subscription, GuardCondition, Service, Client, rmw_event_t>(
            timeout == nullptr ? PETREL_INFINITE : to_nanoseconds(*timeout), slots(subscriptions),
            slots(guard_conditions), slots(services), slots(clients), slots(events));
    const Slots guards = slots(guard_conditions);
    for (size_t i = 0; i < guards.count; ++i) {
      if (guards.items[i] != nullptr) {
        GuardCondition::from_data(guards.items[i]).note_reported();
      }
    }
    return is_ready ? RMW_RET_OK : RMW_RET_TIMEOUT;
  });
}
