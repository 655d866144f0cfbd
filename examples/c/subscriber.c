// Prints squares until one has gone.
//
//   cc subscriber.c $(pkg-config --cflags --libs petrel) -o subscriber

#include <ctype.h>

#include "shape.h"

// Text from the network must not steer the terminal.
static void print_text(petrel_string_t text) {
  for (size_t index = 0; index < text.len; index++) {
    putchar(isprint((unsigned char)text.data[index]) ? text.data[index] : '?');
  }
}

int main(void) {
  petrel_participant_t* participant = join_domain();
  petrel_type_t* type = shape_type();
  petrel_topic_t* topic = square_topic(type);
  petrel_subscriber_t* subscriber;
  petrel_reader_t* reader;
  petrel_reader_config_t config = {.qos = petrel_qos_default()};
  config.qos.history = PETREL_KEEP_ALL;
  check(petrel_subscriber_new(participant, NULL, &subscriber));
  check(petrel_reader_new(subscriber, topic, &config, &reader));

  shape_t shape = {0};
  petrel_sample_info_t info = {0};
  while (info.change == PETREL_WRITE) {
    size_t taken = 0;
    await_status(participant, petrel_reader_endpoint(reader), PETREL_DATA_AVAILABLE);
    check(petrel_reader_select(reader, NULL, true, &(void*){&shape}, 1, &info, &taken));
    if (taken == 1 && info.has_key) {
      print_text(shape.color);
      if (info.change == PETREL_WRITE) {
        printf(" at %d, %d, size %d\n", shape.x, shape.y, shape.shapesize);
      } else {
        printf(" has gone\n");
      }
    }
  }

  check(petrel_type_release(type, &shape));
  petrel_reader_delete(reader);
  petrel_subscriber_delete(subscriber);
  petrel_topic_delete(topic);
  petrel_type_delete(type);
  petrel_participant_delete(participant);
}
