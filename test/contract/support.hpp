// A context with a node, which owns what is created on it, and ways to wait for outcomes.
#pragma once

#include <gtest/gtest.h>
#include <rmw/error_handling.h>
#include <rmw/event.h>
#include <rmw/rmw.h>
#include <test_msgs/msg/basic_types.h>

#include <atomic>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(RMW_RET_OK, call) << take_error()
#define ASSERT_OK(call) ASSERT_EQ(RMW_RET_OK, call) << take_error()
#define EXPECT_ERROR_SAYS(text) EXPECT_PRED_FORMAT2(testing::IsSubstring, text, take_error())

/// Laid out alike in C and C++, so it serves with either type support.
using Message = test_msgs__msg__BasicTypes;
using Numbers = std::vector<int>;
using Qos = rmw_qos_profile_t;

enum class Language { kC, kCpp };
enum class Path { kOneContext, kSharedMemory, kUdp };

/// Long enough for a loaded machine.
inline constexpr rmw_time_t kPatience{20, 0};
inline constexpr rmw_time_t kNoWait{0, 0};

constexpr rmw_time_t milliseconds(uint64_t count) { return {0, count * 1'000'000}; }

/// The rmw error text, which is then reset.
std::string take_error();
bool eventually(const std::function<bool()>& condition);
void pause_ms(int count);

const rosidl_message_type_support_t* basic_types(Language language);
const rosidl_message_type_support_t* strings_type();
const rosidl_service_type_support_t* c_service_type();

/// The default profile, changed by `edit`.
Qos qos_with(const std::function<void(Qos&)>& edit);
Qos keep_all();
Qos latched(size_t depth);

/// Init options with an enclave, as rcl makes them.
struct Options : rmw_init_options_t {
  Options();
  Options(const Options&) = delete;
  ~Options();
};

struct Serialized : rmw_serialized_message_t {
  Serialized();
  Serialized(const Serialized&) = delete;
  ~Serialized();
};

/// Counts the events that an rmw callback is told of.
struct Tally {
  static void add(const void* tally, size_t events);
  bool reaches(size_t events) const;
  mutable std::atomic<size_t> count{0};
};

class Peer {
 public:
  explicit Peer(const char* name, Language language = Language::kCpp,
                Path path = Path::kSharedMemory, const Options& options = {});
  Peer(const Peer&) = delete;
  ~Peer();

  rmw_publisher_t* publisher(const char* topic, const Qos& qos = rmw_qos_profile_default,
                             const rosidl_message_type_support_t* type = nullptr);
  rmw_subscription_t* subscription(
      const char* topic, const Qos& qos = rmw_qos_profile_default,
      const rosidl_message_type_support_t* type = nullptr,
      const rmw_subscription_options_t& options = rmw_get_default_subscription_options());
  rmw_client_t* client(const char* name, const Qos& qos = rmw_qos_profile_services_default,
                       const rosidl_service_type_support_t* type = nullptr);
  rmw_service_t* service(const char* name, const Qos& qos = rmw_qos_profile_services_default);
  rmw_guard_condition_t* guard();
  /// Destroys one of the above before the peer ends.
  void destroy(const void* entity);

  // Whether rmw_wait finds it ready in time.
  bool wait(const rmw_subscription_t* subscription, rmw_time_t timeout = kPatience);
  bool wait(const rmw_guard_condition_t* guard, rmw_time_t timeout = kPatience);
  bool wait(const rmw_service_t* service, rmw_time_t timeout = kPatience);
  bool wait(const rmw_client_t* client, rmw_time_t timeout = kPatience);
  bool wait(rmw_event_t* event, rmw_time_t timeout = kPatience);

  /// Waits for `count` messages and returns their numbers; fewer if they do not come.
  Numbers receive(const rmw_subscription_t* subscription, size_t count);

  const rosidl_message_type_support_t* const type;
  rmw_context_t context = rmw_get_zero_initialized_context();
  rmw_node_t* node = nullptr;
  rmw_wait_set_t* wait_set = nullptr;

 private:
  template <class Entity, class Destroy>
  Entity* own(Entity* entity, Destroy destroy);

  std::list<std::pair<const void*, std::function<rmw_ret_t()>>> entities_;
};

/// Publishes a message whose int32_value is `number`.
void publish(const rmw_publisher_t* publisher, int number);
bool has_matches(const rmw_publisher_t* publisher, size_t count);
bool has_matches(const rmw_subscription_t* subscription, size_t count);
bool finds_server(Peer& peer, const rmw_client_t* client);
/// Whether all that was published is acknowledged in time.
bool is_delivered(const rmw_publisher_t* publisher);

/// Runs a test in one context, between two over shared memory, and between two over UDP, with the
/// C and the C++ type support on either side.
class OnEachPath : public testing::TestWithParam<Path> {
 protected:
  OnEachPath();

  /// A publisher of `sender` and a subscription of `receiver` that have matched.
  std::pair<rmw_publisher_t*, rmw_subscription_t*> connect(
      const Qos& qos = rmw_qos_profile_default,
      const rosidl_message_type_support_t* type = nullptr);

  Peer sender;
  std::optional<Peer> second;
  Peer& receiver;
};

std::string path_name(const testing::TestParamInfo<Path>& info);

#define SUITE_ON_EACH_PATH(Suite) \
  using Suite = OnEachPath;       \
  INSTANTIATE_TEST_SUITE_P(       \
      , Suite, testing::Values(Path::kOneContext, Path::kSharedMemory, Path::kUdp), path_name)
