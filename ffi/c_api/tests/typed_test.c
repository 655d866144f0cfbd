// Evolving types, instances, queries, the built-in topics and an event loop, as a C program uses
// them.
#include <poll.h>

#include "check.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MEMBER(type, member, of) .name = #member, .offset = offsetof(type, member), .kind = (of)

enum { IDLE = 0, BUSY = 4 };

typedef struct {
  int16_t which;
  union {
    double speed;
    uint8_t code;
  };
  petrel_string_t place;
} task_t;

typedef struct {
  uint16_t id;
  int32_t mode;
  bool has_charge;
  float charge;
  task_t task;
  petrel_sequence_t tags;
} robot_t;

static petrel_type_t* type;
static petrel_topic_t* topic;

static petrel_result_t describe(size_t place_offset, petrel_type_t** out) {
  const petrel_literal_t modes[] = {{"IDLE", IDLE}, {"BUSY", BUSY}};
  const petrel_enum_description_t mode = {.name = "Mode", .literals = modes, .literal_count = 2};
  const petrel_member_t cases[] = {
      {MEMBER(task_t, which, PETREL_KIND_INT16)},
      {MEMBER(task_t, speed, PETREL_KIND_DOUBLE), .labels = (int64_t[]){-1, 0}, .label_count = 2},
      {MEMBER(task_t, code, PETREL_KIND_BYTE), .is_default = true},
      {.name = "place",
       .offset = place_offset,
       .kind = PETREL_KIND_STRING,
       .string = petrel_container(),
       .labels = (int64_t[]){2},
       .label_count = 1}};
  const petrel_union_description_t task = {"Task", sizeof(task_t), cases, 4, PETREL_FINAL, true};
  const petrel_member_t members[] = {
      {MEMBER(robot_t, id, PETREL_KIND_UINT16), .is_key = true, .has_id = true, .id = 5},
      {MEMBER(robot_t, mode, PETREL_KIND_ENUM), .enumeration = &mode},
      {MEMBER(robot_t, charge, PETREL_KIND_FLOAT), .is_optional = true,
       .presence_offset = offsetof(robot_t, has_charge)},
      {MEMBER(robot_t, task, PETREL_KIND_UNION), .choice = &task},
      {MEMBER(robot_t, tags, PETREL_KIND_STRING), .string = petrel_container(),
       .sequence = petrel_container()}};
  const petrel_type_description_t robot = {"Robot",        sizeof(robot_t),     members,
                                           COUNT(members), PETREL_KEY_STANDARD, PETREL_MUTABLE,
                                           false};
  return petrel_type_new(&robot, out);
}

static petrel_string_t tags[] = {{"ab", 2, 0}, {"", 0, 0}};
static const robot_t example = {.id = 258,
                                .mode = BUSY,
                                .has_charge = true,
                                .charge = 2,
                                .task = {.which = 2, .place = {"x", 1, 0}},
                                .tags = {tags, 2, 0}};

// Big-endian XCDR2: the length, and then each member after its header.
static const char expected[] =
    "\x00\x0a\x00\x03\0\0\0\x45"
    "\x90\0\0\x05\x01\x02\0\0"
    "\x20\0\0\x06\0\0\0\x04"
    "\x20\0\0\x07\x40\0\0\0"
    "\x40\0\0\x08\0\0\0\x0a\0\x02\0\0\0\0\0\x02x\0\0\0"
    "\x50\0\0\x09\0\0\0\x11\0\0\0\x02\0\0\0\x03"
    "ab\0\0\0\0\0\x01\0\0\0";

typedef struct {
  petrel_participant_t* participant;
  petrel_writer_t* writer;
  petrel_reader_t* reader;
} member_t;

static member_t join(bool is_driven_externally, petrel_representations_t format) {
  member_t member;
  petrel_publisher_t* publisher;
  petrel_subscriber_t* subscriber;
  const petrel_participant_config_t config = {.is_driven_externally = is_driven_externally};
  petrel_reader_config_t reading = {.qos = petrel_qos_default()};
  reading.qos.depth = 5;
  petrel_writer_config_t writing = {.qos = reading.qos,
                                    .byte_order = PETREL_BIG_ENDIAN,
                                    .rpc = {"arm", {{7}}, {(const char*[]){"alias"}, 1}}};
  writing.qos.representations = format;
  OK(petrel_participant_new(&config, &member.participant));
  OK(petrel_publisher_new(member.participant, NULL, &publisher));
  OK(petrel_subscriber_new(member.participant, NULL, &subscriber));
  OK(petrel_writer_new(publisher, topic, &writing, &member.writer));
  OK(petrel_reader_new(subscriber, topic, &reading, &member.reader));
  petrel_publisher_delete(publisher);
  petrel_subscriber_delete(subscriber);
  return member;
}

