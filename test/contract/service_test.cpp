#include <rosidl_runtime_c/string_functions.h>
#include <test_msgs/srv/basic_types.h>

#include <cstring>
#include <rosidl_typesupport_cpp/service_type_support.hpp>
#include <test_msgs/srv/detail/basic_types__struct.hpp>
#include <thread>

#include "support.hpp"

namespace {

using CppService = test_msgs::srv::BasicTypes;

struct Request : test_msgs__srv__BasicTypes_Request {
  Request() { test_msgs__srv__BasicTypes_Request__init(this); }
  ~Request() { test_msgs__srv__BasicTypes_Request__fini(this); }
};

struct Response : test_msgs__srv__BasicTypes_Response {
  Response() { test_msgs__srv__BasicTypes_Response__init(this); }
  ~Response() { test_msgs__srv__BasicTypes_Response__fini(this); }
};

/// Megabytes: more than a server and a client queue together.
constexpr int kMoreThanQueues = 300;

int64_t call(const rmw_client_t* client, int number, size_t bytes = 0) {
  Request request;
  EXPECT_TRUE(
      rosidl_runtime_c__String__assign(&request.string_value, std::string(bytes, 'x').c_str()));
  request.int32_value = number;
  int64_t sequence = 0;
  EXPECT_OK(rmw_send_request(client, &request, &sequence));
  return sequence;
}

/// Answers one request with its number negated.
rmw_service_info_t answer(Peer& peer, const rmw_service_t* service) {
  Request request;
  Response response;
  rmw_service_info_t info{};
  bool taken = false;
  EXPECT_TRUE(peer.wait(service));
  EXPECT_OK(rmw_take_request(service, &info, &request, &taken));
  EXPECT_TRUE(taken);
  response.int32_value = -request.int32_value;
  EXPECT_OK(rmw_send_response(service, &info.request_id, &response));
  return info;
}

/// The request that the next response answers, and the response's number.
std::pair<int64_t, int> next_response(Peer& peer, const rmw_client_t* client) {
  Response response;
  rmw_service_info_t info{};
  bool taken = false;
  EXPECT_TRUE(peer.wait(client));
  EXPECT_OK(rmw_take_response(client, &info, &response, &taken));
  EXPECT_TRUE(taken);
  return {info.request_id.sequence_number, response.int32_value};
}

}  // namespace

SUITE_ON_EACH_PATH(Service);

TEST_P(Service, TheFirstCallIsAnsweredAndNamesItsClient) {
  rmw_client_t* client =
      sender.client("/service", rmw_qos_profile_services_default,
                    rosidl_typesupport_cpp::get_service_type_support_handle<CppService>());
  rmw_service_t* service = receiver.service("/service");
  ASSERT_TRUE(finds_server(sender, client));
  CppService::Request request;
  request.int32_value = 4;
  int64_t sequence = 0;
  ASSERT_OK(rmw_send_request(client, &request, &sequence));

  const rmw_service_info_t seen = answer(receiver, service);
  rmw_gid_t gid;
  ASSERT_OK(rmw_get_gid_for_client(client, &gid));
  EXPECT_EQ(0, std::memcmp(gid.data, seen.request_id.writer_guid, sizeof gid.data));
  EXPECT_EQ(sequence, seen.request_id.sequence_number);
  EXPECT_GT(seen.source_timestamp, 0);
  EXPECT_GE(seen.received_timestamp, seen.source_timestamp);

  ASSERT_TRUE(sender.wait(client));
  CppService::Response response;
  rmw_service_info_t info{};
  bool taken = false;
  ASSERT_OK(rmw_take_response(client, &info, &response, &taken));
  EXPECT_EQ(-4, response.int32_value);
  EXPECT_EQ(sequence, info.request_id.sequence_number);

  receiver.destroy(service);
  bool available = true;
  EXPECT_TRUE(eventually([&] {
    return rmw_service_server_is_available(sender.node, client, &available) == RMW_RET_OK &&
           !available;
  }));
}

