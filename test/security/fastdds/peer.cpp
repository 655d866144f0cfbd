// A secured Fast DDS program without ROS 2. It republishes each image of /ping on /pong, unread.
// Its arguments are the folder of an enclave, its lease in seconds, and the bits of its AES keys.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <string>
#include <vector>

namespace {

using namespace eprosima::fastdds::dds;
namespace rtps = eprosima::fastrtps::rtps;
using Bytes = std::vector<uint8_t>;

constexpr char kType[] = "sensor_msgs::msg::dds_::Image_";

/// A sample as it is serialized.
struct RawType : TopicDataType {
  RawType() {
    setName(kType);
    m_typeSize = 1024;
    auto_fill_type_object(false);
    auto_fill_type_information(false);
  }
  bool serialize(void* data, rtps::SerializedPayload_t* payload) override {
    const Bytes& bytes = *static_cast<Bytes*>(data);
    std::memcpy(payload->data, bytes.data(), bytes.size());
    payload->length = static_cast<uint32_t>(bytes.size());
    return true;
  }
  bool deserialize(rtps::SerializedPayload_t* payload, void* data) override {
    static_cast<Bytes*>(data)->assign(payload->data, payload->data + payload->length);
    return true;
  }
  std::function<uint32_t()> getSerializedSizeProvider(void* data) override {
    return [data] { return static_cast<uint32_t>(static_cast<Bytes*>(data)->size()); };
  }
  void* createData() override { return new Bytes; }
  void deleteData(void* data) override { delete static_cast<Bytes*>(data); }
  bool getKey(void*, rtps::InstanceHandle_t*, bool) override { return false; }
};

template <class Entity>
Entity* check(Entity* entity, const char* what) {
  if (entity == nullptr) {
    std::fprintf(stderr, "could not create the %s\n", what);
    std::exit(1);
  }
  return entity;
}

DomainParticipantQos secured(const std::string& enclave, int lease) {
  DomainParticipantQos qos;
  auto& discovery = qos.wire_protocol().builtin.discovery_config;
  discovery.leaseDuration = {lease, 0};
  discovery.leaseDuration_announcementperiod = {0, 500'000'000};
  auto& properties = qos.properties().properties();
  properties.emplace_back("dds.sec.auth.plugin", "builtin.PKI-DH");
  properties.emplace_back("dds.sec.access.plugin", "builtin.Access-Permissions");
  properties.emplace_back("dds.sec.crypto.plugin", "builtin.AES-GCM-GMAC");
  const std::string identity = "dds.sec.auth.builtin.PKI-DH.";
  const std::string access = "dds.sec.access.builtin.Access-Permissions.";
  const std::string folder = "file://" + enclave + "/";
  properties.emplace_back(identity + "identity_ca", folder + "identity_ca.cert.pem");
  properties.emplace_back(identity + "identity_certificate", folder + "cert.pem");
  properties.emplace_back(identity + "private_key", folder + "key.pem");
  properties.emplace_back(access + "permissions_ca", folder + "permissions_ca.cert.pem");
  properties.emplace_back(access + "governance", folder + "governance.p7s");
  properties.emplace_back(access + "permissions", folder + "permissions.p7s");
  return qos;
}

template <class Qos>
Qos with_key_bits(const char* bits, Qos qos) {
  qos.properties().properties().emplace_back("dds.sec.crypto.keysize", bits);
  return qos;
}

template <class Qos>
Qos reliable(Qos qos) {
  qos.reliability().kind = RELIABLE_RELIABILITY_QOS;
  qos.history().kind = KEEP_ALL_HISTORY_QOS;
  qos.endpoint().history_memory_policy = rtps::DYNAMIC_RESERVE_MEMORY_MODE;
  qos.data_sharing().off();
  return qos;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: petrel_fastdds_peer ENCLAVE LEASE KEY_BITS\n", stderr);
    return 2;
  }
  auto* factory = DomainParticipantFactory::get_instance();
  const char* bits = argv[3];
  const auto qos = with_key_bits(bits, secured(argv[1], std::atoi(argv[2])));
  auto* participant = check(factory->create_participant(0, qos), "participant");
  TypeSupport(new RawType).register_type(participant);
  auto* ping = check(participant->create_topic("rt/ping", kType, TOPIC_QOS_DEFAULT), "topic");
  auto* pong = check(participant->create_topic("rt/pong", kType, TOPIC_QOS_DEFAULT), "topic");
  // Durable by default, so it need not wait for its reader. The default heartbeat takes 3 s.
  DataWriterQos offer = with_key_bits(bits, reliable(DATAWRITER_QOS_DEFAULT));
  offer.reliable_writer_qos().times.heartbeatPeriod = {0, 50'000'000};
  auto* publisher = participant->create_publisher(PUBLISHER_QOS_DEFAULT);
  auto* subscriber = participant->create_subscriber(SUBSCRIBER_QOS_DEFAULT);
  auto* writer = check(publisher->create_datawriter(pong, offer), "writer");
  const DataReaderQos request = with_key_bits(bits, reliable(DATAREADER_QOS_DEFAULT));
  auto* reader = check(subscriber->create_datareader(ping, request), "reader");
  for (Bytes bytes;;) {
    SampleInfo info;
    reader->wait_for_unread_message({1, 0});
    while (reader->take_next_sample(&bytes, &info) == ReturnCode_t::RETCODE_OK) {
      if (info.valid_data) {
        writer->write(&bytes);
      }
    }
  }
}