static void leave(member_t member) {
  petrel_writer_delete(member.writer);
  petrel_reader_delete(member.reader);
  petrel_participant_delete(member.participant);
}

static void check_bytes(void* context, const uint8_t* data, size_t len) {
  (void)context;
  CHECK(len == sizeof expected && memcmp(data, expected, len) == 0);
}

static void test_values(petrel_representations_t format) {
  const member_t home = join(false, format);
  if (format != PETREL_XCDR1) {
    OK(petrel_writer_write(home.writer, &example, PETREL_NOW));
    OK(petrel_reader_take_serialized(home.reader, check_bytes, NULL, NULL));
  }
  robot_t got = {0}, other = {.id = 1, .task = {.which = -1, .speed = 1.5}, .tags = {tags, 1, 0}};
  OK(petrel_writer_write(home.writer, &example, PETREL_NOW));
  OK(petrel_reader_take(home.reader, &got, NULL));
  CHECK(got.id == 258 && got.mode == BUSY && got.has_charge && got.charge == 2);
  CHECK(got.task.which == 2 && strcmp(got.task.place.data, "x") == 0 && got.tags.len == 2);
  OK(petrel_writer_write(home.writer, &other, PETREL_NOW));
  OK(petrel_reader_take(home.reader, &got, NULL));
  CHECK(!got.has_charge && got.task.which == -1 && got.task.speed == 1.5 && got.tags.len == 1);
  CHECK(strcmp(((petrel_string_t*)got.tags.data)->data, "ab") == 0);
  OK(petrel_type_release(type, &got));
  CHECK(got.tags.data == NULL && got.task.place.data == NULL);
  other.mode = 1;
  FAILS(petrel_writer_write(home.writer, &other, PETREL_NOW), PETREL_INVALID_SAMPLE, "'mode'");
  leave(home);
}

static void test_instances_and_queries(void) {
  const member_t home = join(false, 0);
  petrel_instance_t instance;
  OK(petrel_topic_instance(topic, &example, &instance));
  CHECK(memcmp(instance.bytes, (uint8_t[16]){1, 2}, 16) == 0);
  petrel_query_t *busy, *ended;
  OK(petrel_query_new(
      home.reader,
      &(petrel_query_config_t){.states = PETREL_NOT_READ, .filter = {"mode = BUSY", {0}}}, &busy));
  OK(petrel_query_new(home.reader,
                      &(petrel_query_config_t){.states = PETREL_DISPOSED, .instance = &instance},
                      &ended));
  petrel_wait_set_t* wait_set;
  OK(petrel_wait_set_new(home.participant, &wait_set));
  petrel_wait_entry_t entry = {petrel_query_condition(busy), PETREL_DATA_AVAILABLE, 0};
  OK(petrel_writer_write(home.writer, &(robot_t){.id = 1}, PETREL_NOW));
  CHECK(petrel_wait_set_wait(wait_set, &entry, 1, 0) == PETREL_TIMEOUT);
  OK(petrel_writer_write(home.writer, &example, PETREL_NOW));
  OK(petrel_wait_set_wait(wait_set, &entry, 1, patience));

  robot_t got[2] = {0};
  void* const into[] = {&got[0], &got[1]};
  petrel_sample_info_t infos[2];
  size_t count;
  OK(petrel_reader_select(home.reader, busy, false, into, 2, infos, &count));
  CHECK(count == 1 && infos[0].states == (PETREL_NOT_READ | PETREL_NEW | PETREL_ALIVE));
  CHECK(petrel_reader_select(home.reader, ended, true, into, 2, infos, &count) == PETREL_NO_DATA);
  OK(petrel_writer_change(home.writer, &example, PETREL_DISPOSE, PETREL_NOW));
  OK(petrel_reader_select(home.reader, ended, true, into, 2, infos, &count));
  CHECK(count == 2 && infos[0].states == (PETREL_READ | PETREL_NOT_NEW | PETREL_DISPOSED));
  CHECK(infos[1].change == PETREL_DISPOSE && infos[1].has_key && got[1].id == 258);
  CHECK(got[1].mode == IDLE && memcmp(&infos[1].instance, &instance, sizeof instance) == 0);
  FAILS(petrel_writer_change(home.writer, &example, 4, PETREL_NOW), PETREL_INVALID_ARGUMENT,
        "not a valid change");

  // A sample with an unknown mode hides none behind it.
  uint8_t spoilt[sizeof expected];
  memcpy(spoilt, expected, sizeof expected);
  spoilt[23] = 1;
  OK(petrel_reader_take(home.reader, &got[0], NULL));
  OK(petrel_writer_write_serialized(home.writer, spoilt, sizeof spoilt, PETREL_NOW));
  OK(petrel_writer_write(home.writer, &example, PETREL_NOW));
  OK(petrel_reader_select(home.reader, NULL, false, into, 1, infos, &count));
  CHECK(count == 1 && got[0].mode == BUSY);
  OK(petrel_type_release(type, &got[0]));
  OK(petrel_type_release(type, &got[1]));
  petrel_wait_set_delete(wait_set);
  leave(home);
  petrel_query_delete(busy);
  petrel_query_delete(ended);
}

