// usage: workload ROLE [KEY=VALUE ...]
#include <unistd.h>

#include <exception>

#include "roles.hpp"
#include "session.hpp"

int main(int argc, char** argv) try {
  using namespace bench;
  using Roles = std::map<std::string, void (*)(const Options&)>;
  const Roles floors = {{"futex", futex_floor}, {"memcpy", memcpy_floor}, {"udp-burst", udp_burst},
                        {"udp-sink", udp_sink}, {"udp-ping", udp_ping},   {"udp-pong", udp_pong}};
  const Roles on_rmw = {{"ping", ping},
                        {"pong", pong},
                        {"client", client},
                        {"first-call", first_call},
                        {"server", server},
                        {"flood", flood},
                        {"drain", drain},
                        {"camera", camera},
                        {"viewer", viewer},
                        {"loan-writer", loan_writer},
                        {"loan-reader", loan_reader},
                        {"late-joiner", late_joiner},
                        {"latch", latch},
                        {"codec", codec},
                        {"crowd-member", crowd_member},
                        {"entities", entities}};

  require(argc >= 2, "usage: workload ROLE [KEY=VALUE ...]");
  const std::string role = argv[1];
  const Options options(argv + 2, argv + argc);
  // No wait in a workload has a timeout of its own; this one ends the process whatever it does.
  alarm(options.number("lifetime", 60));
  watch_control_line();
  if (floors.count(role) != 0) {
    floors.at(role)(options);
  } else if (on_rmw.count(role) != 0) {
    load_rmw();
    on_rmw.at(role)(options);
  } else {
    fail("unknown role " + role);
  }
} catch (const std::exception& error) {
  bench::fail(error.what());
}
