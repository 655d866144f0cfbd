#include "support.hpp"

#include <rcutils/strdup.h>
#include <test_msgs/msg/strings.h>
#include <test_msgs/srv/basic_types.h>

#include <chrono>
#include <thread>

// Declared here, since the C++ message headers are slow to compile.
#define CPP_MESSAGE                                                                         \
  ROSIDL_TYPESUPPORT_INTERFACE__MESSAGE_SYMBOL_NAME(rosidl_typesupport_cpp, test_msgs, msg, \
                                                    BasicTypes)
extern "C" const rosidl_message_type_support_t* CPP_MESSAGE();

namespace {

bool is_ready(rmw_ret_t result, const void* entry) {
  EXPECT_EQ(entry != nullptr ? RMW_RET_OK : RMW_RET_TIMEOUT, result) << take_error();
  return entry != nullptr;
}

}  // namespace

std::string take_error() {
  std::string text = rmw_get_error_string().str;
  rmw_reset_error();
  return text;
}

void pause_ms(int count) { std::this_thread::sleep_for(std::chrono::milliseconds(count)); }

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(kPatience.sec);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    pause_ms(1);
  }
  return true;
}

const rosidl_message_type_support_t* basic_types(Language language) {
  return language == Language::kC ? ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, BasicTypes)
                                  : CPP_MESSAGE();
}

const rosidl_message_type_support_t* strings_type() {
  return ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, Strings);
}

Qos qos_with(const std::function<void(Qos&)>& edit) {
  Qos qos = rmw_qos_profile_default;
  edit(qos);
  return qos;
}

Qos keep_all() {
  return qos_with([](Qos& qos) { qos.history = RMW_QOS_POLICY_HISTORY_KEEP_ALL; });
}

Qos latched(size_t depth) {
  return qos_with([&](Qos& qos) {
    qos.durability = RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL;
    qos.depth = depth;
  });
}

Options::Options() : rmw_init_options_t(rmw_get_zero_initialized_init_options()) {
  EXPECT_OK(rmw_init_options_init(this, rcutils_get_default_allocator()));
  enclave = rcutils_strdup("/contract", allocator);
}

Options::~Options() { EXPECT_OK(rmw_init_options_fini(this)); }

Serialized::Serialized() : rmw_serialized_message_t(rmw_get_zero_initialized_serialized_message()) {
  const rcutils_allocator_t default_allocator = rcutils_get_default_allocator();
  EXPECT_OK(rmw_serialized_message_init(this, 0, &default_allocator));
}

Serialized::~Serialized() { EXPECT_OK(rmw_serialized_message_fini(this)); }

void Tally::add(const void* tally, size_t events) {
  static_cast<const Tally*>(tally)->count += events;
}

bool Tally::reaches(size_t events) const {
  return eventually([&] { return count >= events; }) && count == events;
}

Peer::Peer(const char* name, Language language, Path path, const Options& options)
    : type(basic_types(language)) {
  setenv("PETREL_SHARED_MEMORY", path == Path::kUdp ? "off" : "on", 1);
  if (rmw_init(&options, &context) != RMW_RET_OK ||
      (node = rmw_create_node(&context, name, "/contract")) == nullptr ||
      (wait_set = rmw_create_wait_set(&context, 0)) == nullptr) {
    throw std::runtime_error(take_error());
  }
}

Peer::~Peer() {
  while (!entities_.empty()) {
    destroy(entities_.front().first);
  }
  EXPECT_OK(rmw_destroy_wait_set(wait_set));
  EXPECT_OK(rmw_destroy_node(node));
  EXPECT_OK(rmw_shutdown(&context));
  EXPECT_OK(rmw_context_fini(&context));
}

template <class Entity, class Destroy>
Entity* Peer::own(Entity* entity, Destroy destroy) {
  if (entity == nullptr) {
    throw std::runtime_error(take_error());
  }
  entities_.emplace_back(entity, [this, entity, destroy] { return destroy(node, entity); });
  return entity;
}

rmw_publisher_t* Peer::publisher(const char* topic, const Qos& qos,
                                 const rosidl_message_type_support_t* other) {
  const auto options = rmw_get_default_publisher_options();
  return own(rmw_create_publisher(node, other ? other : type, topic, &qos, &options),
             rmw_destroy_publisher);
}

rmw_subscription_t* Peer::subscription(const char* topic, const Qos& qos,
                                       const rosidl_message_type_support_t* other,
                                       const rmw_subscription_options_t& options) {
  return own(rmw_create_subscription(node, other ? other : type, topic, &qos, &options),
             rmw_destroy_subscription);
}

rmw_client_t* Peer::client(const char* name, const Qos& qos,
                           const rosidl_service_type_support_t* other) {
  return own(rmw_create_client(node, other ? other : c_service_type(), name, &qos),
             rmw_destroy_client);
}

rmw_service_t* Peer::service(const char* name, const Qos& qos) {
  return own(rmw_create_service(node, c_service_type(), name, &qos), rmw_destroy_service);
}

