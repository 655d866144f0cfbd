// A Fast DDS participant with a writer on "out" and a reader on "in", which does what each line of
// its input says and answers with a line. Its argument is the XCDR version: 1 or 2.
//
// Fast CDR 1 knows only XCDR1. So for XCDR2, this program adds and checks the header and the length
// of an appendable type. The members have the same bytes in both, and are left to Fast CDR.

#include <fastcdr/Cdr.h>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <fastrtps/utils/md5.h>
#include <unistd.h>

#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <iomanip>
#include <iostream>

using namespace eprosima::fastdds::dds;
using eprosima::fastcdr::Cdr;
using eprosima::fastcdr::FastBuffer;
using eprosima::fastrtps::rtps::SerializedPayload_t;

struct Shape {
  std::string color;
  int32_t x = 0, y = 2, size = 30;
};

class ShapeType : public TopicDataType {
 public:
  explicit ShapeType(bool is_xcdr2) : id_(is_xcdr2 ? 9 : 1), start_(is_xcdr2 ? 8 : 4) {
    setName("ShapeType");
    m_typeSize = kRoom;
    m_isGetKeyDefined = true;
  }

  bool serialize(void* data, SerializedPayload_t* payload) override {
    const Shape& shape = *static_cast<Shape*>(data);
    std::memset(payload->data, 0, kRoom);
    FastBuffer buffer(reinterpret_cast<char*>(payload->data) + start_, kRoom - start_);
    Cdr cdr(buffer, Cdr::LITTLE_ENDIANNESS);
    cdr << shape.color << shape.x << shape.y << shape.size;
    payload->length = start_ + cdr.getSerializedDataLength();
    payload->data[1] = id_;
    if (start_ == 8) {
      payload->data[4] = cdr.getSerializedDataLength();
    }
    return true;
  }

  bool deserialize(SerializedPayload_t* payload, void* data) override {
    Shape& shape = *static_cast<Shape*>(data);
    FastBuffer buffer(reinterpret_cast<char*>(payload->data) + start_, payload->length - start_);
    Cdr cdr(buffer, Cdr::LITTLE_ENDIANNESS);
    cdr >> shape.color >> shape.x >> shape.y >> shape.size;
    return payload->data[1] == id_ &&
           (start_ == 4 || payload->data[4] == cdr.getSerializedDataLength());
  }

  bool getKey(void* data, InstanceHandle_t* handle, bool) override {
    char key[kRoom] = {};
    FastBuffer buffer(key, kRoom);
    Cdr cdr(buffer, Cdr::BIG_ENDIANNESS);
    cdr << static_cast<Shape*>(data)->color;
    MD5 md5;
    md5.update(key, cdr.getSerializedDataLength());
    md5.finalize();
    for (int index = 0; index < 16; index++) {
      handle->value[index] = md5.digest[index];
    }
    return true;
  }

  std::function<uint32_t()> getSerializedSizeProvider(void*) override {
    return [] { return kRoom; };
  }
  void* createData() override { return new Shape; }
  void deleteData(void* data) override { delete static_cast<Shape*>(data); }

 private:
  static constexpr uint32_t kRoom = 160;
  const uint8_t id_, start_;
};

void print(const InstanceHandle_t& handle) {
  for (int index = 0; index < 16; index++) {
    std::cout << std::hex << std::setw(2) << std::setfill('0') << +handle.value[index] << std::dec;
  }
}

void take(DataReader& reader) {
  Shape shape;
  SampleInfo info;
  while (reader.take_next_sample(&shape, &info) != ReturnCode_t::RETCODE_OK) {
    usleep(2000);
  }
  print(info.instance_handle);
  if (info.valid_data) {
    std::cout << ' ' << shape.color << ' ' << shape.x << ' ' << shape.y << ' ' << shape.size;
  } else {
    const bool is_disposed = info.instance_state == NOT_ALIVE_DISPOSED_INSTANCE_STATE;
    std::cout << (is_disposed ? " disposed" : " no writers");
  }
}

int main(int, char** arguments) {
  alarm(60);
  const bool is_xcdr2 = arguments[1] == std::string("2");
  DomainParticipantFactory& factory = *DomainParticipantFactory::get_instance();
  // Shared memory would reach outside the test's network.
  DomainParticipantQos only_udp;
  only_udp.transport().use_builtin_transports = false;
  only_udp.transport().user_transports.push_back(
      std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>());
  DomainParticipant& participant = *factory.create_participant(0, only_udp);
  TypeSupport(new ShapeType(is_xcdr2)).register_type(&participant);
  const auto topic = [&](const char* name) {
    return participant.create_topic(name, "ShapeType", TOPIC_QOS_DEFAULT);
  };
  DataWriterQos offer;
  DataReaderQos request;
  offer.history().kind = request.history().kind = KEEP_ALL_HISTORY_QOS;
  offer.writer_data_lifecycle().autodispose_unregistered_instances = false;
  offer.representation().m_value = request.type_consistency().representation.m_value = {
      is_xcdr2 ? XCDR2_DATA_REPRESENTATION : XCDR_DATA_REPRESENTATION};
  offer.data_sharing().off();
  request.data_sharing().off();
  request.reliability().kind = RELIABLE_RELIABILITY_QOS;
  DataWriter& writer =
      *participant.create_publisher(PUBLISHER_QOS_DEFAULT)->create_datawriter(topic("out"), offer);
  DataReader& reader = *participant.create_subscriber(SUBSCRIBER_QOS_DEFAULT)
                            ->create_datareader(topic("in"), request);

  for (std::string command; std::cin >> command; std::cout << std::endl) {
    if (Shape shape; command == "await") {
      PublicationMatchedStatus readers;
      SubscriptionMatchedStatus writers;
      for (; readers.current_count == 0 || writers.current_count == 0; usleep(2000)) {
        writer.get_publication_matched_status(readers);
        reader.get_subscription_matched_status(writers);
      }
    } else if (command == "take") {
      take(reader);
    } else {
      std::cin >> shape.color >> shape.x;
      const InstanceHandle_t instance = writer.register_instance(&shape);
      command == "write"     ? writer.write(&shape, instance)
      : command == "dispose" ? writer.dispose(&shape, instance)
                             : writer.unregister_instance(&shape, instance);
      print(instance);
    }
  }
  participant.delete_contained_entities();
  factory.delete_participant(&participant);
}
