#include "samples.hpp"

#include <geometry_msgs/msg/pose_array.hpp>
#include <petrel_bench/msg/markers.hpp>
#include <petrel_bench/msg/plain_small.hpp>
#include <petrel_bench/msg/transforms.hpp>
#include <rosidl_typesupport_cpp/message_type_support.hpp>
#include <sensor_msgs/msg/image.hpp>
#include <sensor_msgs/msg/joint_state.hpp>
#include <sensor_msgs/msg/multi_dof_joint_state.hpp>
#include <sensor_msgs/msg/point_cloud2.hpp>
#include <std_msgs/msg/string.hpp>

namespace bench {
namespace {

using namespace geometry_msgs::msg;
using namespace petrel_bench::msg;
using namespace sensor_msgs::msg;
using std_msgs::msg::String;

template <class Vector>
void fill_xyz(Vector& vector, size_t seed) {
  vector.x = seed + 0.25;
  vector.y = seed + 0.5;
  vector.z = seed + 0.75;
}

void populate(Pose& pose, size_t seed) {
  fill_xyz(pose.position, seed);
  fill_xyz(pose.orientation, seed + 1);
}

void populate(Transform& transform, size_t seed) {
  fill_xyz(transform.translation, seed);
  fill_xyz(transform.rotation, seed + 1);
}

void populate(Image& image, size_t bytes) {
  image.header.frame_id = "camera";
  image.encoding = "mono8";
  image.height = 1;
  image.width = image.step = bytes;
  image.data.resize(bytes);
  fill_bytes(image.data.data(), bytes);
}

void populate(PointCloud2& cloud, size_t bytes) {
  cloud.header.frame_id = "lidar";
  for (const char* name : {"x", "y", "z", "intensity"}) {
    auto& field = cloud.fields.emplace_back();
    field.name = name;
    field.offset = cloud.point_step;
    field.datatype = PointField::FLOAT32;
    field.count = 1;
    cloud.point_step += sizeof(float);
  }
  cloud.height = 1;
  cloud.width = bytes / cloud.point_step;
  cloud.row_step = bytes;
  cloud.data.resize(bytes);
  fill_bytes(cloud.data.data(), bytes);
}

void populate(String& text, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) text.data += static_cast<char>('a' + i % 26);
}

void populate(JointState& state, size_t joints) {
  for (size_t i = 0; i < joints; ++i) {
    state.name.push_back("left_arm_joint_" + std::to_string(i));
    state.position.push_back(i);
    state.velocity.push_back(i + 0.5);
    state.effort.push_back(i + 0.25);
  }
}

void populate(MultiDOFJointState& state, size_t joints) {
  for (size_t i = 0; i < joints; ++i) {
    populate(state.transforms.emplace_back(), i);
    fill_xyz(state.twist.emplace_back().linear, i + 2);
    fill_xyz(state.twist.back().angular, i + 3);
  }
}

void populate(PoseArray& array, size_t poses) {
  for (size_t i = 0; i < poses; ++i) populate(array.poses.emplace_back(), i);
}

void populate(Transforms& tree, size_t links) {
  for (size_t i = 0; i < links; ++i) {
    auto& link = tree.transforms.emplace_back();
    link.header.frame_id = "link_" + std::to_string(i / 2);
    link.child_frame_id = "link_" + std::to_string(i + 1);
    populate(link.transform, i);
  }
}

void populate(Markers& array, size_t markers) {
  for (size_t i = 0; i < markers; ++i) {
    auto& marker = array.markers.emplace_back();
    marker.header.frame_id = "map";
    marker.ns = "obstacles";
    marker.id = i;
    marker.text = "obstacle number " + std::to_string(i);
    populate(marker.pose, i);
    for (size_t point = 0; point < 8; ++point) {
      fill_xyz(marker.points.emplace_back(), i + point);
      marker.colors.emplace_back().a = point / 8.0F;
    }
  }
}

void populate(PlainSmall& plain, size_t) { fill_bytes(plain.body.data(), plain.body.size()); }

// Where each type keeps its label: in its header, unless overloaded.
template <class Message>
auto& header_of(Message& message) {
  using Type = std::remove_const_t<Message>;
  if constexpr (std::is_same_v<Type, Transforms>) {
    return message.transforms.at(0).header;
  } else if constexpr (std::is_same_v<Type, Markers>) {
    return message.markers.at(0).header;
  } else {
    return message.header;
  }
}

template <class Message>
void write_label(Message& message, uint64_t label) {
  label_header(header_of(message), label);
  if constexpr (std::is_same_v<Message, Image> || std::is_same_v<Message, PointCloud2>) {
    label_bytes(message.data.data(), message.data.size(), label);
  }
}

template <class Message>
uint64_t read_label(const Message& message) {
  return header_label(header_of(message));
}

void write_label(PlainSmall& plain, uint64_t label) {
  plain.label = plain.label_again = label;
  plain.kind = label % kKinds;
}

uint64_t read_label(const PlainSmall& plain) { return plain.label; }

void write_label(String& text, uint64_t label) {
  const std::string digits = std::to_string(label) + ' ';
  text.data.replace(0, digits.size(), digits);
}

uint64_t read_label(const String& text) { return std::stoull(text.data); }

template <class Message>
class CppSample final : public Sample {
 public:
  MessageType type() const override {
    return rosidl_typesupport_cpp::get_message_type_support_handle<Message>();
  }
  void* message() override { return &message_; }
  void fill(size_t size) override { populate(message_, size); }
  void set_label(uint64_t label) override { write_label(message_, label); }
  uint64_t label() const override { return read_label(message_); }
  bool equals(const Sample& other) const override {
    return message_ == static_cast<const CppSample&>(other).message_;
  }

 private:
  Message message_;
};

}  // namespace

std::unique_ptr<Sample> make_sample(const Options& options) {
  const std::string type = options.text("type", "image");
  if (type == "image") return std::make_unique<CppSample<Image>>();
  if (type == "cloud") return std::make_unique<CppSample<PointCloud2>>();
  if (type == "string") return std::make_unique<CppSample<String>>();
  if (type == "joints") return std::make_unique<CppSample<JointState>>();
  if (type == "twists") return std::make_unique<CppSample<MultiDOFJointState>>();
  if (type == "poses") return std::make_unique<CppSample<PoseArray>>();
  if (type == "tf") return std::make_unique<CppSample<Transforms>>();
  if (type == "markers") return std::make_unique<CppSample<Markers>>();
  if (type == "plain") return std::make_unique<CppSample<PlainSmall>>();
  if (auto sample = make_c_sample(type)) return sample;
  fail("unknown type " + type);
}

std::unique_ptr<Sample> make_filled_sample(const Options& options) {
  auto sample = make_sample(options);
  sample->fill(options.number("size", 64));
  return sample;
}

}  // namespace bench
