// Runs the tests in a network namespace of their own, so that they reach no real network.
#include <gtest/gtest.h>
#include <rmw/rmw.h>
#include <unistd.h>

#include <filesystem>

int main(int argc, char** argv) {
  const char* isolated = std::getenv("PETREL_ISOLATED");
  if (isolated == nullptr || std::filesystem::read_symlink("/proc/self/ns/net") != isolated) {
    std::vector<char*> command{const_cast<char*>(PETREL_ISOLATE)};
    command.insert(command.end(), argv, argv + argc + 1);
    execv(command[0], command.data());
    std::perror(command[0]);
    return 1;
  }
  if (std::string(rmw_get_implementation_identifier()) != "rmw_petrel") {
    std::fprintf(stderr, "rmw calls go to %s\n", rmw_get_implementation_identifier());
    return 1;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
