// Uses the C ABI as a C program does, mistakes included.
#include <stdatomic.h>
#include <sys/wait.h>

#include "check.h"

typedef struct {
  double value;
  uint32_t id;
} reading_t;

// A participant, and what its callbacks have seen.
typedef struct {
  petrel_participant_t* participant;
  petrel_publisher_t* publisher;
  petrel_subscriber_t* subscriber;
  atomic_int participants, writers, flushes;
} member_t;

static petrel_bytes_t bytes(const char* text) {
  return (petrel_bytes_t){(const uint8_t*)text, strlen(text)};
}

static bool equals(petrel_bytes_t data, const char* text) {
  return data.len == strlen(text) && memcmp(data.data, text, data.len) == 0;
}

static void on_discovery(void* context, const petrel_discovery_event_t* events, size_t count) {
  member_t* member = context;
  for (const petrel_discovery_event_t* event = events; event != events + count; ++event) {
    CHECK(event->vendor[0] == 0x01 && event->vendor[1] == 0xe7);
    if (event->kind == PETREL_PARTICIPANT_FOUND) {
      CHECK(equals(event->qos.user_data, "enclave=/;"));
      member->participants = 1;
    } else if (event->kind == PETREL_PARTICIPANT_LOST) {
      member->participants = 0;
    } else if (event->kind == PETREL_WRITER_FOUND && strcmp(event->topic, "announced") == 0) {
      CHECK(strcmp(event->type_name, "Reading") == 0 && event->qos.deadline == 123456789012);
      CHECK(equals(event->qos.user_data, "hash=1;"));
      member->writers = 1;
    } else if (event->kind == PETREL_WRITER_LOST) {
      member->writers = 0;
    }
  }
}

static void on_flush(void* context) { ++((member_t*)context)->flushes; }

static void join(member_t* member) {
  petrel_participant_config_t config = {.domain = 3,
                                        .user_data = bytes("enclave=/;"),
                                        .on_discovery = on_discovery,
                                        .on_flush = on_flush,
                                        .context = member};
  OK(petrel_participant_new(&config, &member->participant));
  OK(petrel_publisher_new(member->participant, NULL, &member->publisher));
  OK(petrel_subscriber_new(member->participant, NULL, &member->subscriber));
}

static void leave(member_t* member) {
  petrel_participant_delete(member->participant);
  petrel_publisher_delete(member->publisher);
  petrel_subscriber_delete(member->subscriber);
}

static petrel_topic_t* new_topic(const char* name) {
  const petrel_member_t members[] = {
      {.name = "value", .offset = offsetof(reading_t, value), .kind = PETREL_KIND_DOUBLE},
      {.name = "id", .offset = offsetof(reading_t, id), .kind = PETREL_KIND_UINT32}};
  petrel_type_description_t description = {
      .name = "Reading", .size = sizeof(reading_t), .members = members, .member_count = 2};
  petrel_type_t* type;
  OK(petrel_type_new(&description, &type));
  petrel_topic_config_t config = {.name = name, .type_name = "Reading", .native_type = type};
  petrel_topic_t* topic;
  OK(petrel_topic_new(&config, &topic));
  petrel_type_delete(type);
  return topic;
}

static petrel_qos_t keep_ten(void) {
  petrel_qos_t qos = petrel_qos_default();
  qos.depth = 10;
  return qos;
}

static void await(const member_t* member, const petrel_endpoint_t* endpoint, uint32_t status) {
  petrel_wait_set_t* wait_set;
  OK(petrel_wait_set_new(member->participant, &wait_set));
  petrel_wait_entry_t entry = {petrel_endpoint_condition(endpoint), status, 0};
  OK(petrel_wait_set_wait(wait_set, &entry, 1, patience));
  CHECK(entry.ready == status);
  petrel_wait_set_delete(wait_set);
}

static reading_t take(const member_t* member, const petrel_reader_t* reader,
                      petrel_sample_info_t* info) {
  reading_t reading = {0};
  petrel_result_t result;
  do {
    await(member, petrel_reader_endpoint(reader), PETREL_DATA_AVAILABLE);
  } while ((result = petrel_reader_take(reader, &reading, info)) == PETREL_NO_DATA);
  OK(result);
  return reading;
}

static member_t near, far;
// Near's writer, matched with far's reader.
static petrel_writer_t* writer;
static petrel_reader_t* reader;

