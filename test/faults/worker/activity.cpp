#include "activity.hpp"

#include <cstring>
#include <random>

namespace faults {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

/// Fletcher's sum over words, which also notices pieces that have changed places.
uint64_t checksum(const uint8_t* bytes, size_t size) {
  uint64_t sum = size;
  uint64_t sum_of_sums = 0;
  size_t at = sizeof(Stamp::checksum);
  for (uint64_t word; at + kWord <= size; at += kWord) {
    std::memcpy(&word, bytes + at, kWord);
    sum_of_sums += sum += word;
  }
  for (; at < size; ++at) sum_of_sums += sum += bytes[at];
  return sum ^ sum_of_sums << 1;
}

}  // namespace

void fill(uint8_t* bytes, size_t size, uint64_t writer, int64_t sequence) {
  require(size >= sizeof(Stamp), "a sample needs 32 bytes");
  uint64_t word = writer * (2 * sequence + 1);
  for (size_t at = 0; at + kWord <= size; at += kWord, word += 0x9e3779b97f4a7c15) {
    std::memcpy(bytes + at, &word, kWord);
  }
  Stamp stamp{0, writer, sequence, now()};
  std::memcpy(bytes, &stamp, sizeof stamp);
  stamp.checksum = checksum(bytes, size);
  std::memcpy(bytes, &stamp, sizeof stamp);
}

bool read_stamp(const uint8_t* bytes, size_t size, Stamp& stamp) {
  if (size < sizeof stamp) return false;
  std::memcpy(&stamp, bytes, sizeof stamp);
  return stamp.checksum == checksum(bytes, size);
}

uint64_t new_writer_id() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random) | 1;
}

Activity::Activity(Session& session, Options given, Body body)
    : node(session.node()),
      options(std::move(given)),
      stop_guard_(RMW(rmw_create_guard_condition)(session.context())),
      wait_set_(RMW(rmw_create_wait_set)(session.context(), 2)),
      pace_(options) {
  check(stop_guard_ != nullptr && wait_set_ != nullptr, "creating a wait set");
  thread_ = std::thread(body, std::ref(*this));
}

Activity::~Activity() {
  request_stop();
  thread_.join();
  RMW_OK(rmw_destroy_wait_set, wait_set_);
  RMW_OK(rmw_destroy_guard_condition, stop_guard_);
}

void Activity::request_stop() {
  end_ticks();
  is_stopping_ = true;
  RMW_OK(rmw_trigger_guard_condition, stop_guard_);
}

void Activity::wait(const rmw_subscription_t* subscription, const rmw_service_t* service) {
  void* entries[] = {subscription ? subscription->data : nullptr, service ? service->data : nullptr,
                     stop_guard_->data};
  rmw_subscriptions_t subscriptions{subscription != nullptr, &entries[0]};
  rmw_services_t services{service != nullptr, &entries[1]};
  rmw_guard_conditions_t guards{1, &entries[2]};
  rmw_clients_t clients{};
  rmw_events_t events{};
  const rmw_ret_t result =
      RMW(rmw_wait)(&subscriptions, &guards, &services, &clients, &events, wait_set_, nullptr);
  check(result == RMW_RET_OK || result == RMW_RET_TIMEOUT, "rmw_wait");
}

bool Activity::tick() {
  poll_until([&] { return !is_paused_ || !has_ticks_; });
  if (ticks_ == 0) pace_ = Pace(options);
  const bool is_counted_out = ticks_++ == options.number("count", -1);
  if (!is_counted_out) pace_.wait();
  if (!is_counted_out && has_ticks_) return true;
  set("ended", 1);
  return false;
}

void Activity::add(const char* name, int64_t amount) {
  const std::lock_guard lock(mutex_);
  counts_.try_emplace(name, 1).first->second[0] += amount;
}

void Activity::set(const char* name, int64_t value) {
  const std::lock_guard lock(mutex_);
  counts_[name] = {value};
}

void Activity::append(const char* name, int64_t value) {
  const std::lock_guard lock(mutex_);
  counts_[name].push_back(value);
}

Counts Activity::counts() {
  const std::lock_guard lock(mutex_);
  Counts counts = counts_;
  if (matches_) counts["matched"] = {static_cast<int64_t>(matches_())};
  return counts;
}

void Activity::set_matches(std::function<size_t()> probe) {
  const std::lock_guard lock(mutex_);
  matches_ = std::move(probe);
}

rmw_qos_profile_t Activity::qos() const {
  rmw_qos_profile_t qos = qos_from(options);
  if (options.flag("period_ms")) {
    qos.deadline = qos.lifespan = qos.liveliness_lease_duration =
        rmw_time_from_nsec(options.number("period_ms") * kMillisecond);
  }
  return qos;
}

}  // namespace faults
