#include "session.hpp"

#include <dlfcn.h>
#include <rcutils/strdup.h>
#include <rmw/error_handling.h>

#include <cstdlib>

namespace bench {
namespace {
void* library = nullptr;
}

void load_rmw() {
  const char* wanted = std::getenv("RMW_IMPLEMENTATION");
  require(wanted != nullptr, "RMW_IMPLEMENTATION is not set");
  library = dlopen(("lib" + std::string(wanted) + ".so").c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) fail(dlerror());
  const std::string loaded = RMW(rmw_get_implementation_identifier)();
  if (loaded != wanted) fail("loaded " + loaded + " instead of " + wanted);
}

void* symbol(const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) fail(dlerror());
  return address;
}

void fail_call(const char* function) {
  fail(std::string(function) + ": " + rmw_get_error_string().str);
}

rmw_qos_profile_t qos_from(const Options& options) {
  rmw_qos_profile_t qos = rmw_qos_profile_default;
  qos.depth = options.number("depth", qos.depth);
  if (options.flag("best_effort")) qos.reliability = RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT;
  if (options.flag("keep_all")) qos.history = RMW_QOS_POLICY_HISTORY_KEEP_ALL;
  if (options.flag("latched")) qos.durability = RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL;
  return qos;
}

Session::Session(const std::string& node_name) {
  RMW_OK(rmw_init_options_init, &options_, rcutils_get_default_allocator());
  // What rcl passes when no ROS variable is set.
  options_.domain_id = 0;
  options_.enclave = rcutils_strdup("/", options_.allocator);
  options_.discovery_options.automatic_discovery_range = RMW_AUTOMATIC_DISCOVERY_RANGE_SUBNET;
  if (const char* folder = std::getenv("BENCH_ENCLAVE"); folder != nullptr && *folder != '\0') {
    options_.security_options.enforce_security = RMW_SECURITY_ENFORCEMENT_ENFORCE;
    options_.security_options.security_root_path = rcutils_strdup(folder, options_.allocator);
  }
  RMW_OK(rmw_init, &options_, &context_);
  add_node(node_name);
}

Session::~Session() {
  while (!destructors_.empty()) destroy_newest();
  RMW_OK(rmw_shutdown, &context_);
  RMW_OK(rmw_context_fini, &context_);
  RMW_OK(rmw_init_options_fini, &options_);
}

void Session::destroy_newest() {
  destructors_.back()();
  destructors_.pop_back();
}

void Session::add_node(const std::string& name) {
  node_ = RMW(rmw_create_node)(&context_, name.c_str(), "/");
  check(node_ != nullptr, "rmw_create_node");
  destructors_.emplace_back([node = node_] { RMW_OK(rmw_destroy_node, node); });
}

template <class Entity>
Entity* Session::own(Entity* entity, const char* kind, rmw_ret_t (*destroy)(rmw_node_t*, Entity*)) {
  check(entity != nullptr, kind);
  destructors_.emplace_back(
      [=, node = node_] { check(destroy(node, entity) == RMW_RET_OK, kind); });
  return entity;
}

rmw_publisher_t* Session::publisher(MessageType type, const std::string& topic,
                                    const rmw_qos_profile_t& qos) {
  const auto options = rmw_get_default_publisher_options();
  return own(RMW(rmw_create_publisher)(node_, type, topic.c_str(), &qos, &options), "publisher",
             RMW(rmw_destroy_publisher));
}

rmw_subscription_t* Session::subscription(MessageType type, const std::string& topic,
                                          const rmw_qos_profile_t& qos, const char* filter) {
  auto options = rmw_get_default_subscription_options();
  auto filter_options = rmw_get_zero_initialized_content_filter_options();
  filter_options.filter_expression = const_cast<char*>(filter);
  if (filter != nullptr) options.content_filter_options = &filter_options;
  return own(RMW(rmw_create_subscription)(node_, type, topic.c_str(), &qos, &options),
             "subscription", RMW(rmw_destroy_subscription));
}

rmw_service_t* Session::service(const rosidl_service_type_support_t* type, const char* name) {
  return own(RMW(rmw_create_service)(node_, type, name, &rmw_qos_profile_services_default),
             "service", RMW(rmw_destroy_service));
}

rmw_client_t* Session::client(const rosidl_service_type_support_t* type, const char* name) {
  return own(RMW(rmw_create_client)(node_, type, name, &rmw_qos_profile_services_default), "client",
             RMW(rmw_destroy_client));
}

size_t matches(const rmw_publisher_t* publisher) {
  size_t count = 0;
  RMW_OK(rmw_publisher_count_matched_subscriptions, publisher, &count);
  return count;
}

size_t matches(const rmw_subscription_t* subscription) {
  size_t count = 0;
  RMW_OK(rmw_subscription_count_matched_publishers, subscription, &count);
  return count;
}

bool take(const rmw_subscription_t* subscription, void* message) {
  bool taken = false;
  rmw_message_info_t info = rmw_get_zero_initialized_message_info();
  RMW_OK(rmw_take_with_info, subscription, message, &taken, &info, nullptr);
  return taken;
}

Serialized::Serialized() : rmw_serialized_message_t(rmw_get_zero_initialized_serialized_message()) {
  const auto default_allocator = rcutils_get_default_allocator();
  check(rmw_serialized_message_init(this, 0, &default_allocator) == RMW_RET_OK, "buffer");
}

Serialized::~Serialized() { check(rmw_serialized_message_fini(this) == RMW_RET_OK, "buffer"); }

}  // namespace bench