static void test_bad_participants(void) {
  petrel_participant_t* participant = NULL;
  petrel_participant_config_t config = {0};
  FAILS(petrel_participant_new(NULL, &participant), PETREL_NULL_ARGUMENT, "config is null");
  FAILS(petrel_participant_new(&config, NULL), PETREL_NULL_ARGUMENT, "out is null");
  setenv("PETREL_SHARED_MEMORY", "maybe", 1);
  FAILS(petrel_participant_new(&config, &participant), PETREL_INVALID_SETTING, "SHARED_MEMORY");
  unsetenv("PETREL_SHARED_MEMORY");
  setenv("PETREL_INTERFACES", "lo, eth0/24", 1);
  FAILS(petrel_participant_new(&config, &participant), PETREL_INVALID_SETTING,
        "PETREL_INTERFACES holds \"eth0/24\"");
  unsetenv("PETREL_INTERFACES");
  config.domain = 999;
  FAILS(petrel_participant_new(&config, &participant), PETREL_INVALID_ARGUMENT, "999");
  config.range = 7;
  FAILS(petrel_participant_new(&config, &participant), PETREL_INVALID_ARGUMENT, "discovery range");
  CHECK(participant == NULL);
  petrel_participant_delete(NULL);
  CHECK(petrel_endpoint_condition(petrel_reader_endpoint(petrel_client_reader(NULL))) == NULL);
}

static void count_locator(void* context, const petrel_locator_t* locator) {
  *(int*)context += strcmp(locator->address, "127.0.0.1") == 0 && locator->port > 7400 + 3 * 250;
}

static void test_discovery(void) {
  EVENTUALLY(near.participants == 1 && far.participants == 1);
  petrel_topic_t* topic = new_topic("announced");
  petrel_writer_config_t config = {.qos = keep_ten()};
  config.qos.deadline = 123456789012;
  config.qos.user_data = bytes("hash=1;");
  petrel_writer_t* announced;
  OK(petrel_writer_new(near.publisher, topic, &config, &announced));
  petrel_topic_delete(topic);
  petrel_qos_t actual;
  OK(petrel_endpoint_qos(petrel_writer_endpoint(announced), &actual));
  CHECK(actual.depth == 10 && equals(actual.user_data, "hash=1;"));
  EVENTUALLY(far.writers == 1);
  petrel_writer_delete(announced);
  EVENTUALLY(far.writers == 0);

  int flushes = near.flushes, locators = 0;
  OK(petrel_participant_request_flush(near.participant));
  EVENTUALLY(near.flushes > flushes);
  OK(petrel_participant_locators(near.participant, count_locator, &locators));
  CHECK(locators == 1);
}

static void test_matching(void) {
  petrel_topic_t* topic = new_topic("readings");
  CHECK(petrel_topic_can_loan(topic));
  petrel_writer_config_t config = {.qos = keep_ten()};
  config.qos.depth = 0;
  FAILS(petrel_writer_new(near.publisher, topic, &config, &writer), PETREL_INCONSISTENT_QOS,
        "depth is 0");
  config.qos.durability = 9;
  FAILS(petrel_writer_new(near.publisher, topic, &config, &writer), PETREL_INVALID_ARGUMENT,
        "9 is not a valid durability");
  config.qos = keep_ten();
  OK(petrel_writer_new(near.publisher, topic, &config, &writer));
  OK(petrel_reader_new(far.subscriber, topic, &(petrel_reader_config_t){.qos = keep_ten()},
                       &reader));
  petrel_topic_delete(topic);

  const petrel_endpoint_t* endpoint = petrel_writer_endpoint(writer);
  await(&near, endpoint, PETREL_MATCHED);
  petrel_counts_t counts;
  petrel_guid_t guid;
  size_t matched;
  OK(petrel_endpoint_take_status(endpoint, PETREL_MATCHED, &counts));
  OK(petrel_endpoint_guid(petrel_reader_endpoint(reader), &guid));
  CHECK(counts.current_change == 1 && memcmp(&counts.last_peer, &guid, sizeof guid) == 0);
  OK(petrel_endpoint_matched_count(endpoint, &matched));
  CHECK(matched == 1);
  FAILS(petrel_endpoint_take_status(endpoint, 3, &counts), PETREL_INVALID_ARGUMENT, "one status");
}

static void on_log(void* context, petrel_log_level_t level, const char* message) {
  *(atomic_int*)context += level == PETREL_LOG_WARN && strstr(message, "ends too early");
}

static void copy_sample(void* context, const uint8_t* data, size_t len) {
  CHECK(len == 16);
  memcpy(context, data, len);
}

