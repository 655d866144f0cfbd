// Contexts and their settings, waiting, and the calls that belong to no one entity.
#include <dlfcn.h>
#include <rcutils/logging.h>
#include <rmw/dynamic_message_type_support.h>
#include <rmw/get_network_flow_endpoints.h>
#include <rosidl_dynamic_typesupport/api/dynamic_data.h>
#include <rosidl_dynamic_typesupport/dynamic_message_type_support_struct.h>
#include <sys/wait.h>
#include <tracetools/tracetools.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "distro.hpp"
#include "support.hpp"

namespace {

std::string init_error(const Options& options) {
  rmw_context_t context = rmw_get_zero_initialized_context();
  EXPECT_NE(RMW_RET_OK, rmw_init(&options, &context));
  EXPECT_EQ(nullptr, context.implementation_identifier);
  return take_error();
}

size_t publishers_seen_by(const Peer& peer) {
  size_t count = 0;
  EXPECT_OK(rmw_count_publishers(peer.node, "/topic", &count));
  return count;
}

/// Makes one endpoint of each kind, which nothing destroys. rclpy leaves a service on every node.
void abandon_endpoints(const Peer& peer) {
  const Qos& qos = rmw_qos_profile_default;
  const auto publishing = rmw_get_default_publisher_options();
  const auto subscribing = rmw_get_default_subscription_options();
  EXPECT_TRUE(rmw_create_publisher(peer.node, peer.type, "/topic", &qos, &publishing));
  EXPECT_TRUE(rmw_create_subscription(peer.node, peer.type, "/topic", &qos, &subscribing));
  EXPECT_TRUE(rmw_create_client(peer.node, c_service_type(), "/service", &qos));
  EXPECT_TRUE(rmw_create_service(peer.node, c_service_type(), "/service", &qos));
}

}  // namespace

TEST(AbandonedEndpoints, DoNotKeepTheDescriptorsOfTheirContext) {
  const auto descriptors_after_a_context = [] {
    abandon_endpoints(Peer("peer"));
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto first = descriptors_after_a_context();
  EXPECT_EQ(first, descriptors_after_a_context());
}

TEST(AbandonedEndpoints, LeaveTheGraphWithTheLastNode) {
  Peer watcher("watcher");
  Peer peer("peer");
  rmw_node_t* other = rmw_create_node(&peer.context, "other", "/");
  abandon_endpoints(peer);
  ASSERT_OK(rmw_destroy_node(other));
  EXPECT_EQ(1u, publishers_seen_by(peer));
  EXPECT_TRUE(eventually([&] { return publishers_seen_by(watcher) == 1; }));
  ASSERT_OK(rmw_destroy_node(peer.node));
  peer.node = rmw_create_node(&peer.context, "next", "/");
  EXPECT_EQ(0u, publishers_seen_by(peer));
  EXPECT_TRUE(eventually([&] { return publishers_seen_by(watcher) == 0; }));
}

TEST(Init, NamesAnImpossibleDomain) {
  Options options;
  for (const size_t domain : {size_t{233}, size_t{1} << 32}) {
    options.domain_id = domain;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, std::to_string(domain), init_error(options));
  }
}

TEST(Init, RefusesToRunWithoutSecurityThatIsEnforced) {
  Options options;
  options.security_options.enforce_security = RMW_SECURITY_ENFORCEMENT_ENFORCE;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no enclave", init_error(options));
  ASSERT_OK(rmw_security_options_set_root_path("/keystore", &options.allocator,
                                               &options.security_options));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "/keystore lacks identity_ca.cert.pem",
                      init_error(options));
}

TEST(Init, DomainsAndTheRangeOffKeepContextsApart) {
  Options other_domain;
  other_domain.domain_id = 232;
  Options off;
  off.discovery_options.automatic_discovery_range = RMW_AUTOMATIC_DISCOVERY_RANGE_OFF;
  Peer distant("distant", Language::kC, Path::kSharedMemory, other_domain);
  Peer hidden("hidden", Language::kC, Path::kSharedMemory, off);
  Peer first("first");
  Peer second("second");
  for (Peer* peer : {&distant, &hidden, &first, &second}) {
    peer->publisher("/topic");
  }
  EXPECT_TRUE(eventually([&] { return publishers_seen_by(first) >= 2; }));
  pause_ms(200);
  EXPECT_EQ(2u, publishers_seen_by(first));
  EXPECT_EQ(1u, publishers_seen_by(distant));
  EXPECT_EQ(1u, publishers_seen_by(hidden));
  EXPECT_EQ(232u, distant.context.actual_domain_id);
}

