// What Lyrical adds: rosidl::Buffer fields, and the lists of a service's clients and servers.
#include <rmw/get_service_endpoint_info.h>
#include <rosidl_runtime_c/primitives_sequence_functions.h>
#include <test_msgs/msg/unbounded_sequences.h>

#include <cstring>
#include <memory>
#include <numeric>
#include <rosidl_buffer/buffer.hpp>
#include <rosidl_typesupport_cpp/message_type_support.hpp>
#include <test_msgs/msg/detail/unbounded_sequences__struct.hpp>

#include "support.hpp"

namespace lyrical {

using Bytes = std::vector<uint8_t>;
using ByteBuffer = rosidl::Buffer<uint8_t>;

/// Bytes that can be reached only by copying them, as those on a GPU.
class Device : public rosidl::BufferImplBase<uint8_t> {
 public:
  Device(Bytes bytes, bool works) : bytes_(std::move(bytes)), works_(works) {}

  std::string get_backend_type() const override { return "device"; }
  size_t size() const override { return bytes_.size(); }
  std::unique_ptr<BufferImplBase> clone() const override { return std::make_unique<Device>(*this); }

  std::unique_ptr<BufferImplBase> to_cpu() const override {
    if (!works_) {
      throw std::runtime_error("the device is gone");
    }
    auto copy = std::make_unique<rosidl::CpuBufferImpl<uint8_t>>();
    copy->get_storage() = bytes_;
    return copy;
  }

 private:
  Bytes bytes_;
  bool works_;
};

ByteBuffer on_device(const Bytes& bytes, bool works = true) {
  return ByteBuffer(std::make_unique<Device>(bytes, works));
}

Bytes counting(size_t size, uint8_t first) {
  Bytes bytes(size);
  std::iota(bytes.begin(), bytes.end(), first);
  return bytes;
}

// A message in each language. Both `char[]` and `uint8[]` are buffers.

struct Cpp : test_msgs::msg::UnboundedSequences {
  using Field = ByteBuffer;

  static const rosidl_message_type_support_t* type() {
    return rosidl_typesupport_cpp::get_message_type_support_handle<
        test_msgs::msg::UnboundedSequences>();
  }

  static void set(Field& field, ByteBuffer buffer) { field = std::move(buffer); }
  /// Throws unless the bytes are on the CPU.
  static Bytes get(const Field& field) { return {field.begin(), field.end()}; }
};

struct C : test_msgs__msg__UnboundedSequences {
  using Field = rosidl_runtime_c__uint8__Sequence;

  C() : test_msgs__msg__UnboundedSequences{} { test_msgs__msg__UnboundedSequences__init(this); }
  C(const C&) = delete;
  ~C() { test_msgs__msg__UnboundedSequences__fini(this); }

  static const rosidl_message_type_support_t* type() {
    return ROSIDL_GET_MSG_TYPE_SUPPORT(test_msgs, msg, UnboundedSequences);
  }

  /// As rclpy does: only bytes on a device stay in a buffer, and the sequence's size is then zero.
  static void set(Field& field, ByteBuffer buffer) {
    rosidl_runtime_c__uint8__Sequence__fini(&field);
    if (buffer.get_backend_type() == "cpu") {
      ASSERT_TRUE(rosidl_runtime_c__uint8__Sequence__init(&field, buffer.size()));
      std::copy(buffer.begin(), buffer.end(), field.data);
    } else {
      field = {reinterpret_cast<uint8_t*>(new ByteBuffer(std::move(buffer))), 0, 0, true, true};
    }
  }

