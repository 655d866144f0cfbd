#include <rcutils/time.h>
#include <rosidl_runtime_c/string_functions.h>
#include <test_msgs/msg/strings.h>

#include <numeric>
#include <thread>

#include "support.hpp"

#if __has_include(<test_msgs/msg/keyed_long.h>)
#include <test_msgs/msg/keyed_long.h>
#define HAS_KEYED_TYPES
#endif

SUITE_ON_EACH_PATH(Topic);

TEST_P(Topic, MessageInfoNamesThePublisherAndCountsAndTimes) {
  const auto [publisher, subscription] = connect();
  rmw_gid_t gid;
  ASSERT_OK(rmw_get_gid_for_publisher(publisher, &gid));
  for (uint64_t number = 1; number <= 3; ++number) {
    rcutils_time_point_value_t before = 0;
    rcutils_time_point_value_t after = 0;
    ASSERT_OK(rcutils_system_time_now(&before));
    publish(publisher, number);
    ASSERT_TRUE(receiver.wait(subscription));
    Message message{};
    rmw_message_info_t info{};
    bool taken = false;
    bool same = false;
    ASSERT_OK(rmw_take_with_info(subscription, &message, &taken, &info, nullptr));
    ASSERT_OK(rcutils_system_time_now(&after));
    ASSERT_TRUE(taken);
    EXPECT_OK(rmw_compare_gids_equal(&gid, &info.publisher_gid, &same));
    EXPECT_TRUE(same);
    EXPECT_EQ(number, info.publication_sequence_number);
    EXPECT_EQ(number, info.reception_sequence_number);
    EXPECT_LE(before, info.source_timestamp);
    EXPECT_LE(info.source_timestamp, info.received_timestamp);
    EXPECT_LE(info.received_timestamp, after);
  }
  EXPECT_FALSE(receiver.wait(subscription, kNoWait));
}

TEST_P(Topic, SerializedMessagesMixWithTypedOnes) {
  const auto [publisher, subscription] = connect();
  publish(publisher, 7);
  ASSERT_TRUE(receiver.wait(subscription));
  Serialized serialized;
  bool taken = false;
  ASSERT_OK(rmw_take_serialized_message(subscription, &serialized, &taken, nullptr));
  ASSERT_TRUE(taken);
  Message message{};
  ASSERT_OK(rmw_deserialize(&serialized, receiver.type, &message));
  EXPECT_EQ(7, message.int32_value);

  message.int32_value = 8;
  ASSERT_OK(rmw_serialize(&message, sender.type, &serialized));
  ASSERT_OK(rmw_publish_serialized_message(publisher, &serialized, nullptr));
  EXPECT_EQ(Numbers{8}, receiver.receive(subscription, 1));
}

TEST_P(Topic, AMalformedSampleIsPassedOver) {
  const auto [publisher, subscription] = connect();
  Serialized truncated;
  const Message message{};
  ASSERT_OK(rmw_serialize(&message, sender.type, &truncated));
  truncated.buffer_length = 12;
  ASSERT_OK(rmw_publish_serialized_message(publisher, &truncated, nullptr));
  publish(publisher, 1);
  EXPECT_EQ(Numbers{1}, receiver.receive(subscription, 1));
}

TEST_P(Topic, TakeSequenceTakesUpToItsCountInOrder) {
  const auto [publisher, subscription] = connect();
  for (int number = 0; number < 5; ++number) {
    publish(publisher, number);
  }
  ASSERT_TRUE(is_delivered(publisher));
  Message messages[3]{};
  void* pointers[] = {&messages[0], &messages[1], &messages[2]};
  rmw_message_info_t infos[3]{};
  rmw_message_sequence_t sequence{pointers, 0, 3, nullptr};
  rmw_message_info_sequence_t info_sequence{infos, 0, 3, nullptr};
  int next = 0;
  for (const size_t expected : {3, 2}) {
    size_t taken = 0;
    ASSERT_OK(rmw_take_sequence(subscription, 3, &sequence, &info_sequence, &taken, nullptr));
    ASSERT_EQ(expected, taken);
    EXPECT_EQ(expected, sequence.size);
    EXPECT_EQ(expected, info_sequence.size);
    for (size_t i = 0; i < taken; ++i) {
      EXPECT_EQ(next++, messages[i].int32_value);
      EXPECT_EQ(static_cast<uint64_t>(next), infos[i].publication_sequence_number);
    }
  }
}