TEST(Fork, InheritedHandlesFailAndTheChildCanStartAnew) {
  std::optional<Peer> parent(std::in_place, "parent");
  rmw_publisher_t* inherited = parent->publisher("/topic");
  rmw_subscription_t* subscription = parent->subscription("/child", latched(1));
#ifdef __SANITIZE_ADDRESS__
  // The sanitizer's allocator is not safe to fork while another thread uses it.
  pause_ms(1500);
#endif
  const pid_t child = fork();
  if (child == 0) {
    alarm(2 * kPatience.sec);
    const Message message{};
    size_t count = 0;
    EXPECT_EQ(RMW_RET_ERROR, rmw_publish(inherited, &message, nullptr));
    EXPECT_EQ(RMW_RET_ERROR, rmw_count_publishers(parent->node, "/topic", &count));
    EXPECT_ERROR_SAYS("forked");
    parent.reset();
    {
      Peer anew("child");
      rmw_publisher_t* publisher = anew.publisher("/child", latched(1));
      publish(publisher, 1);
      EXPECT_TRUE(has_matches(publisher, 1) && is_delivered(publisher));
    }
    _exit(HasFailure() ? 1 : 0);
  }
  EXPECT_EQ(Numbers{1}, parent->receive(subscription, 1));
  int status = -1;
  ASSERT_EQ(child, waitpid(child, &status, 0));
  EXPECT_EQ(0, status);
}

TEST(Wait, AGuardStaysTriggeredUntilAWaitReportsIt) {
  Peer peer("peer");
  rmw_guard_condition_t* guard = peer.guard();
  ASSERT_OK(rmw_trigger_guard_condition(guard));
  EXPECT_FALSE(peer.wait(peer.guard(), kNoWait));
  EXPECT_TRUE(peer.wait(guard, kNoWait));
  EXPECT_FALSE(peer.wait(guard, milliseconds(1)));

  // rclcpp wakes its executors this way after shutdown.
  ASSERT_OK(rmw_shutdown(&peer.context));
  std::thread waker([&] {
    pause_ms(20);
    EXPECT_OK(rmw_trigger_guard_condition(guard));
  });
  EXPECT_TRUE(peer.wait(guard, RMW_DURATION_INFINITE));
  waker.join();
}

TEST(Wait, LeavesOnlyWhatIsReadyAndRefusesANullEntry) {
  Peer peer("peer");
  std::vector<void*> entries;
  for (int i = 0; i < 200; ++i) {
    entries.push_back(peer.subscription(("/topic" + std::to_string(i)).c_str())->data);
  }
  std::vector<void*> expected(entries.size());
  expected[137] = entries[137];
  publish(peer.publisher("/topic137"), 1);
  rmw_subscriptions_t set{entries.size(), entries.data()};
  ASSERT_OK(rmw_wait(&set, nullptr, nullptr, nullptr, nullptr, peer.wait_set, nullptr));
  EXPECT_EQ(expected, entries);
  EXPECT_EQ(RMW_RET_INVALID_ARGUMENT,
            rmw_wait(&set, nullptr, nullptr, nullptr, nullptr, peer.wait_set, &kNoWait));
  EXPECT_ERROR_SAYS("subscription is null");
}

TEST(NullArguments, GetTheCodeThatTheConformanceTestsOfTheDistroExpect) {
#if __has_include(<rmw/localhost.h>)
  const rmw_ret_t expected = RMW_RET_ERROR;
#else
  const rmw_ret_t expected = RMW_RET_INVALID_ARGUMENT;
#endif
  EXPECT_EQ(expected, rmw_destroy_wait_set(nullptr));
  EXPECT_ERROR_SAYS("is null");
  EXPECT_EQ(expected, rmw_service_server_is_available(nullptr, nullptr, nullptr));
  EXPECT_ERROR_SAYS("is null");
}

TEST(NetworkFlows, NameThePortOfTheContext) {
  Peer peer("peer");
  rcutils_allocator_t allocator = rcutils_get_default_allocator();
  rmw_network_flow_endpoint_array_t flows[2]{};
  ASSERT_OK(
      rmw_publisher_get_network_flow_endpoints(peer.publisher("/topic"), &allocator, &flows[0]));
  ASSERT_OK(rmw_subscription_get_network_flow_endpoints(peer.subscription("/topic"), &allocator,
                                                        &flows[1]));
  for (auto& found : flows) {
    ASSERT_EQ(1u, found.size);
    EXPECT_STREQ("127.0.0.1", found.network_flow_endpoint[0].internet_address);
    EXPECT_EQ(RMW_TRANSPORT_PROTOCOL_UDP, found.network_flow_endpoint[0].transport_protocol);
    EXPECT_EQ(7411, found.network_flow_endpoint[0].transport_port);
    EXPECT_OK(rmw_network_flow_endpoint_array_fini(&found));
  }
}