static void test_samples(void) {
  atomic_int warnings = 0;
  petrel_set_log_callback(on_log, &warnings);
  petrel_sample_info_t info;
  reading_t reading = {1.5, 7};
  uint8_t serialized[16] = {0, 1, 0, 0, [12] = 8}, copy[16];
  CHECK(petrel_reader_take(reader, &reading, NULL) == PETREL_NO_DATA);
  FAILS(petrel_reader_take(reader, NULL, NULL), PETREL_NULL_ARGUMENT, "message");
  FAILS(petrel_writer_write_serialized(writer, serialized, 2, PETREL_NOW), PETREL_INVALID_SAMPLE,
        "header");

  OK(petrel_writer_write_serialized(writer, serialized, 8, PETREL_NOW));
  OK(petrel_writer_write_serialized(writer, serialized, 8, PETREL_NOW));
  OK(petrel_writer_write(writer, &reading, 42));
  reading = take(&far, reader, &info);
  CHECK(reading.value == 1.5 && reading.id == 7);
  CHECK(info.sequence == 3 && info.source_timestamp == 42 && info.reception_timestamp > 42);
  CHECK(warnings == 1);
  petrel_set_log_callback(NULL, NULL);
  FAILS(petrel_set_log_level(9), PETREL_INVALID_ARGUMENT, "log level");

  OK(petrel_writer_write_serialized(writer, serialized, 16, PETREL_NOW));
  OK(petrel_writer_wait_for_acknowledgments(writer, patience));
  await(&far, petrel_reader_endpoint(reader), PETREL_DATA_AVAILABLE);
  OK(petrel_reader_take_serialized(reader, copy_sample, copy, NULL));
  CHECK(memcmp(copy, serialized, 16) == 0);
}

static void test_take_many(void) {
  const uint8_t truncated[8] = {0, 1, 0, 0};
  OK(petrel_writer_write_serialized(writer, truncated, 8, PETREL_NOW));
  OK(petrel_writer_write_serialized(writer, truncated, 8, PETREL_NOW));
  for (uint32_t id = 1; id <= 3; ++id) {
    OK(petrel_writer_write(writer, &(reading_t){0, id}, PETREL_NOW));
  }
  OK(petrel_writer_wait_for_acknowledgments(writer, patience));
  reading_t first, second;
  void* messages[] = {&first, &second, NULL};
  petrel_sample_info_t infos[2];
  size_t taken;
  FAILS(petrel_reader_take_many(reader, messages, 3, NULL, &taken), PETREL_NULL_ARGUMENT,
        "message");
  CHECK(petrel_reader_take_many(reader, NULL, 0, NULL, &taken) == PETREL_NO_DATA);
  OK(petrel_reader_take_many(reader, messages, 2, infos, &taken));
  CHECK(taken == 2 && first.id == 1 && second.id == 2 &&
        infos[1].sequence == infos[0].sequence + 1);
  OK(petrel_reader_take_many(reader, messages, 2, NULL, &taken));
  CHECK(taken == 1 && first.id == 3);
  CHECK(petrel_reader_take_many(reader, messages, 2, infos, &taken) == PETREL_NO_DATA);
}

static void test_loans(void) {
  void* message;
  bool is_fresh;
  OK(petrel_writer_loan(writer, &message, &is_fresh));
  CHECK(is_fresh);
  *(reading_t*)message = (reading_t){2.5, 9};
  OK(petrel_writer_write_loan(writer, message, PETREL_NOW));
  FAILS(petrel_writer_return_loan(writer, message), PETREL_INVALID_ARGUMENT, "not on loan");
  await(&far, petrel_reader_endpoint(reader), PETREL_DATA_AVAILABLE);
  OK(petrel_reader_take_loan(reader, &message, NULL));
  CHECK(((reading_t*)message)->id++ == 9);
  OK(petrel_reader_return_loan(reader, message));
}

static void check_filter(void* context, const petrel_filter_t* filter) {
  *(bool*)context = strcmp(filter->expression, "id = %0") == 0 && filter->parameters.len == 1 &&
                    strcmp(filter->parameters.items[0], "2") == 0;
}

static void add(void* context, size_t count) { *(atomic_size_t*)context += count; }

