// Petrel's CDR against that of rmw_fastrtps_cpp, for C and C++ messages.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <rmw/error_handling.h>
#include <rmw/rmw.h>
#include <rosidl_runtime_c/string_functions.h>
#include <test_msgs/msg/arrays.h>
#include <test_msgs/msg/basic_types.h>
#include <test_msgs/msg/bounded_plain_sequences.h>
#include <test_msgs/msg/bounded_sequences.h>
#include <test_msgs/msg/builtins.h>
#include <test_msgs/msg/constants.h>
#include <test_msgs/msg/defaults.h>
#include <test_msgs/msg/empty.h>
#include <test_msgs/msg/multi_nested.h>
#include <test_msgs/msg/nested.h>
#include <test_msgs/msg/strings.h>
#include <test_msgs/msg/unbounded_sequences.h>
#include <test_msgs/msg/w_strings.h>

#include <memory>
#include <random>
#include <rosidl_typesupport_cpp/message_type_support.hpp>
#include <test_msgs/message_fixtures.hpp>
#include <vector>

#include "support.hpp"

namespace {

using Bytes = std::vector<uint8_t>;
using Type = const rosidl_message_type_support_t*;
using rosidl_typesupport_cpp::get_message_type_support_handle;

struct Codec {
  decltype(&rmw_serialize) serialize;
  decltype(&rmw_deserialize) deserialize;

  /// Into a buffer that is full of `background` and large enough for any message here.
  Bytes write(Type type, const void* message, uint8_t background) const {
    Serialized serialized;
    EXPECT_OK(rmw_serialized_message_resize(&serialized, 1 << 21));
    std::fill_n(serialized.buffer, serialized.buffer_capacity, background);
    EXPECT_OK(serialize(message, type, &serialized));
    return {serialized.buffer, serialized.buffer + serialized.buffer_length};
  }

  rmw_ret_t read(Type type, Bytes bytes, void* message) const {
    const rmw_serialized_message_t serialized{bytes.data(), bytes.size(), bytes.size(), {}};
    return deserialize(&serialized, type, message);
  }
};

constexpr Codec kPetrel{rmw_serialize, rmw_deserialize};

/// Petrel must clear the padding itself.
Bytes write(Type type, const void* message) { return kPetrel.write(type, message, 0xee); }

/// One message type in both languages. The targets are reused, as a subscriber reuses its message.
struct Subject {
  Type cpp_type;
  Type c_type;
  std::shared_ptr<void> cpp_target;
  std::shared_ptr<void> c_target;
  std::shared_ptr<void> c_peer_target;
  bool (*equal)(const void*, const void*);
  std::vector<std::shared_ptr<void>> fixtures;
};

template <typename Cpp, typename C>
Subject subject(const std::vector<std::shared_ptr<Cpp>>& fixtures, Type c_type, C* (*create)(),
                void (*destroy)(C*)) {
  const auto equal = [](const void* left, const void* right) {
    return *static_cast<const Cpp*>(left) == *static_cast<const Cpp*>(right);
  };
  return {get_message_type_support_handle<Cpp>(),
          c_type,
          std::make_shared<Cpp>(),
          {create(), destroy},
          {create(), destroy},
          equal,
          {fixtures.begin(), fixtures.end()}};
}

struct Case {
  const char* name;
  Subject (*make)();
};

void PrintTo(const Case& item, std::ostream* out) { *out << item.name; }

#define CASE(Name, fixtures)                                                                       \
  Case {                                                                                           \
    #Name, [] {                                                                                    \
      return subject(get_messages_##fixtures(), ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, Name), \
                     test_msgs__msg__##Name##__create, test_msgs__msg__##Name##__destroy);         \
    }                                                                                              \
  }

using Fixtures = testing::TestWithParam<Case>;

INSTANTIATE_TEST_SUITE_P(
    Serialization, Fixtures,
    testing::Values(CASE(Arrays, arrays), CASE(BasicTypes, basic_types),
                    CASE(BoundedPlainSequences, bounded_plain_sequences),
                    CASE(BoundedSequences, bounded_sequences), CASE(Builtins, builtins),
                    CASE(Constants, constants), CASE(Defaults, defaults), CASE(Empty, empty),
                    CASE(MultiNested, multi_nested), CASE(Nested, nested), CASE(Strings, strings),
                    CASE(UnboundedSequences, unbounded_sequences), CASE(WStrings, wstrings)),
    testing::PrintToStringParamName());

/// Fast DDS leaves padding as it finds it, and reports a length that can be too large.
void expect_peer_writes(const Codec& peer, Type type, const void* message, const Bytes& ours) {
  Bytes theirs = peer.write(type, message, 0);
  ASSERT_GE(theirs.size(), ours.size());
  Bytes expected = ours;
  expected.resize(theirs.size());
  EXPECT_EQ(theirs, expected);
}

void expect_agreement(const Codec& peer, const Subject& subject, const void* fixture) {
  const Bytes bytes = write(subject.cpp_type, fixture);
  expect_peer_writes(peer, subject.cpp_type, fixture, bytes);
  ASSERT_OK(kPetrel.read(subject.cpp_type, bytes, subject.cpp_target.get()));
  EXPECT_TRUE(subject.equal(fixture, subject.cpp_target.get()));

  ASSERT_OK(kPetrel.read(subject.c_type, bytes, subject.c_target.get()));
  expect_peer_writes(peer, subject.c_type, subject.c_target.get(), bytes);
  ASSERT_OK(peer.read(subject.c_type, bytes, subject.c_peer_target.get()));
  EXPECT_EQ(write(subject.c_type, subject.c_peer_target.get()), bytes);
}

TEST_P(Fixtures, HaveTheBytesOfFastDds) {
  void* library = dlopen("librmw_fastrtps_cpp.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    GTEST_SKIP() << "rmw_fastrtps_cpp is not installed: " << dlerror();
  }
  const Codec peer{reinterpret_cast<decltype(&rmw_serialize)>(dlsym(library, "rmw_serialize")),
                   reinterpret_cast<decltype(&rmw_deserialize)>(dlsym(library, "rmw_deserialize"))};
  ASSERT_NE(peer.serialize, kPetrel.serialize);

  // Forwards and backwards, so that each container both grows and shrinks.
  const Subject subject = GetParam().make();
  auto order = subject.fixtures;
  order.insert(order.end(), subject.fixtures.rbegin(), subject.fixtures.rend());
  ASSERT_FALSE(order.empty());
  for (const auto& fixture : order) {
    expect_agreement(peer, subject, fixture.get());
  }
}

TEST_P(Fixtures, LeaveAMessageUsableAfterDamage) {
  const Subject subject = GetParam().make();
  std::mt19937 random(1);
  for (const auto& fixture : subject.fixtures) {
    const Bytes bytes = write(subject.cpp_type, fixture.get());
    for (const auto& [type, target] : {std::pair{subject.cpp_type, subject.cpp_target.get()},
                                       std::pair{subject.c_type, subject.c_target.get()}}) {
      for (int round = 0; round < 50; ++round) {
        Bytes damaged = bytes;
        damaged[random() % bytes.size()] = static_cast<uint8_t>(random());
        kPetrel.read(type, damaged, target);
        rmw_reset_error();
        const Bytes cut(bytes.data(), bytes.data() + random() % bytes.size());
        EXPECT_NE(kPetrel.read(type, cut, target), RMW_RET_OK);
        rmw_reset_error();
      }
      ASSERT_OK(kPetrel.read(type, bytes, target));
      EXPECT_EQ(write(type, target), bytes);
    }
  }
}

TEST(Serialization, ABrokenBoundIsRefusedByName) {
  Serialized serialized;
  test_msgs::msg::Strings cpp;
  cpp.bounded_string_value.assign(23, 'x');
  const Type cpp_type = get_message_type_support_handle<test_msgs::msg::Strings>();
  EXPECT_NE(rmw_serialize(&cpp, cpp_type, &serialized), RMW_RET_OK);
  EXPECT_ERROR_SAYS("field 'bounded_string_value': length 23 exceeds the bound of 22");

  const std::shared_ptr<test_msgs__msg__MultiNested> c(test_msgs__msg__MultiNested__create(),
                                                       test_msgs__msg__MultiNested__destroy);
  ASSERT_TRUE(
      rosidl_runtime_c__String__Sequence__init(&c->array_of_bounded_sequences[1].string_values, 4));
  const Type c_type = ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, MultiNested);
  EXPECT_NE(rmw_serialize(c.get(), c_type, &serialized), RMW_RET_OK);
  EXPECT_ERROR_SAYS("field 'array_of_bounded_sequences[1].string_values': length 4 exceeds");
}