TEST(Log, GoesThroughRcutilsAtTheSeverityThatIsSet) {
  static std::atomic<int> warnings;
  warnings = 0;
  ASSERT_OK(rcutils_logging_initialize());
  const auto usual = rcutils_logging_get_output_handler();
  rcutils_logging_set_output_handler([](const rcutils_log_location_t*, int severity,
                                        const char* name, rcutils_time_point_value_t, const char*,
                                        va_list*) {
    warnings += severity == RCUTILS_LOG_SEVERITY_WARN && std::string(name) == "rmw_petrel";
  });
  const auto mismatch = [](const char* topic) {
    Peer peer("peer");
    peer.publisher(topic, rmw_qos_profile_default, strings_type());
    peer.subscription(topic);
  };
  ASSERT_OK(rmw_set_log_severity(RMW_LOG_SEVERITY_ERROR));
  mismatch("/quiet");
  EXPECT_EQ(0, warnings);
  ASSERT_OK(rmw_set_log_severity(RMW_LOG_SEVERITY_WARN));
  mismatch("/loud");
  EXPECT_GT(warnings, 0);
  rcutils_logging_set_output_handler(usual);
}

// Jazzy's dynamic type support leaks a buffer for each sample that it decodes.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:fastrtps__dynamic_data_deserialize";
}

TEST(DynamicMessages, AreTakenFromATypedPublisher) {
  if (dlopen("librosidl_dynamic_typesupport_fastrtps.so", RTLD_LAZY) == nullptr) {
    GTEST_SKIP() << dlerror();
  }
  rcutils_allocator_t allocator = rcutils_get_default_allocator();
  auto support = rosidl_dynamic_typesupport_get_zero_initialized_serialization_support();
  ASSERT_OK(rmw_serialization_support_init(nullptr, &allocator, &support));
  if (std::string(rmw_petrel::kDynamicSupportPrefix).find("fastdds") != std::string::npos) {
    EXPECT_OK(rosidl_dynamic_typesupport_serialization_support_fini(&support));
    GTEST_SKIP() << "Kilted's dynamic type support crashes while making a message, on Fast DDS too";
  }
  const auto* known = basic_types(Language::kC);
  // ROS cannot copy a generated description as it is, since its absent default values are null.
  auto description = *known->get_type_description_func(known);
  auto& listed = description.type_description.fields;
  std::vector fields(listed.data, listed.data + listed.size);
  char empty[] = "";
  for (auto& field : fields) {
    field.default_value = field.type.nested_type_name = {empty, 0, 1};
  }
  listed.data = fields.data();
  // Never finalized: ROS would free its support, and then use it to free the rest.
  static rosidl_message_type_support_t type;
  ASSERT_OK(rosidl_dynamic_message_type_support_handle_init(
      &support, known->get_type_hash_func(known), &description, nullptr, &allocator, &type));
  Peer peer("peer");
  rmw_subscription_t* subscription = peer.subscription("/topic", rmw_qos_profile_default, &type);
  publish(peer.publisher("/topic"), 42);
  ASSERT_TRUE(peer.wait(subscription));
  auto* message =
      static_cast<const rosidl_dynamic_message_type_support_impl_t*>(type.data)->dynamic_message;
  bool taken = false;
  ASSERT_OK(rmw_take_dynamic_message(subscription, message, &taken, nullptr));
  ASSERT_TRUE(taken);
  constexpr rosidl_dynamic_typesupport_member_id_t kInt32Value = 9;
  int32_t number = 0;
  ASSERT_OK(rosidl_dynamic_typesupport_dynamic_data_get_int32_value(message, kInt32Value, &number));
  EXPECT_EQ(42, number);
}

#ifndef TRACETOOLS_DISABLED
namespace {

using Trace = std::tuple<const void*, const void*, int64_t>;
thread_local Trace last_published;
thread_local Trace last_taken;

}  // namespace

// These stand in for tracetools' functions, which would need an LTTng session to show anything.
void ros_trace_rmw_publish(const void* publisher, const void* message, int64_t timestamp) {
  last_published = {publisher, message, timestamp};
}

void ros_trace_rmw_take(const void* subscription, const void* message, int64_t timestamp, bool) {
  last_taken = {subscription, message, timestamp};
}

TEST(Tracing, LinksATakeToItsPublicationByTimestamp) {
  Peer peer("peer");
  rmw_publisher_t* publisher = peer.publisher("/topic");
  rmw_subscription_t* subscription = peer.subscription("/topic");
  const Message sent{};
  Message received{};
  rmw_message_info_t info{};
  bool taken = false;
  ASSERT_OK(rmw_publish(publisher, &sent, nullptr));
  ASSERT_OK(rmw_take_with_info(subscription, &received, &taken, &info, nullptr));
  EXPECT_EQ(Trace(publisher, &sent, info.source_timestamp), last_published);
  EXPECT_EQ(Trace(subscription, &received, info.source_timestamp), last_taken);
}
#endif