static void test_filter_and_listener(void) {
  bool is_same = false;
  const char* two = "2";
  CHECK(petrel_reader_filter(reader, check_filter, &is_same) == PETREL_NO_DATA);
  OK(petrel_reader_set_filter(reader, &(petrel_filter_t){"id = %0", {&two, 1}}));
  FAILS(petrel_reader_set_filter(reader, &(petrel_filter_t){.expression = "id = = 1"}),
        PETREL_INVALID_FILTER, "position 6");
  OK(petrel_reader_filter(reader, check_filter, &is_same));
  CHECK(is_same);

  atomic_size_t told = 0;
  const petrel_endpoint_t* endpoint = petrel_reader_endpoint(reader);
  OK(petrel_endpoint_set_listener(endpoint, PETREL_DATA_AVAILABLE, add, &told));
  OK(petrel_writer_write(writer, &(reading_t){0, 1}, PETREL_NOW));
  OK(petrel_writer_write(writer, &(reading_t){0, 2}, PETREL_NOW));
  EVENTUALLY(told >= 1);
  OK(petrel_endpoint_set_listener(endpoint, PETREL_DATA_AVAILABLE, NULL, NULL));
  CHECK(take(&far, reader, NULL).id == 2);
}

static void test_service(void) {
  petrel_topic_t *requests = new_topic("requests"), *replies = new_topic("replies");
  petrel_service_config_t config = {near.publisher, near.subscriber,     requests,
                                    replies,        {.qos = keep_ten()}, {.qos = keep_ten()}};
  petrel_client_t* client;
  petrel_server_t* server;
  OK(petrel_client_new(&config, &client));
  config.publisher = far.publisher;
  FAILS(petrel_server_new(&config, &server), PETREL_INVALID_ARGUMENT, "different participants");
  config.subscriber = far.subscriber;
  OK(petrel_server_new(&config, &server));
  petrel_topic_delete(requests);
  petrel_topic_delete(replies);

  bool is_available = false;
  while (!is_available) {
    await(&near, petrel_client_writer_endpoint(client), PETREL_AVAILABILITY);
    OK(petrel_client_is_available(client, &is_available));
  }
  int64_t sequence;
  petrel_sample_info_t info;
  OK(petrel_client_send(client, &(reading_t){0, 20}, &sequence));
  CHECK(take(&far, petrel_server_reader(server), &info).id == 20);
  OK(petrel_server_reply(server, &info.request, &(reading_t){0, 21}));
  CHECK(take(&near, petrel_client_reader(client), &info).id == 21);
  CHECK(info.request.sequence == sequence);
  petrel_server_delete(server);
  petrel_client_delete(client);
}

static void test_fork(void) {
  pid_t child = fork();
  if (child == 0) {
    CHECK(petrel_participant_is_forked(near.participant));
    FAILS(petrel_writer_write(writer, &(reading_t){0, 2}, PETREL_NOW), PETREL_FORKED, "forked");
    FAILS(petrel_reader_take(reader, &(reading_t){0, 0}, NULL), PETREL_FORKED, "forked");
    petrel_writer_delete(writer);
    petrel_reader_delete(reader);
    leave(&near);
    leave(&far);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  OK(petrel_writer_write(writer, &(reading_t){4.5, 2}, PETREL_NOW));
  CHECK(take(&far, reader, NULL).value == 4.5);
}

static void test_handles_outlive_their_participant(void) {
  petrel_guard_t* guard;
  petrel_wait_set_t* wait_set;
  OK(petrel_guard_new(&guard));
  OK(petrel_wait_set_new(near.participant, &wait_set));
  leave(&near);
  EVENTUALLY(far.participants == 0);
  FAILS(petrel_writer_write(writer, &(reading_t){0, 0}, PETREL_NOW), PETREL_CLOSED, "shut down");

  petrel_wait_entry_t entries[] = {{NULL, PETREL_TRIGGERED, 1},
                                   {petrel_guard_condition(guard), PETREL_TRIGGERED, 0}};
  OK(petrel_guard_trigger(guard));
  OK(petrel_wait_set_wait(wait_set, entries, 2, PETREL_INFINITE));
  CHECK(entries[0].ready == 0 && entries[1].ready == PETREL_TRIGGERED);
  CHECK(petrel_wait_set_wait(wait_set, entries, 2, 1000000) == PETREL_TIMEOUT);
  CHECK(entries[1].ready == 0);
  FAILS(petrel_wait_set_wait(wait_set, NULL, 2, 0), PETREL_NULL_ARGUMENT, "entries");
  petrel_wait_set_delete(wait_set);
  OK(petrel_guard_trigger(guard));
  petrel_guard_delete(guard);
  petrel_writer_delete(writer);
  petrel_reader_delete(reader);
  leave(&far);
}

int main(void) {
  require_isolation();
  test_bad_participants();
  join(&near);
  join(&far);
  test_discovery();
  test_matching();
  test_samples();
  test_take_many();
  test_loans();
  test_filter_and_listener();
  test_service();
  test_fork();
  test_handles_outlive_their_participant();
  return 0;
}
