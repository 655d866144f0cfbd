// usage: fault_worker NODE_NAME
//
// Reads commands as lines of `COMMAND KEY=VALUE...`, and answers each with a line of JSON. The end
// of the input or SIGINT shuts it down in order. test/faults/driver.py is the other side.
#include <malloc.h>
#include <rcutils/types/string_array.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <optional>
#include <sstream>

#include "activity.hpp"

namespace faults {
namespace {

volatile std::sig_atomic_t is_interrupted = 0;

class Worker {
 public:
  explicit Worker(const char* name) : session_(name) {}

  ~Worker() {
    for (auto& [name, activity] : activities_) activity->request_stop();
    // As rclcpp's signal handler does, while the application's threads are still at work.
    if (is_interrupted) RMW_OK(rmw_shutdown, session_.context());
  }

  Counts obey(const std::string& command, const Options& options) {
    static const std::map<std::string, Activity::Body> bodies = {{"publish", publish},
                                                                 {"subscribe", subscribe},
                                                                 {"serve", serve},
                                                                 {"call", call},
                                                                 {"churn", churn}};
    const std::string name = options.text("name", "");
    if (bodies.count(command) != 0) {
      activities_[name] = std::make_unique<Activity>(session_, options, bodies.at(command));
    } else if (command == "counts") {
      return activities_.at(name)->counts();
    } else if (command == "resume") {
      activities_.at(name)->resume();
    } else if (command == "end") {
      activities_.at(name)->end_ticks();
    } else if (command == "await-end") {
      while (activities_.at(name)->counts().count("ended") == 0) std::this_thread::yield();
    } else if (command == "nodes") {
      return {{"nodes", {count_nodes(name)}}};
    } else if (command == "heap") {
      const auto heap = mallinfo2();
      return {{"heap", {static_cast<int64_t>(heap.uordblks + heap.hblkhd)}}};
    } else if (command == "step-clock") {
      step_wall_clock(options.number("seconds"));
    } else {
      fail("unknown command " + command);
    }
    return {};
  }

 private:
  int64_t count_nodes(const std::string& prefix) {
    auto names = rcutils_get_zero_initialized_string_array();
    auto namespaces = rcutils_get_zero_initialized_string_array();
    RMW_OK(rmw_get_node_names, session_.node(), &names, &namespaces);
    int64_t count = 0;
    for (size_t i = 0; i < names.size; ++i) count += std::string(names.data[i]).find(prefix) == 0;
    for (auto* array : {&names, &namespaces}) {
      check(rcutils_string_array_fini(array) == RCUTILS_RET_OK, "rcutils_string_array_fini");
    }
    return count;
  }

  Session session_;
  std::map<std::string, std::unique_ptr<Activity>> activities_;
};

/// Made before the rmw is loaded, and so destroyed after all of the rmw's own static objects.
std::unique_ptr<Worker> static_worker;

}  // namespace
}  // namespace faults

int main(int argc, char** argv) try {
  using namespace faults;
  require(argc == 2, "usage: fault_worker NODE_NAME");
  struct sigaction interrupt = {};
  // Without SA_RESTART, so that the read of the next command ends.
  interrupt.sa_handler = [](int) {
    is_interrupted = 1;
    close(STDIN_FILENO);
  };
  sigaction(SIGINT, &interrupt, nullptr);
  load_rmw();
  auto worker = std::make_unique<Worker>(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<std::string> words;
    std::istringstream text(line);
    for (std::string word; text >> word;) words.push_back(word);
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    if (words.at(0) == "exit-running") std::exit(0);
    if (words[0] == "exit-static") {
      static_worker = std::move(worker);
      break;
    }
    const Options options(arguments.data() + 1, arguments.data() + arguments.size());
    report("answer", worker->obey(words[0], options));
  }
} catch (const std::exception& error) {
  bench::fail(error.what());
}
