// Durability through the C ABI, on the topic and type of the Cyclone peer.
//
//   keep     writes images of widths 1 to 3 with a depth of 2, deletes the writer, and stays
//   recall   prints the width and the timestamp of three images
//   persist  prints whether PERSISTENT is built in, and the results of asking for it

#include <petrel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// An image with empty strings and no data, as 32-bit words of little-endian CDR.
enum { WORDS = 11, WIDTH = 6 };

static void ok(petrel_result_t result) {
  if (result != PETREL_OK) {
    fprintf(stderr, "%s\n", petrel_last_error());
    exit(1);
  }
}

static void keep(petrel_writer_t* writer) {
  for (uint32_t width = 1; width <= 3; width++) {
    uint32_t image[WORDS] = {0x100, [3] = 1, [WIDTH] = width, [7] = 1};
    ok(petrel_writer_write_serialized(writer, (uint8_t*)image, sizeof image, width * 1000000000LL));
  }
  petrel_writer_delete(writer);
  puts("deleted");
  fflush(stdout);
  pause();
}

static void read_width(void* width, const uint8_t* data, size_t len) {
  if (len >= 4 * (WIDTH + 1)) {
    memcpy(width, data + 4 * WIDTH, 4);
  }
}

static void recall(const petrel_reader_t* reader) {
  for (int count = 0; count < 3; usleep(1000)) {
    uint32_t width = 0;
    petrel_sample_info_t info;
    if (petrel_reader_take_serialized(reader, read_width, &width, &info) == PETREL_OK) {
      printf("%u at %lld\n", width, (long long)info.source_timestamp);
      count++;
    }
  }
}

int main(int argc, char** argv) {
  const char* mode = argc == 2 ? argv[1] : "";
  petrel_participant_t* participant;
  petrel_publisher_t* publisher;
  petrel_subscriber_t* subscriber;
  petrel_topic_t* topic;
  petrel_writer_t* writer;
  petrel_reader_t* reader;
  ok(petrel_participant_new(&(petrel_participant_config_t){0}, &participant));
  ok(petrel_publisher_new(participant, NULL, &publisher));
  ok(petrel_subscriber_new(participant, NULL, &subscriber));
  petrel_topic_config_t names = {.name = "rt/kept", .type_name = "sensor_msgs::msg::dds_::Image_"};
  ok(petrel_topic_new(&names, &topic));
  petrel_qos_t qos = petrel_qos_default();
  qos.durability = PETREL_TRANSIENT;
  if (strcmp(mode, "keep") == 0) {
    qos.depth = 2;
    ok(petrel_writer_new(publisher, topic, &(petrel_writer_config_t){.qos = qos}, &writer));
    keep(writer);
  } else if (strcmp(mode, "recall") == 0) {
    qos.history = PETREL_KEEP_ALL;
    ok(petrel_reader_new(subscriber, topic, &(petrel_reader_config_t){.qos = qos}, &reader));
    recall(reader);
  } else if (strcmp(mode, "persist") == 0) {
    qos.durability = PETREL_PERSISTENT;
    int written =
        petrel_writer_new(publisher, topic, &(petrel_writer_config_t){.qos = qos}, &writer);
    int stored =
        petrel_participant_new(&(petrel_participant_config_t){.store = "a.db"}, &participant);
    printf("%d %d %d %s\n", petrel_has_persistence(), written, stored, petrel_last_error());
  } else {
    fputs("usage: durable keep | recall | persist\n", stderr);
    return 2;
  }
  return 0;
}
