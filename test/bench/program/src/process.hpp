// What a workload process shares with the driver: options in, JSON lines out, and standard input
// as the control line. A line on it means "go", and its end means "stop".
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

namespace bench {

using Nanos = int64_t;
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kSecond = 1000 * kMillisecond;

/// The monotonic clock, which every process on the machine shares.
Nanos now();
void sleep_until(Nanos time);

[[noreturn]] void fail(const std::string& reason);
/// Exits with the status that the driver shows as "unsupported".
[[noreturn]] void unsupported(const std::string& feature);

inline void require(bool holds, const char* otherwise) {
  if (!holds) fail(otherwise);
}

/// The `key=value` arguments of a role.
class Options {
 public:
  Options(char** first, char** last);
  std::string text(const std::string& key, const std::string& fallback) const;
  int64_t number(const std::string& key, int64_t fallback = 0) const;
  bool flag(const std::string& key) const { return number(key) != 0; }
  /// How long to measure.
  Nanos duration() const { return number("milliseconds", 400) * kMillisecond; }

 private:
  std::map<std::string, std::string> values_;
};

using Series = std::vector<int64_t>;
void report(const char* event, const std::map<std::string, Series>& fields = {});

void watch_control_line();
void await_go();
void await_stop();
bool stopping();

/// Runs an action on the control thread if the driver says "stop" while this object lives.
class StopHook {
 public:
  explicit StopHook(std::function<void()> action);
  ~StopHook();
  StopHook(const StopHook&) = delete;
  StopHook& operator=(const StopHook&) = delete;

 private:
  std::list<std::function<void()>>::iterator entry_;
};

/// Polls a set-up condition. The process's alarm bounds the wait.
void poll_until(const std::function<bool()>& condition);

/// Sleeps to the next tick of option `hz`, or not at all without it. Missed ticks are skipped.
class Pace {
 public:
  explicit Pace(const Options& options);
  void wait();

 private:
  Nanos period_;
  Nanos due_ = now();
};

/// Calls `step` at option `hz`, first to warm up and then for the option's duration, and reports
/// the times that it returns. The driver counts CPU between the "start" and "end" events.
void measure(const Options& options, const std::function<Nanos(uint64_t label)>& step);

}  // namespace bench
