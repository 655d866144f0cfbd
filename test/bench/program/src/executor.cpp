#include "executor.hpp"

#include <condition_variable>
#include <mutex>
#include <optional>

#include "samples.hpp"

namespace bench {
namespace {

class WaitSetExecutor final : public Executor {
 public:
  WaitSetExecutor(Session& session, Waitables waitables, const rmw_time_t* timeout)
      : all_(std::move(waitables)), timeout_(timeout) {
    for (auto& guard : guards_) {
      guard = RMW(rmw_create_guard_condition)(session.context());
      check(guard != nullptr, "rmw_create_guard_condition");
      all_.guards.push_back(guard->data);
    }
    wait_set_ = RMW(rmw_create_wait_set)(
        session.context(), all_.subscriptions.size() + all_.services.size() + all_.clients.size() +
                               all_.guards.size());
    check(wait_set_ != nullptr, "rmw_create_wait_set");
    on_stop_.emplace([this] { RMW_OK(rmw_trigger_guard_condition, guards_[0]); });
  }

  ~WaitSetExecutor() override {
    on_stop_.reset();
    RMW_OK(rmw_destroy_wait_set, wait_set_);
    for (auto* guard : guards_) RMW_OK(rmw_destroy_guard_condition, guard);
  }

  bool wait() override {
    if (stopping()) return false;
    ready_ = all_;
    rmw_subscriptions_t subscriptions{ready_.subscriptions.size(), ready_.subscriptions.data()};
    rmw_guard_conditions_t guards{ready_.guards.size(), ready_.guards.data()};
    rmw_services_t services{ready_.services.size(), ready_.services.data()};
    rmw_clients_t clients{ready_.clients.size(), ready_.clients.data()};
    rmw_events_t events{0, nullptr};
    const rmw_ret_t result =
        RMW(rmw_wait)(&subscriptions, &guards, &services, &clients, &events, wait_set_, timeout_);
    // Without a timeout, RMW_RET_TIMEOUT is how some rmws report a spurious wake-up.
    check(result == RMW_RET_OK || result == RMW_RET_TIMEOUT, "rmw_wait");
    return !stopping();
  }

 private:
  Waitables all_;
  Waitables ready_;
  const rmw_time_t* timeout_;
  // rclcpp waits on three: for interrupts, for shutdown and for changes to the node.
  rmw_guard_condition_t* guards_[3] = {};
  rmw_wait_set_t* wait_set_ = nullptr;
  std::optional<StopHook> on_stop_;
};

class CallbackExecutor final : public Executor {
 public:
  explicit CallbackExecutor(rmw_subscription_t* subscription) : subscription_(subscription) {
    const auto on_message = [](const void* self, size_t count) {
      static_cast<CallbackExecutor*>(const_cast<void*>(self))->post(count);
    };
    RMW_OK(rmw_subscription_set_on_new_message_callback, subscription_, on_message, this);
  }

  ~CallbackExecutor() override {
    RMW_OK(rmw_subscription_set_on_new_message_callback, subscription_, nullptr, nullptr);
  }

  bool wait() override {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return pending_ > 0 || stopping(); });
    if (stopping()) return false;
    --pending_;
    return true;
  }

 private:
  void post(size_t count) {
    {
      const std::lock_guard lock(mutex_);
      pending_ += count;
    }
    posted_.notify_one();
  }

  rmw_subscription_t* subscription_;
  std::mutex mutex_;
  std::condition_variable posted_;
  size_t pending_ = 0;
  StopHook on_stop_{[this] { post(0); }};
};

}  // namespace

std::unique_ptr<Executor> wait_set_executor(Session& session, Waitables waitables,
                                            const rmw_time_t* timeout) {
  return std::make_unique<WaitSetExecutor>(session, std::move(waitables), timeout);
}

std::unique_ptr<Executor> executor_for(Session& session, rmw_subscription_t* subscription,
                                       const Options& options) {
  if (options.flag("callbacks")) return std::make_unique<CallbackExecutor>(subscription);
  Waitables waitables;
  const MessageType type = make_sample(options)->type();
  for (int64_t i = 0; i < options.number("idle"); ++i) {
    const std::string topic = "/idle/topic" + std::to_string(i);
    waitables.subscriptions.push_back(
        session.subscription(type, topic, rmw_qos_profile_default)->data);
  }
  waitables.subscriptions.push_back(subscription->data);
  return wait_set_executor(session, std::move(waitables));
}

}  // namespace bench
