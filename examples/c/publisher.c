// Waits for a subscriber, moves a square of the color given ten steps, and disposes it.
//
//   cc publisher.c $(pkg-config --cflags --libs petrel) -o publisher

#include <string.h>

#include "shape.h"

int main(int count, char** arguments) {
  petrel_participant_t* participant = join_domain();
  petrel_type_t* type = shape_type();
  petrel_topic_t* topic = square_topic(type);
  petrel_publisher_t* publisher;
  petrel_writer_t* writer;
  petrel_writer_config_t config = {.qos = petrel_qos_default()};
  config.qos.history = PETREL_KEEP_ALL;
  check(petrel_publisher_new(participant, NULL, &publisher));
  check(petrel_writer_new(publisher, topic, &config, &writer));
  await_status(participant, petrel_writer_endpoint(writer), PETREL_MATCHED);

  const char* color = count > 1 ? arguments[1] : "BLUE";
  shape_t shape = {.color = {.data = color, .len = strlen(color)}, .shapesize = 30};
  for (; shape.x < 100; shape.x += 10, shape.y += 5) {
    check(petrel_writer_write(writer, &shape, PETREL_NOW));
  }
  check(petrel_writer_change(writer, &shape, PETREL_DISPOSE, PETREL_NOW));
  check(petrel_writer_wait_for_acknowledgments(writer, PETREL_INFINITE));

  petrel_writer_delete(writer);
  petrel_publisher_delete(publisher);
  petrel_topic_delete(topic);
  petrel_type_delete(type);
  petrel_participant_delete(participant);
}