TEST(Serialization, ContainersKeepTheirMemoryForShorterContents) {
  using Sequences = test_msgs::msg::UnboundedSequences;
  const Type cpp_type = get_message_type_support_handle<Sequences>();
  const Type c_type = ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, UnboundedSequences);
  const std::shared_ptr<test_msgs__msg__UnboundedSequences> c(
      test_msgs__msg__UnboundedSequences__create(), test_msgs__msg__UnboundedSequences__destroy);
  Sequences cpp;
  const auto receive = [&](size_t size) {
    Sequences sent;
    sent.uint8_values.assign(size, 7);
    sent.basic_types_values.resize(size);
    sent.string_values.assign(1, std::string(size, 'x'));
    const Bytes bytes = write(cpp_type, &sent);
    EXPECT_OK(kPetrel.read(cpp_type, bytes, &cpp));
    EXPECT_OK(kPetrel.read(c_type, bytes, c.get()));
    EXPECT_TRUE(cpp == sent);
    EXPECT_EQ(c->string_values.data[0].data, sent.string_values[0]);
    return std::vector<const void*>{cpp.uint8_values.data(),     cpp.basic_types_values.data(),
                                    cpp.string_values[0].data(), c->uint8_values.data,
                                    c->basic_types_values.data,  c->string_values.data[0].data};
  };
  const auto memory = receive(1000);
  EXPECT_EQ(receive(0), memory);
  EXPECT_EQ(receive(999), memory);
}

TEST(Serialization, AHandleMeansWhatItHoldsNow) {
  const test_msgs::msg::Empty empty;
  const test_msgs::msg::Strings strings;
  const Type empty_type = get_message_type_support_handle<test_msgs::msg::Empty>();
  const Type strings_type = get_message_type_support_handle<test_msgs::msg::Strings>();
  static rosidl_message_type_support_t handle;
  handle = *empty_type;
  EXPECT_EQ(write(&handle, &empty), write(empty_type, &empty));
  handle = *strings_type;
  EXPECT_EQ(write(&handle, &strings), write(strings_type, &strings));

  handle.typesupport_identifier = "something_else";
  Serialized serialized;
  EXPECT_NE(rmw_serialize(&strings, &handle, &serialized), RMW_RET_OK);
  EXPECT_ERROR_SAYS("type support 'something_else' offers no C or C++ introspection");
}

}  // namespace