static void count_alive(void* count, const petrel_builtin_sample_t* sample) {
  *(int*)count += sample->is_alive ? 1 : -1;
  CHECK(strcmp(sample->name, *sample->type_name ? "robots" : "") == 0);
  if (*sample->rpc.service_instance_name) {
    CHECK(sample->rpc.related_entity.bytes[0] == 7 && sample->qos.representations == PETREL_XCDR2);
    CHECK(strcmp(sample->rpc.topic_aliases.items[0], "alias") == 0);
  }
}

static void note_peer(void* guid, const petrel_peer_t* peer) {
  CHECK(peer->vendor[1] == 0xe7 && peer->is_local && peer->has_liveliness);
  *(petrel_guid_t*)guid = peer->guid;
}

static void count_match(void* count, const petrel_guid_t* guid) { *(int*)count += guid != NULL; }

// The participant has no thread, so only this loop makes it find anything.
static void turn_until(member_t home, petrel_builtin_reader_t* reader, int* count, int wanted) {
  struct pollfd watched = {petrel_participant_descriptor(home.participant), POLLIN, 0};
  while (petrel_builtin_reader_visit(reader, true, count_alive, count), *count != wanted) {
    CHECK(poll(&watched, 1, 30000) == 1);
    OK(petrel_participant_turn(home.participant));
  }
}

static void test_builtin_topics_in_an_event_loop(void) {
  const member_t home = join(true, 0), away = join(false, 0);
  petrel_builtin_reader_t* readers[4];
  int counts[4] = {0}, matches = 0;
  for (petrel_builtin_topic_t which = 0; which < 4; which++) {
    OK(petrel_builtin_reader_new(home.participant, which, &readers[which]));
    turn_until(home, readers[which], &counts[which], which == PETREL_DCPS_TOPIC ? 1 : 2);
  }
  OK(petrel_endpoint_matches(petrel_reader_endpoint(home.reader), count_match, &matches));
  CHECK(matches == 2);
  petrel_guid_t peer = {0};
  OK(petrel_participant_peers(home.participant, note_peer, &peer));
  OK(petrel_participant_ignore(home.participant, peer));
  OK(petrel_participant_ignore_topic(home.participant, "other"));
  for (petrel_builtin_topic_t which = 0; which < 4; which++) {
    turn_until(home, readers[which], &counts[which], 1);
    petrel_builtin_reader_delete(readers[which]);
  }
  leave(home);
  leave(away);
}

int main(void) {
  require_isolation();
  FAILS(describe(offsetof(task_t, speed), &type), PETREL_INVALID_ARGUMENT, "overlaps");
  OK(describe(offsetof(task_t, place), &type));
  OK(petrel_topic_new(&(petrel_topic_config_t){"robots", "Robot", type, {0}}, &topic));
  test_values(0);
  test_values(PETREL_XCDR1);
  test_instances_and_queries();
  test_builtin_topics_in_an_event_loop();
  petrel_topic_delete(topic);
  petrel_type_delete(type);
}