TEST_P(Service, FiftyClientsOfASlowServerEachGetTheirOwnReply) {
  rmw_service_t* service = receiver.service("/service");
  Tally requests;
  ASSERT_OK(rmw_service_set_on_new_request_callback(service, Tally::add, &requests));
  std::vector<std::pair<rmw_client_t*, int64_t>> calls;
  for (int number = 0; number < 50; ++number) {
    rmw_client_t* client = sender.client("/service");
    ASSERT_TRUE(finds_server(sender, client));
    calls.emplace_back(client, call(client, number));
  }
  EXPECT_TRUE(requests.reaches(50));
  ASSERT_OK(rmw_service_set_on_new_request_callback(service, nullptr, nullptr));
  for (int number = 0; number < 50 && !HasFailure(); ++number) {
    answer(receiver, service);
  }
  for (int number = 0; number < 50 && !HasFailure(); ++number) {
    const auto [client, sequence] = calls[number];
    EXPECT_EQ(std::pair(sequence, -number), next_response(sender, client));
    EXPECT_FALSE(sender.wait(client, kNoWait));
  }
  Qos actual{};
  ASSERT_OK(rmw_service_request_subscription_get_actual_qos(service, &actual));
  EXPECT_EQ(RMW_QOS_POLICY_HISTORY_KEEP_LAST, actual.history);
  EXPECT_EQ(rmw_qos_profile_services_default.depth, actual.depth);
}

TEST_P(Service, AnotherDepthIsHonoured) {
  rmw_service_t* service = receiver.service("/service", qos_with([](Qos& qos) { qos.depth = 2; }));
  rmw_client_t* client = sender.client("/service");
  ASSERT_TRUE(finds_server(sender, client));
  Tally arrived;
  Tally replies;
  ASSERT_OK(rmw_service_set_on_new_request_callback(service, Tally::add, &arrived));
  ASSERT_OK(rmw_client_set_on_new_response_callback(client, Tally::add, &replies));
  for (int number = 1; number <= 5; ++number) {
    call(client, number);
    EXPECT_TRUE(arrived.reaches(number));
  }
  answer(receiver, service);
  answer(receiver, service);
  EXPECT_FALSE(receiver.wait(service, kNoWait));
  EXPECT_TRUE(replies.reaches(2));
  EXPECT_EQ(-4, next_response(sender, client).second);
  EXPECT_EQ(-5, next_response(sender, client).second);
  receiver.destroy(service);
  sender.destroy(client);
}

TEST_P(Service, CanShutItsContextDownAndStillReply) {
  rmw_client_t* client = sender.client("/service");
  rmw_service_t* service = receiver.service("/service");
  ASSERT_TRUE(finds_server(sender, client));
  call(client, 1);
  ASSERT_TRUE(receiver.wait(service));
  ASSERT_OK(rmw_shutdown(&receiver.context));
  answer(receiver, service);
  EXPECT_EQ(-1, next_response(sender, client).second);
}

TEST_P(Service, CallsToAStalledServerDoNotFailAndTheNewestIsAnswered) {
  rmw_client_t* client = sender.client("/service");
  rmw_service_t* service = receiver.service("/service");
  ASSERT_TRUE(finds_server(sender, client));
  int64_t newest = 0;
  for (int number = 0; number < kMoreThanQueues && !HasFailure(); ++number) {
    newest = call(client, number, 1 << 20);
  }
  int answered = 0;
  for (int64_t seen = 0; seen != newest && !HasFailure(); ++answered) {
    seen = answer(receiver, service).request_id.sequence_number;
  }
  EXPECT_GE(answered, 60) << "64 MiB are kept";
  EXPECT_LT(answered, kMoreThanQueues) << "the queues are bounded";
}

TEST_P(Service, ShutdownReleasesAKeepAllClientThatWaitsForRoom) {
  rmw_client_t* client = sender.client("/service", keep_all());
  rmw_service_t* service = receiver.service("/service", keep_all());
  ASSERT_TRUE(finds_server(sender, client));
  std::atomic<int> sent{0};
  std::thread sending([&] {
    for (; sent < kMoreThanQueues; ++sent) {
      call(client, sent, 1 << 20);
    }
  });
  for (int seen = -1; seen != sent; pause_ms(300)) {
    seen = sent;
  }
  EXPECT_LT(sent, kMoreThanQueues);
  EXPECT_OK(rmw_shutdown(&sender.context));
  EXPECT_TRUE(eventually([&] { return sent == kMoreThanQueues; }));
  receiver.destroy(service);
  sending.join();
}
