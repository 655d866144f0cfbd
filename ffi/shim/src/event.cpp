// An rmw event is a type and a pointer to an Endpoint; the core keeps its counts.
#include "event.hpp"

#include <rmw/events_statuses/events_statuses.h>
#include <rmw/rmw.h>

#include <algorithm>

#include "publisher.hpp"
#include "subscription.hpp"

namespace rmw_petrel {
namespace {

int32_t narrow(int64_t count) {
  return static_cast<int32_t>(std::clamp<int64_t>(count, INT32_MIN, INT32_MAX));
}

rmw_qos_policy_kind_t policy_kind(petrel_policy_t policy) {
  switch (policy) {
    case PETREL_POLICY_DURABILITY:
      return RMW_QOS_POLICY_DURABILITY;
    case PETREL_POLICY_DEADLINE:
      return RMW_QOS_POLICY_DEADLINE;
    case PETREL_POLICY_LIVELINESS:
      return RMW_QOS_POLICY_LIVELINESS;
    case PETREL_POLICY_RELIABILITY:
      return RMW_QOS_POLICY_RELIABILITY;
    default:
      return RMW_QOS_POLICY_INVALID;
  }
}

template <class Status>
void fill_total(const petrel_counts_t& counts, void* out) {
  *static_cast<Status*>(out) = {narrow(counts.total), narrow(counts.total_change)};
}

void fill_lost(const petrel_counts_t& counts, void* out) {
  *static_cast<rmw_message_lost_status_t*>(out) = {static_cast<size_t>(counts.total),
                                                   static_cast<size_t>(counts.total_change)};
}

void fill_matched(const petrel_counts_t& counts, void* out) {
  *static_cast<rmw_matched_status_t*>(out) = {
      static_cast<size_t>(counts.total), static_cast<size_t>(counts.total_change),
      static_cast<size_t>(counts.current), narrow(counts.current_change)};
}

void fill_incompatible_qos(const petrel_counts_t& counts, void* out) {
  *static_cast<rmw_qos_incompatible_event_status_t*>(out) = {
      narrow(counts.total), narrow(counts.total_change), policy_kind(counts.last_policy)};
}

void fill_liveliness(const petrel_counts_t& counts, void* out) {
  *static_cast<rmw_liveliness_changed_status_t*>(out) = {
      narrow(counts.current), narrow(counts.total), narrow(counts.current_change),
      narrow(counts.total_change)};
}

struct EventKind {
  Role role;
  /// 0 for a type that is not an event.
  petrel_status_t status;
  void (*fill)(const petrel_counts_t& counts, void* out);
};

EventKind kind_of(rmw_event_type_t type) {
  switch (type) {
    case RMW_EVENT_LIVELINESS_CHANGED:
      return {kReader, PETREL_LIVELINESS, fill_liveliness};
    case RMW_EVENT_REQUESTED_DEADLINE_MISSED:
      return {kReader, PETREL_DEADLINE_MISSED, fill_total<rmw_requested_deadline_missed_status_t>};
    case RMW_EVENT_REQUESTED_QOS_INCOMPATIBLE:
      return {kReader, PETREL_INCOMPATIBLE_QOS, fill_incompatible_qos};
    case RMW_EVENT_MESSAGE_LOST:
      return {kReader, PETREL_SAMPLE_LOST, fill_lost};
    case RMW_EVENT_SUBSCRIPTION_INCOMPATIBLE_TYPE:
      return {kReader, PETREL_INCOMPATIBLE_TYPE, fill_total<rmw_incompatible_type_status_t>};
    case RMW_EVENT_SUBSCRIPTION_MATCHED:
      return {kReader, PETREL_MATCHED, fill_matched};
    case RMW_EVENT_LIVELINESS_LOST:
      return {kWriter, PETREL_LIVELINESS, fill_total<rmw_liveliness_lost_status_t>};
    case RMW_EVENT_OFFERED_DEADLINE_MISSED:
      return {kWriter, PETREL_DEADLINE_MISSED, fill_total<rmw_offered_deadline_missed_status_t>};
    case RMW_EVENT_OFFERED_QOS_INCOMPATIBLE:
      return {kWriter, PETREL_INCOMPATIBLE_QOS, fill_incompatible_qos};
    case RMW_EVENT_PUBLISHER_INCOMPATIBLE_TYPE:
      return {kWriter, PETREL_INCOMPATIBLE_TYPE, fill_total<rmw_incompatible_type_status_t>};
    case RMW_EVENT_PUBLICATION_MATCHED:
      return {kWriter, PETREL_MATCHED, fill_matched};
    default:
      return {};
  }
}

void init_event(rmw_event_t* event, const Endpoint& endpoint, Role role, rmw_event_type_t type) {
  RMW_PETREL_ARG(event);
  if (const EventKind kind = kind_of(type); kind.status == 0 || kind.role != role) {
    fail(RMW_RET_UNSUPPORTED, "there is no such event on a ",
         role == kWriter ? Publisher::kName : Subscription::kName);
  }
  *event = {kIdentifier, const_cast<Endpoint*>(&endpoint), type};
}

const Endpoint& endpoint_of(const rmw_event_t* event) {
  return *static_cast<const Endpoint*>(ours(event, "event").data);
}

}  // namespace

petrel_wait_entry_t event_wait_entry(const rmw_event_t* event) {
  return endpoint_of(event).wait_entry(kind_of(event->event_type).status);
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_publisher_event_init(rmw_event_t* event, const rmw_publisher_t* publisher,
                                   rmw_event_type_t type) {
  return guarded([&] { init_event(event, Publisher::from(publisher).endpoint(), kWriter, type); });
}

rmw_ret_t rmw_subscription_event_init(rmw_event_t* event, const rmw_subscription_t* subscription,
                                      rmw_event_type_t type) {
  return guarded(
      [&] { init_event(event, Subscription::from(subscription).endpoint(), kReader, type); });
}

rmw_ret_t rmw_take_event(const rmw_event_t* event, void* status, bool* taken) {
  return guarded([&] {
    const Endpoint& endpoint = endpoint_of(event);
    RMW_PETREL_ARG(status);
    RMW_PETREL_ARG(taken);
    const EventKind kind = kind_of(event->event_type);
    const petrel_counts_t counts = endpoint.take_status(kind.status);
    kind.fill(counts, status);
    *taken = true;
  });
}

rmw_ret_t rmw_event_set_callback(rmw_event_t* event, rmw_event_callback_t callback,
                                 const void* user_data) {
  return guarded([&] {
    endpoint_of(event).set_callback(kind_of(event->event_type).status, callback, user_data);
  });
}

bool rmw_event_type_is_supported(rmw_event_type_t type) { return kind_of(type).status != 0; }
