// Waiting for work, in the two ways that rclcpp's executors do.
#pragma once

#include <memory>
#include <vector>

#include "session.hpp"

namespace bench {

class Executor {
 public:
  virtual ~Executor() = default;
  /// Sleeps until there may be one thing to take. Returns false once the driver says "stop".
  virtual bool wait() = 0;

  /// Waits and takes in turn until `take` yields something.
  template <class Take>
  void wait_and(Take&& take) {
    do {
      require(wait(), "stopped while waiting for a message");
    } while (!take());
  }
};

/// The handles to wait on, by kind.
struct Waitables {
  std::vector<void*> subscriptions;
  std::vector<void*> services;
  std::vector<void*> clients;
  std::vector<void*> guards;
};

/// Refills a wait set and calls `rmw_wait`, with no timeout unless one is given.
std::unique_ptr<Executor> wait_set_executor(Session& session, Waitables waitables,
                                            const rmw_time_t* timeout = nullptr);

/// An executor for one busy subscription. Option `idle` adds silent ones to the wait set, and
/// `callbacks` uses the on-new-message callback instead, as the events executor does.
std::unique_ptr<Executor> executor_for(Session& session, rmw_subscription_t* subscription,
                                       const Options& options);

}  // namespace bench
