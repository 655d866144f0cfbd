#include "process.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace bench {
namespace {

struct Control {
  std::mutex mutex;
  std::condition_variable changed;
  bool go = false;
  std::atomic<bool> stop{false};
  std::list<std::function<void()>> hooks;
};

// Never destroyed, as the control thread can outlive main.
Control& control = *new Control;

[[noreturn]] void quit(int status, const std::string& reason) {
  std::fprintf(stderr, "%s\n", reason.c_str());
  std::_Exit(status);
}

}  // namespace

Nanos now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void sleep_until(Nanos time) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(time - now()));
}

void fail(const std::string& reason) { quit(1, reason); }

void unsupported(const std::string& feature) { quit(3, feature); }

Options::Options(char** first, char** last) {
  std::for_each(first, last, [this](const std::string& argument) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) fail("expected key=value, not " + argument);
    values_[argument.substr(0, equals)] = argument.substr(equals + 1);
  });
}

std::string Options::text(const std::string& key, const std::string& fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : found->second;
}

int64_t Options::number(const std::string& key, int64_t fallback) const {
  return std::stoll(text(key, std::to_string(fallback)));
}

void report(const char* event, const std::map<std::string, Series>& fields) {
  std::string line = std::string("{\"event\":\"") + event + '"';
  for (const auto& [key, series] : fields) {
    line += ",\"" + key + "\":[";
    for (size_t i = 0; i < series.size(); ++i) line += (i ? "," : "") + std::to_string(series[i]);
    line += ']';
  }
  std::printf("%s}\n", line.c_str());
  std::fflush(stdout);
}

void watch_control_line() {
  std::thread([] {
    char bytes[16];
    while (read(STDIN_FILENO, bytes, sizeof bytes) > 0) {
      const std::lock_guard lock(control.mutex);
      control.go = true;
      control.changed.notify_all();
    }
    const std::lock_guard lock(control.mutex);
    control.stop = true;
    for (const auto& hook : control.hooks) hook();
    control.changed.notify_all();
  }).detach();
}

void await_go() {
  std::unique_lock lock(control.mutex);
  control.changed.wait(lock, [] { return control.go || control.stop; });
  require(control.go, "stopped before the start");
}

void await_stop() {
  std::unique_lock lock(control.mutex);
  control.changed.wait(lock, stopping);
}

bool stopping() { return control.stop; }

StopHook::StopHook(std::function<void()> action) {
  const std::lock_guard lock(control.mutex);
  entry_ = control.hooks.insert(control.hooks.end(), std::move(action));
}

StopHook::~StopHook() {
  const std::lock_guard lock(control.mutex);
  control.hooks.erase(entry_);
}

void poll_until(const std::function<bool()>& condition) {
  while (!condition()) {
    require(!stopping(), "stopped during set-up");
    sleep_until(now() + kMillisecond);
  }
}

Pace::Pace(const Options& options)
    : period_(options.flag("hz") ? kSecond / options.number("hz") : 0) {}

void Pace::wait() {
  if (period_ == 0) return;
  due_ = std::max(due_ + period_, now());
  sleep_until(due_);
}

void measure(const Options& options, const std::function<Nanos(uint64_t)>& step) {
  Pace pace(options);
  uint64_t label = 0;
  Series times;
  times.reserve(1 << 20);
  const auto run_for = [&](Nanos duration, size_t fewest_steps) {
    times.clear();
    for (const Nanos end = now() + duration; now() < end || times.size() < fewest_steps;) {
      pace.wait();
      times.push_back(step(++label));
    }
  };
  run_for(options.duration() / 5, 2);
  report("start");
  // One stalled step can outlast the duration, and must not become the median.
  run_for(options.duration(), 9);
  report("end");
  // Printing is not part of the workload, so it waits until the driver has read the CPU clocks.
  await_go();
  report("result", {{"times", times}});
}

}  // namespace bench