const rosidl_service_type_support_t* c_service_type() {
  return ROSIDL_GET_SRV_TYPE_SUPPORT(test_msgs, srv, BasicTypes);
}

rmw_guard_condition_t* Peer::guard() {
  return own(rmw_create_guard_condition(&context),
             [](rmw_node_t*, auto* guard) { return rmw_destroy_guard_condition(guard); });
}

void Peer::destroy(const void* entity) {
  entities_.remove_if([&](const auto& owned) {
    if (owned.first == entity) {
      EXPECT_OK(owned.second());
    }
    return owned.first == entity;
  });
}

bool Peer::wait(const rmw_subscription_t* subscription, rmw_time_t timeout) {
  void* entry = subscription->data;
  rmw_subscriptions_t set{1, &entry};
  const rmw_ret_t result = rmw_wait(&set, nullptr, nullptr, nullptr, nullptr, wait_set, &timeout);
  return is_ready(result, entry);
}

bool Peer::wait(const rmw_guard_condition_t* guard, rmw_time_t timeout) {
  void* entry = guard->data;
  rmw_guard_conditions_t set{1, &entry};
  const rmw_ret_t result = rmw_wait(nullptr, &set, nullptr, nullptr, nullptr, wait_set, &timeout);
  return is_ready(result, entry);
}

bool Peer::wait(const rmw_service_t* service, rmw_time_t timeout) {
  void* entry = service->data;
  rmw_services_t set{1, &entry};
  const rmw_ret_t result = rmw_wait(nullptr, nullptr, &set, nullptr, nullptr, wait_set, &timeout);
  return is_ready(result, entry);
}

bool Peer::wait(const rmw_client_t* client, rmw_time_t timeout) {
  void* entry = client->data;
  rmw_clients_t set{1, &entry};
  const rmw_ret_t result = rmw_wait(nullptr, nullptr, nullptr, &set, nullptr, wait_set, &timeout);
  return is_ready(result, entry);
}

bool Peer::wait(rmw_event_t* event, rmw_time_t timeout) {
  void* entry = event;
  rmw_events_t set{1, &entry};
  const rmw_ret_t result = rmw_wait(nullptr, nullptr, nullptr, nullptr, &set, wait_set, &timeout);
  return is_ready(result, entry);
}

Numbers Peer::receive(const rmw_subscription_t* subscription, size_t count) {
  Numbers numbers;
  while (numbers.size() < count && wait(subscription)) {
    Message message{};
    bool taken = false;
    EXPECT_OK(rmw_take(subscription, &message, &taken, nullptr));
    if (taken) {
      numbers.push_back(message.int32_value);
    }
  }
  return numbers;
}

void publish(const rmw_publisher_t* publisher, int number) {
  Message message{};
  message.int32_value = number;
  EXPECT_OK(rmw_publish(publisher, &message, nullptr));
}

bool has_matches(const rmw_publisher_t* publisher, size_t count) {
  size_t found = 0;
  return eventually([&] {
    return rmw_publisher_count_matched_subscriptions(publisher, &found) == RMW_RET_OK &&
           found == count;
  });
}

bool has_matches(const rmw_subscription_t* subscription, size_t count) {
  size_t found = 0;
  return eventually([&] {
    return rmw_subscription_count_matched_publishers(subscription, &found) == RMW_RET_OK &&
           found == count;
  });
}

bool finds_server(Peer& peer, const rmw_client_t* client) {
  // As rclcpp does: look again only when the graph guard says so.
  bool available = false;
  while (rmw_service_server_is_available(peer.node, client, &available) == RMW_RET_OK &&
         !available && peer.wait(rmw_node_get_graph_guard_condition(peer.node))) {
  }
  return available;
}

bool is_delivered(const rmw_publisher_t* publisher) {
  return rmw_publisher_wait_for_all_acked(publisher, kPatience) == RMW_RET_OK;
}

OnEachPath::OnEachPath()
    : sender("sender", GetParam() == Path::kUdp ? Language::kC : Language::kCpp, GetParam()),
      receiver(GetParam() == Path::kOneContext
                   ? sender
                   : second.emplace("receiver",
                                    GetParam() == Path::kUdp ? Language::kCpp : Language::kC,
                                    GetParam())) {}

std::pair<rmw_publisher_t*, rmw_subscription_t*> OnEachPath::connect(
    const Qos& qos, const rosidl_message_type_support_t* type) {
  rmw_publisher_t* publisher = sender.publisher("/topic", qos, type);
  rmw_subscription_t* subscription = receiver.subscription("/topic", qos, type);
  if (!has_matches(publisher, 1) || !has_matches(subscription, 1)) {
    throw std::runtime_error("the publisher and the subscription did not match");
  }
  return {publisher, subscription};
}

std::string path_name(const testing::TestParamInfo<Path>& info) {
  const char* names[] = {"OneContext", "SharedMemory", "Udp"};
  return names[static_cast<int>(info.param)];
}
