// C messages, which rclpy and rclc hand to the rmw.
#include <rosidl_runtime_c/primitives_sequence_functions.h>
#include <rosidl_runtime_c/string_functions.h>
#include <sensor_msgs/msg/image.h>
#include <sensor_msgs/msg/joint_state.h>

#include "samples.hpp"

namespace bench {
namespace {

constexpr char kNoMemory[] = "cannot allocate a C message";

struct Image {
  using Message = sensor_msgs__msg__Image;
  static constexpr auto init = sensor_msgs__msg__Image__init;
  static constexpr auto fini = sensor_msgs__msg__Image__fini;
  static constexpr auto equal = sensor_msgs__msg__Image__are_equal;
  static MessageType type() { return ROSIDL_GET_MSG_TYPE_SUPPORT(sensor_msgs, msg, Image); }

  static void fill(Message& image, size_t bytes) {
    require(rosidl_runtime_c__String__assign(&image.encoding, "mono8") &&
                rosidl_runtime_c__uint8__Sequence__init(&image.data, bytes),
            kNoMemory);
    fill_bytes(image.data.data, bytes);
  }
};

struct JointState {
  using Message = sensor_msgs__msg__JointState;
  static constexpr auto init = sensor_msgs__msg__JointState__init;
  static constexpr auto fini = sensor_msgs__msg__JointState__fini;
  static constexpr auto equal = sensor_msgs__msg__JointState__are_equal;
  static MessageType type() { return ROSIDL_GET_MSG_TYPE_SUPPORT(sensor_msgs, msg, JointState); }

  static void fill(Message& state, size_t joints) {
    require(rosidl_runtime_c__String__Sequence__init(&state.name, joints) &&
                rosidl_runtime_c__double__Sequence__init(&state.position, joints),
            kNoMemory);
    for (size_t i = 0; i < joints; ++i) {
      const std::string name = "left_arm_joint_" + std::to_string(i);
      require(rosidl_runtime_c__String__assign(&state.name.data[i], name.c_str()), kNoMemory);
      state.position.data[i] = i;
    }
  }
};

template <class Kind>
class CSample final : public Sample {
 public:
  CSample() { require(Kind::init(&message_), kNoMemory); }
  ~CSample() override { Kind::fini(&message_); }
  MessageType type() const override { return Kind::type(); }
  void* message() override { return &message_; }
  void fill(size_t size) override { Kind::fill(message_, size); }
  void set_label(uint64_t label) override { label_header(message_.header, label); }
  uint64_t label() const override { return header_label(message_.header); }
  bool equals(const Sample& other) const override {
    return Kind::equal(&message_, &static_cast<const CSample&>(other).message_);
  }

 private:
  typename Kind::Message message_{};
};

}  // namespace

std::unique_ptr<Sample> make_c_sample(const std::string& type) {
  if (type == "c-image") return std::make_unique<CSample<Image>>();
  if (type == "c-joints") return std::make_unique<CSample<JointState>>();
  return nullptr;
}

}  // namespace bench