TEST_P(Topic, KeepLastHoldsTheNewest) {
  const auto [publisher, subscription] = connect(qos_with([](Qos& qos) { qos.depth = 2; }));
  for (int number = 0; number < 6; ++number) {
    publish(publisher, number);
  }
  ASSERT_TRUE(is_delivered(publisher));
  EXPECT_EQ((Numbers{4, 5}), receiver.receive(subscription, 2));
}

TEST_P(Topic, KeepAllLosesNothing) {
  const auto [publisher, subscription] = connect(keep_all());
  Numbers numbers(20'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::thread sending([&, publisher = publisher] {
    for (const int number : numbers) {
      publish(publisher, number);
    }
  });
  EXPECT_EQ(numbers, receiver.receive(subscription, numbers.size()));
  sending.join();
}

TEST_P(Topic, ShutdownReleasesAPublisherThatWaitsForRoom) {
  rmw_publisher_t* publisher = connect(keep_all()).first;
  rmw_publisher_t* keep_last = sender.publisher("/other");
  Serialized megabyte;
  const Message message{};
  ASSERT_OK(rmw_serialized_message_resize(&megabyte, 1 << 20));
  std::fill_n(megabyte.buffer, 1 << 20, 0);
  ASSERT_OK(rmw_serialize(&message, sender.type, &megabyte));
  megabyte.buffer_length = 1 << 20;
  constexpr int kMoreThanFits = 2000;
  std::atomic<int> sent{0};
  std::atomic<bool> stop{false};
  std::thread sending([&] {
    for (; sent < kMoreThanFits && !stop; ++sent) {
      EXPECT_OK(rmw_publish_serialized_message(publisher, &megabyte, nullptr));
    }
  });
  for (int seen = -1; seen != sent; pause_ms(300)) {
    seen = sent;
  }
  EXPECT_LT(sent, kMoreThanFits);
  stop = true;
  EXPECT_OK(rmw_shutdown(&sender.context));
  sending.join();
  // Callbacks that are still running are not failed.
  publish(keep_last, 1);
}

TEST_P(Topic, ALateJoinerGetsLatchedHistory) {
  rmw_publisher_t* publisher = sender.publisher("/topic", latched(2));
  for (int number = 0; number < 4; ++number) {
    publish(publisher, number);
  }
  EXPECT_EQ((Numbers{2, 3}), receiver.receive(receiver.subscription("/topic", latched(5)), 2));
}

TEST_P(Topic, ExpiredMessagesAreNotDelivered) {
  Qos qos = latched(5);
  qos.lifespan = milliseconds(20);
  rmw_publisher_t* brief = sender.publisher("/topic", qos);
  publish(brief, 1);
  pause_ms(40);
  rmw_subscription_t* subscription = receiver.subscription("/topic", latched(5));
  ASSERT_TRUE(has_matches(brief, 1));
  ASSERT_TRUE(is_delivered(brief));
  publish(sender.publisher("/topic", latched(5)), 2);
  EXPECT_EQ(Numbers{2}, receiver.receive(subscription, 1));
}

TEST_P(Topic, WhatWasPublishedOutlivesItsPublisher) {
  const auto [publisher, subscription] = connect();
  publish(publisher, 1);
  sender.destroy(publisher);
  EXPECT_EQ(Numbers{1}, receiver.receive(subscription, 1));
}

TEST_P(Topic, TheMessageCallbackCountsWhatWaitsAndWhatComes) {
  const auto [publisher, subscription] = connect();
  publish(publisher, 1);
  publish(publisher, 2);
  ASSERT_TRUE(is_delivered(publisher));
  Tally tally;
  ASSERT_OK(rmw_subscription_set_on_new_message_callback(subscription, Tally::add, &tally));
  // A message that another thread is just announcing can be counted twice, which is harmless.
  EXPECT_GE(tally.count, 2u);
  EXPECT_TRUE(second || tally.count == 2);
  const size_t backlog = tally.count;
  publish(publisher, 3);
  EXPECT_TRUE(eventually([&] { return tally.count > backlog; }));
  ASSERT_OK(rmw_subscription_set_on_new_message_callback(subscription, nullptr, nullptr));
  const size_t at_end = tally.count;
  publish(publisher, 4);
  EXPECT_EQ((Numbers{1, 2, 3, 4}), receiver.receive(subscription, 4));
  EXPECT_EQ(at_end, tally.count);
}

