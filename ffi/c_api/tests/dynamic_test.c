// A C program decodes a type that only another participant knows.
#include <stdatomic.h>

#include "check.h"

typedef struct {
  double value;
  int16_t axes[2];
} reading_t;

// The writers that have been found: one with type information, and one without.
static petrel_guid_t writers[2];
static atomic_bool is_found[2];
static int decoded;

static void on_discovery(void* context, const petrel_discovery_event_t* events, size_t count) {
  (void)context;
  for (const petrel_discovery_event_t* event = events; event != events + count; ++event) {
    const int index = strcmp(event->topic, "plain") == 0;
    if (event->kind == PETREL_WRITER_FOUND && !is_found[index]) {
      writers[index] = event->guid;
      is_found[index] = true;
    }
  }
}

static petrel_qos_t latched(void) {
  petrel_qos_t qos = petrel_qos_default();
  qos.durability = PETREL_TRANSIENT_LOCAL;
  return qos;
}

// Its handles last until the process ends.
static void publish(const char* name, bool type_lookup) {
  const petrel_member_t members[] = {
      {.name = "value", .offset = offsetof(reading_t, value), .kind = PETREL_KIND_DOUBLE},
      {.name = "axes",
       .offset = offsetof(reading_t, axes),
       .kind = PETREL_KIND_INT16,
       .array_length = 2}};
  const petrel_type_description_t description = {
      .name = "Reading", .size = sizeof(reading_t), .members = members, .member_count = 2};
  petrel_type_t* type;
  petrel_topic_t* topic;
  petrel_participant_t* participant;
  petrel_publisher_t* publisher;
  petrel_writer_t* writer;
  OK(petrel_type_new(&description, &type));
  const petrel_topic_config_t names = {.name = name, .type_name = "Reading", .native_type = type};
  OK(petrel_topic_new(&names, &topic));
  const petrel_participant_config_t config = {.type_lookup = type_lookup};
  OK(petrel_participant_new(&config, &participant));
  OK(petrel_publisher_new(participant, NULL, &publisher));
  OK(petrel_writer_new(publisher, topic, &(petrel_writer_config_t){.qos = latched()}, &writer));
  OK(petrel_writer_write(writer, &(reading_t){21.5, {3, -4}}, 0));
}

static void on_value(void* context, const petrel_value_t* root) {
  (void)context;
  CHECK(root->kind == PETREL_VALUE_STRUCT && root->len == 2 && root->name == NULL);
  const petrel_value_t* value = &root->items[0];
  CHECK(strcmp(value->name, "value") == 0);
  CHECK(value->kind == PETREL_VALUE_FLOAT && value->real == 21.5);
  const petrel_value_t* axes = &root->items[1];
  CHECK(strcmp(axes->name, "axes") == 0 && axes->kind == PETREL_VALUE_LIST && axes->len == 2);
  CHECK(axes->items[1].kind == PETREL_VALUE_INT && axes->items[1].integer == -4);
  ++decoded;
}

static void on_sample(void* type, const uint8_t* data, size_t len) {
  OK(petrel_dynamic_decode(type, data, len, on_value, NULL));
  CHECK(petrel_dynamic_decode(type, data, 13, on_value, NULL) == PETREL_INVALID_SAMPLE);
  CHECK(strstr(petrel_last_error(), "axes[0]"));
  CHECK(petrel_dynamic_decode(type, data, len, NULL, NULL) == PETREL_NULL_ARGUMENT);
}

int main(void) {
  require_isolation();
  const petrel_participant_config_t config = {.type_lookup = true, .on_discovery = on_discovery};
  petrel_participant_t* participant;
  OK(petrel_participant_new(&config, &participant));
  publish("described", true);
  publish("plain", false);
  EVENTUALLY(is_found[0] && is_found[1]);

  petrel_dynamic_type_t* type;
  const petrel_guid_t nobody = {{0}};
  CHECK(petrel_dynamic_type_new(participant, &nobody, 0, &type) == PETREL_INVALID_ARGUMENT);
  CHECK(petrel_dynamic_type_new(participant, &writers[1], patience, &type) == PETREL_UNSUPPORTED);
  OK(petrel_dynamic_type_new(participant, &writers[0], patience, &type));
  const char* idl = "@final\nstruct Reading {\n  double value;\n  int16 axes[2];\n};\n";
  CHECK(strcmp(petrel_dynamic_type_idl(type), idl) == 0);

  petrel_topic_t* topic;
  petrel_subscriber_t* subscriber;
  petrel_reader_t* reader;
  OK(petrel_dynamic_topic_new(type, &topic));
  OK(petrel_subscriber_new(participant, NULL, &subscriber));
  OK(petrel_reader_new(subscriber, topic, &(petrel_reader_config_t){.qos = latched()}, &reader));
  EVENTUALLY(petrel_reader_take_serialized(reader, on_sample, type, NULL) == PETREL_OK);
  CHECK(decoded == 1);

  petrel_reader_delete(reader);
  petrel_subscriber_delete(subscriber);
  petrel_topic_delete(topic);
  petrel_dynamic_type_delete(type);
  petrel_participant_delete(participant);
  return 0;
}