  static Bytes get(const Field& field) {
    EXPECT_FALSE(field.is_rosidl_buffer);
    return {field.data, field.data + field.size};
  }
};

/// Has `carry` move messages into one target: growing and shrinking, from and over either memory.
template <class From, class To, class Carry>
void expect_bytes_arrive(Carry carry) {
  To target;
  for (const bool from_device : {false, true}) {
    for (const bool over_device : {false, true}) {
      for (const size_t size : {5, 0, 300'001, 300'001, 1}) {
        SCOPED_TRACE(testing::Message() << from_device << over_device << ' ' << size);
        const Bytes first = counting(size / 2, 1), second = counting(size, 2);
        From source;
        From::set(source.char_values, from_device ? on_device(first) : ByteBuffer(first));
        From::set(source.uint8_values, from_device ? on_device(second) : ByteBuffer(second));
        source.alignment_check = static_cast<int32_t>(size);
        if (over_device) {
          To::set(target.uint8_values, on_device(counting(size, 3)));
        }
        ASSERT_NO_FATAL_FAILURE(carry(source, target));
        EXPECT_EQ(first, To::get(target.char_values));
        EXPECT_EQ(second, To::get(target.uint8_values));
        EXPECT_EQ(source.alignment_check, target.alignment_check);
      }
    }
  }
}

template <class From, class To>
void expect_bytes_deserialized() {
  expect_bytes_arrive<From, To>([](const From& source, To& target) {
    Serialized serialized;
    ASSERT_OK(rmw_serialize(&source, From::type(), &serialized));
    ASSERT_OK(rmw_deserialize(&serialized, To::type(), &target));
  });
}

template <class From, class To>
void expect_bytes_taken(Peer& sender, Peer& receiver, const char* topic) {
  const auto* publisher = sender.publisher(topic, rmw_qos_profile_default, From::type());
  const auto* subscription = receiver.subscription(topic, rmw_qos_profile_default, To::type());
  ASSERT_TRUE(has_matches(publisher, 1) && has_matches(subscription, 1));
  expect_bytes_arrive<From, To>([&](const From& source, To& target) {
    bool taken = false;
    ASSERT_OK(rmw_publish(publisher, &source, nullptr));
    ASSERT_TRUE(receiver.wait(subscription));
    ASSERT_OK(rmw_take(subscription, &target, &taken, nullptr));
    ASSERT_TRUE(taken);
  });
}

template <class From>
void expect_lost_device_refused() {
  From source;
  From::set(source.uint8_values, on_device(counting(9, 0), false));
  Serialized serialized;
  EXPECT_EQ(RMW_RET_ERROR, rmw_serialize(&source, From::type(), &serialized));
  EXPECT_ERROR_SAYS("field 'uint8_values'");
}

TEST(Buffers, AreSerializedFromAnyMemoryAndDeserializedToTheCpu) {
  expect_bytes_deserialized<Cpp, Cpp>();
  expect_bytes_deserialized<Cpp, C>();
  expect_bytes_deserialized<C, Cpp>();
  expect_bytes_deserialized<C, C>();
}

TEST(Buffers, ThatCannotBeFetchedAreRefusedByName) {
  expect_lost_device_refused<Cpp>();
  expect_lost_device_refused<C>();
}

TEST(Buffers, ThatACMessageOnlyBorrowsAreLeftAlone) {
  const Bytes bytes = counting(9, 0);
  ByteBuffer lent = on_device(bytes);
  C message;
  message.uint8_values = {reinterpret_cast<uint8_t*>(&lent), 0, 0, true, false};
  Serialized serialized;
  ASSERT_OK(rmw_serialize(&message, C::type(), &serialized));
  ASSERT_OK(rmw_deserialize(&serialized, C::type(), &message));
  EXPECT_EQ(bytes, C::get(message.uint8_values));
  EXPECT_EQ("device", lent.get_backend_type());
  EXPECT_EQ(bytes, lent.to_vector());
}

/// The clients or the servers of "/service".
struct Ends : rmw_service_endpoint_info_array_t {
  Ends(const Peer& peer, decltype(&rmw_get_clients_info_by_service) query)
      : rmw_service_endpoint_info_array_t{} {
    EXPECT_OK(query(peer.node, &allocator, "/service", false, this));
  }
  Ends(const Ends&) = delete;
  ~Ends() { EXPECT_OK(rmw_service_endpoint_info_array_fini(this, &allocator)); }

  /// Whether there are `count`, all of the node `name`.
  bool are(size_t count, const std::string& name) const {
    return size == count && std::all_of(info_array, info_array + size,
                                        [&](const auto& end) { return end.node_name == name; });
  }

  rcutils_allocator_t allocator = rcutils_get_default_allocator();
};

void expect_end(const rmw_service_endpoint_info_t& end, rmw_endpoint_type_t kind,
                rmw_qos_reliability_policy_t reliability) {
  const rosidl_type_hash_t& hash = *c_service_type()->get_type_hash_func(c_service_type());
  EXPECT_STREQ("/contract", end.node_namespace);
  EXPECT_STREQ("test_msgs/srv/BasicTypes", end.service_type);
  EXPECT_EQ(0, std::memcmp(&hash, &end.service_type_hash, sizeof hash));
  EXPECT_EQ(kind, end.endpoint_type);
  ASSERT_EQ(2u, end.endpoint_count);
  // A GUID ends with its kind: here a reader, and then a writer, without a key.
  EXPECT_EQ(4, end.endpoint_gids[0][15]);
  EXPECT_EQ(3, end.endpoint_gids[1][15]);
  EXPECT_EQ(reliability, end.qos_profiles[0].reliability);
  EXPECT_EQ(reliability, end.qos_profiles[1].reliability);
}

SUITE_ON_EACH_PATH(Lyrical);

TEST_P(Lyrical, BuffersArePublishedFromAnyMemoryAndTakenToTheCpu) {
  expect_bytes_taken<Cpp, Cpp>(sender, receiver, "/cpp_to_cpp");
  expect_bytes_taken<Cpp, C>(sender, receiver, "/cpp_to_c");
  expect_bytes_taken<C, Cpp>(sender, receiver, "/c_to_cpp");
  expect_bytes_taken<C, C>(sender, receiver, "/c_to_c");
}

TEST_P(Lyrical, ASubscriptionSaysThatItCanFilter) {
  EXPECT_TRUE(connect().second->is_cft_supported);
}

TEST_P(Lyrical, AServiceListsItsClientsAndServers) {
  constexpr auto kReliable = RMW_QOS_POLICY_RELIABILITY_RELIABLE;
  constexpr auto kBestEffort = RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT;
  const auto clients = [&] { return Ends(receiver, rmw_get_clients_info_by_service); };
  const auto servers = [&] { return Ends(sender, rmw_get_servers_info_by_service); };
  EXPECT_EQ(0u, clients().size);

  const rmw_client_t* first = sender.client("/service");
  sender.client("/service", qos_with([&](Qos& qos) { qos.reliability = kBestEffort; }));
  receiver.service("/service");
  ASSERT_TRUE(eventually(
      [&] { return clients().are(2, "sender") && servers().are(1, receiver.node->name); }));
  expect_end(clients().info_array[0], RMW_ENDPOINT_CLIENT, kReliable);
  expect_end(clients().info_array[1], RMW_ENDPOINT_CLIENT, kBestEffort);
  expect_end(servers().info_array[0], RMW_ENDPOINT_SERVER, kReliable);

  sender.destroy(first);
  ASSERT_TRUE(eventually([&] { return clients().are(1, "sender"); }));
  expect_end(clients().info_array[0], RMW_ENDPOINT_CLIENT, kBestEffort);
}

}  // namespace lyrical