TEST_P(Topic, LoansCarryMessagesAndASubscriberMayWriteToItsOwn) {
  const auto [publisher, subscription] = connect();
  rmw_subscription_t* other = receiver.subscription("/topic");
  ASSERT_TRUE(has_matches(publisher, 2) && has_matches(other, 1));
  ASSERT_TRUE(publisher->can_loan_messages && subscription->can_loan_messages);
  for (int number = 1; number <= 3; ++number) {
    void* loan = nullptr;
    ASSERT_OK(rmw_borrow_loaned_message(publisher, sender.type, &loan));
    EXPECT_EQ(0, static_cast<Message*>(loan)->int32_value) << "a loan begins with the defaults";
    static_cast<Message*>(loan)->int32_value = number;
    ASSERT_OK(rmw_publish_loaned_message(publisher, loan, nullptr));

    ASSERT_TRUE(receiver.wait(subscription));
    loan = nullptr;
    bool taken = false;
    ASSERT_OK(rmw_take_loaned_message(subscription, &loan, &taken, nullptr));
    ASSERT_TRUE(taken);
    EXPECT_EQ(number, static_cast<Message*>(loan)->int32_value);
    static_cast<Message*>(loan)->int32_value = -1;
    EXPECT_EQ(Numbers{number}, receiver.receive(other, 1));
    EXPECT_OK(rmw_return_loaned_message_from_subscription(subscription, loan));
    EXPECT_EQ(RMW_RET_ERROR, rmw_return_loaned_message_from_subscription(subscription, loan));
    EXPECT_ERROR_SAYS("not on loan");
  }
}

TEST_P(Topic, AContentFilterSelectsAndCanChange) {
  const char* low[] = {"5"};
  const char* high[] = {"8"};
  const rcutils_allocator_t allocator = rcutils_get_default_allocator();
  auto filter = rmw_get_zero_initialized_content_filter_options();
  ASSERT_OK(rmw_subscription_content_filter_options_init("int32_value > %0", 1, low, &allocator,
                                                         &filter));
  auto options = rmw_get_default_subscription_options();
  options.content_filter_options = &filter;
  rmw_subscription_t* subscription = receiver.subscription("/topic", keep_all(), nullptr, options);
  rmw_publisher_t* publisher = sender.publisher("/topic", keep_all());
  ASSERT_TRUE(has_matches(publisher, 1) && has_matches(subscription, 1));
  EXPECT_TRUE(subscription->is_cft_enabled);
  for (const int number : {5, 6, 1, 9}) {
    publish(publisher, number);
  }
  EXPECT_EQ((Numbers{6, 9}), receiver.receive(subscription, 2));

  ASSERT_OK(rmw_subscription_content_filter_options_set("int32_value > %0", 1, high, &allocator,
                                                        &filter));
  ASSERT_OK(rmw_subscription_set_content_filter(subscription, &filter));
  ASSERT_OK(rmw_subscription_content_filter_options_set("int32_value > > 1", 0, nullptr, &allocator,
                                                        &filter));
  EXPECT_NE(RMW_RET_OK, rmw_subscription_set_content_filter(subscription, &filter));
  EXPECT_ERROR_SAYS("15");
  publish(publisher, 6);
  publish(publisher, 9);
  EXPECT_EQ(Numbers{9}, receiver.receive(subscription, 1));

  ASSERT_OK(rmw_subscription_content_filter_options_set("", 0, nullptr, &allocator, &filter));
  ASSERT_OK(rmw_subscription_set_content_filter(subscription, &filter));
  EXPECT_FALSE(subscription->is_cft_enabled);
  // The publisher filters too, until it has heard of the change.
  EXPECT_TRUE(eventually([&] {
    publish(publisher, 1);
    return receiver.wait(subscription, kNoWait);
  }));
  EXPECT_OK(rmw_subscription_content_filter_options_fini(&filter, &allocator));
}

