// The `ping` and `pong` roles on Petrel's C API: reliable 64-byte samples, wait and then take.
// Options and events are those of the C++ program.

#include <petrel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MILLISECOND = 1000000, MOST_TIMES = 1 << 22 };
static const uint64_t patience = 20000ull * MILLISECOND;

static petrel_writer_t* writer;
static petrel_reader_t* reader;
static petrel_wait_set_t* wait_set;
static uint64_t words[8], times[MOST_TIMES];
static petrel_sequence_t request = {words, sizeof words, 0}, reply;

static bool check(petrel_result_t result) {
  if (result >= PETREL_NULL_ARGUMENT) {
    fprintf(stderr, "%s\n", petrel_last_error());
    exit(1);
  }
  return result == PETREL_OK;
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000ull * MILLISECOND + time.tv_nsec;
}

static void join(const char* output, const char* input) {
  const petrel_member_t data = {
      .name = "data", .kind = PETREL_KIND_BYTE, .sequence = petrel_container()};
  const petrel_type_description_t bytes = {
      .name = "Bytes", .size = sizeof request, .members = &data, .member_count = 1};
  petrel_type_t* type;
  petrel_topic_t *out, *in;
  petrel_participant_t* participant;
  petrel_publisher_t* publisher;
  petrel_subscriber_t* subscriber;
  const petrel_qos_t qos = petrel_qos_default();
  check(petrel_type_new(&bytes, &type));
  check(petrel_topic_new(&(petrel_topic_config_t){output, "Bytes", type, {0}}, &out));
  check(petrel_topic_new(&(petrel_topic_config_t){input, "Bytes", type, {0}}, &in));
  check(petrel_participant_new(&(petrel_participant_config_t){0}, &participant));
  check(petrel_publisher_new(participant, NULL, &publisher));
  check(petrel_subscriber_new(participant, NULL, &subscriber));
  check(petrel_writer_new(publisher, out, &(petrel_writer_config_t){.qos = qos}, &writer));
  check(petrel_reader_new(subscriber, in, &(petrel_reader_config_t){.qos = qos}, &reader));
  check(petrel_wait_set_new(participant, &wait_set));
}

static bool receive(uint64_t timeout) {
  petrel_wait_entry_t entry = {petrel_endpoint_condition(petrel_reader_endpoint(reader)),
                               PETREL_DATA_AVAILABLE, 0};
  while (check(petrel_wait_set_wait(wait_set, &entry, 1, timeout))) {
    if (check(petrel_reader_take(reader, &reply, NULL))) {
      return true;
    }
  }
  return false;
}

static size_t run_for(uint64_t duration) {
  size_t count = 0;
  for (const uint64_t end = now() + duration; count < MOST_TIMES && now() < end; count++) {
    for (size_t index = 0; index < 8; index++) {
      words[index]++;
    }
    const uint64_t start = now();
    check(petrel_writer_write(writer, &request, PETREL_NOW));
    while (reply.len != sizeof words || memcmp(reply.data, words, sizeof words) != 0) {
      if (!receive(patience)) {
        exit(1);
      }
    }
    times[count] = now() - start;
  }
  return count;
}

int main(int count, char** arguments) {
  unsigned long long milliseconds = 0;
  for (int index = 1; index < count; index++) {
    sscanf(arguments[index], "milliseconds=%llu", &milliseconds);
  }
  setlinebuf(stdout);
  if (count < 2 || strcmp(arguments[1], "ping") != 0) {
    join("pong", "ping");
    puts("{\"event\":\"ready\"}");
    // The driver kills it; left alone, it ends when `patience` runs out.
    while (receive(patience)) {
      check(petrel_writer_write(writer, &reply, PETREL_NOW));
    }
    return 0;
  }
  join("ping", "pong");
  while (!receive(50 * MILLISECOND)) {
    check(petrel_writer_write(writer, &request, PETREL_NOW));
  }
  run_for(milliseconds * MILLISECOND / 5);
  puts("{\"event\":\"start\"}");
  const size_t measured = run_for(milliseconds * MILLISECOND);
  puts("{\"event\":\"end\"}");
  getchar();
  printf("{\"event\":\"result\",\"times\":[");
  for (size_t index = 0; index < measured; index++) {
    printf("%s%llu", index ? "," : "", (unsigned long long)times[index]);
  }
  puts("]}");
}
