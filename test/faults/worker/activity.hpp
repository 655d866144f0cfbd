// Something that a worker does on a thread of its own, and the samples that it sends and checks.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "session.hpp"

namespace faults {

using namespace bench;
using Counts = std::map<std::string, Series>;

/// The start of each sample. The bytes after it depend on these.
struct Stamp {
  uint64_t checksum;
  uint64_t writer;
  int64_t sequence;
  Nanos sent;
};

void fill(uint8_t* bytes, size_t size, uint64_t writer, int64_t sequence);
/// False if the sample is damaged.
bool read_stamp(const uint8_t* bytes, size_t size, Stamp& stamp);
uint64_t new_writer_id();

class Activity {
 public:
  using Body = void (*)(Activity&);

  Activity(Session& session, Options options, Body body);
  ~Activity();

  /// Lets the ticks begin, if option `paused` is set.
  void resume() { is_paused_ = false; }
  /// Makes `tick` return false.
  void end_ticks() { has_ticks_ = false; }
  void request_stop();
  bool is_stopping() const { return is_stopping_; }
  /// Waits for the entity, or for a stop. An rmw's wait set may also return for no reason.
  void wait(const rmw_subscription_t* subscription, const rmw_service_t* service);
  /// Sleeps to the next tick of option `hz`. Returns false at their end, or after option `count`.
  bool tick();

  void add(const char* name, int64_t amount = 1);
  void set(const char* name, int64_t value);
  void append(const char* name, int64_t value);
  Counts counts();
  /// While it is set, `counts` includes what it returns as "matched".
  void set_matches(std::function<size_t()> probe);

  std::string topic() const { return "/" + options.text("topic", options.text("name", "")); }
  /// As `qos_from`, with option `period_ms` as the deadline, lifespan and lease.
  rmw_qos_profile_t qos() const;

  /// Checks a new entity, and destroys it at the end of the scope.
  template <class Entity>
  auto own(Entity* entity, rmw_ret_t (*destroy)(rmw_node_t*, Entity*)) const {
    check(entity != nullptr, "creating an endpoint");
    const auto drop = [destroy, node = node](Entity* old) {
      check(destroy(node, old) == RMW_RET_OK, "destroying an endpoint");
    };
    return std::unique_ptr<Entity, decltype(drop)>(entity, drop);
  }

  rmw_node_t* const node;
  const Options options;

 private:
  rmw_guard_condition_t* const stop_guard_;
  rmw_wait_set_t* const wait_set_;
  std::atomic<bool> is_stopping_{false};
  std::atomic<bool> has_ticks_{true};
  std::atomic<bool> is_paused_{options.flag("paused")};
  Pace pace_;
  int64_t ticks_ = 0;
  std::mutex mutex_;
  Counts counts_;
  std::function<size_t()> matches_;
  std::thread thread_;
};

void publish(Activity& activity);
void subscribe(Activity& activity);
void serve(Activity& activity);
void call(Activity& activity);
void churn(Activity& activity);

/// Moves what the process takes for the wall clock.
void step_wall_clock(int64_t seconds);

}  // namespace faults