#ifdef HAS_KEYED_TYPES
TEST_P(Topic, AKeyedTopicKeepsHistoryForEachInstance) {
  const auto* type = ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, KeyedLong);
  rmw_publisher_t* publisher = sender.publisher("/topic", latched(1), type);
  for (const test_msgs__msg__KeyedLong message :
       {test_msgs__msg__KeyedLong{1, 10}, {2, 20}, {1, 11}}) {
    ASSERT_OK(rmw_publish(publisher, &message, nullptr));
  }
  rmw_subscription_t* subscription = receiver.subscription("/topic", latched(1), type);
  for (const int expected : {20, 11}) {
    test_msgs__msg__KeyedLong message{};
    bool taken = false;
    ASSERT_TRUE(receiver.wait(subscription));
    ASSERT_OK(rmw_take(subscription, &message, &taken, nullptr));
    EXPECT_EQ(expected, message.value);
  }
}
#endif

TEST(Subscription, CanIgnoreItsOwnContextAlone) {
  Peer here("here");
  Peer there("there");
  auto options = rmw_get_default_subscription_options();
  options.ignore_local_publications = true;
  rmw_subscription_t* subscription = here.subscription("/topic", latched(5), nullptr, options);
  publish(here.publisher("/topic", latched(5)), 1);
  publish(there.publisher("/topic", latched(5)), 2);
  EXPECT_EQ(Numbers{2}, here.receive(subscription, 1));
  EXPECT_FALSE(here.wait(subscription, kNoWait));
}

TEST(Publisher, RefusesAMessageBeyondItsBoundsAndNamesTheField) {
  Peer peer("peer");
  rmw_publisher_t* publisher = peer.publisher("/topic", rmw_qos_profile_default, strings_type());
  test_msgs__msg__Strings message;
  ASSERT_TRUE(test_msgs__msg__Strings__init(&message));
  ASSERT_TRUE(rosidl_runtime_c__String__assign(&message.bounded_string_value,
                                               std::string(23, 'x').c_str()));
  EXPECT_NE(RMW_RET_OK, rmw_publish(publisher, &message, nullptr));
  EXPECT_ERROR_SAYS("bounded_string_value");
  test_msgs__msg__Strings__fini(&message);
}

TEST(Publisher, LendsOnlyPlainTypesAndTakesBackOnlyItsLoans) {
  Peer peer("peer");
  void* loan = nullptr;
  rmw_publisher_t* strings = peer.publisher("/strings", rmw_qos_profile_default, strings_type());
  EXPECT_FALSE(strings->can_loan_messages);
  EXPECT_EQ(RMW_RET_UNSUPPORTED, rmw_borrow_loaned_message(strings, strings_type(), &loan));
  EXPECT_ERROR_SAYS("can be loaned");

  rmw_publisher_t* plain = peer.publisher("/plain");
  Message stranger{};
  EXPECT_EQ(RMW_RET_ERROR, rmw_publish_loaned_message(plain, &stranger, nullptr));
  EXPECT_ERROR_SAYS("not on loan");
  ASSERT_OK(rmw_borrow_loaned_message(plain, peer.type, &loan));
  EXPECT_OK(rmw_return_loaned_message_from_publisher(plain, loan));
  EXPECT_EQ(RMW_RET_ERROR, rmw_return_loaned_message_from_publisher(plain, loan));
  EXPECT_ERROR_SAYS("not on loan");
}

TEST(Serialization, TheSizeOfABoundedTypeIsKnown) {
  const Message message{};
  Serialized serialized;
  ASSERT_OK(rmw_serialize(&message, basic_types(Language::kC), &serialized));
  const rosidl_runtime_c__Sequence__bound bounds{};
  size_t size = 0;
  ASSERT_OK(rmw_get_serialized_message_size(basic_types(Language::kCpp), &bounds, &size));
  EXPECT_EQ(serialized.buffer_length, size);
  EXPECT_EQ(RMW_RET_UNSUPPORTED, rmw_get_serialized_message_size(strings_type(), &bounds, &size));
  EXPECT_ERROR_SAYS("bounded");
}
