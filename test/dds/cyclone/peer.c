// A Cyclone DDS participant that does what each line of its input says, and answers with a line.
// Endpoints are numbered in the order in which they are opened.

#include <dds/dds.h>
#include <dds/ddsi/ddsi_serdata.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "types.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SEQUENCE(array) {COUNT(array), COUNT(array), array, false}

static dds_entity_t participant, endpoints[16];
static const dds_topic_descriptor_t* types[16];
static size_t opened;

static int32_t check(int32_t result) {
  if (result < 0) {
    fprintf(stderr, "cyclone: %s\n", dds_strretcode(result));
    exit(1);
  }
  return result;
}

static char* word(void) { return strtok(NULL, " \n"); }
static int number(void) { return atoi(word()); }

static dds_return_t change(const char* how, dds_entity_t writer, const void* sample,
                           dds_time_t time) {
  return !strcmp(how, "write")     ? dds_write_ts(writer, sample, time)
         : !strcmp(how, "dispose") ? dds_dispose_ts(writer, sample, time)
                                   : dds_unregister_instance_ts(writer, sample, time);
}

// The examples of ../types.rs.
static void change_example(const char* how, int index, int key, int value, dds_time_t time) {
  uint8_t bytes[] = {1, 2, 3};
  int16_t shorts[] = {-4, 5, 6};
  float floats[] = {0.5f};
  double doubles[] = {1.25, value}, present = 2.5;
  char* words[] = {"one", ""};
  test_Color colors[] = {test_BLUE, test_RED};
  test_Choice choices[] = {
      {._d = 3, ._u.number = 3.5}, {._d = 2, ._u.text = "two"}, {._d = 0, ._u.spot = {7, 8}}};
  test_Note notes[] = {{"a"}, {"bcdef"}};
#define COMMON                                                                                 \
  true, key, 'q', test_GREEN, "näme", -2, SEQUENCE(bytes), SEQUENCE(shorts), SEQUENCE(floats), \
      SEQUENCE(doubles), SEQUENCE(words), SEQUENCE(colors), {{1, 2, 3}, {4, 5, 6}},            \
      {{1, 1.5}, {2, -2.5}}, SEQUENCE(choices)
#define EVOLVING \
  &present, NULL, {._d = test_BLUE, ._u.stripes = SEQUENCE(shorts)}, SEQUENCE(notes), {3, "why"}
  const test_Classic classic = {COMMON};
  const test_Rigid rigid = {COMMON, EVOLVING};
  const test_Growing growing = {COMMON, EVOLVING};
  const test_Loose loose = {COMMON, EVOLVING};
  const test_Tenant tenant = {"a rather long name", value, {(uint8_t)key, 4, 0.5}};
  ShapeType shape = {"", value, 2, 30};
  snprintf(shape.color, sizeof shape.color, "COLOR%d", key);
  const dds_topic_descriptor_t* type = types[index];
  const void* sample = type == &test_Classic_desc   ? (const void*)&classic
                       : type == &test_Rigid_desc   ? (const void*)&rigid
                       : type == &test_Growing_desc ? (const void*)&growing
                       : type == &test_Loose_desc   ? (const void*)&loose
                       : type == &test_Tenant_desc  ? (const void*)&tenant
                                                    : (const void*)&shape;
  check(change(how, endpoints[index], sample, time));
}

static void set_policy(dds_qos_t* qos, const char* name, const char* value) {
  if (!strcmp(name, "xcdr")) {
    const dds_data_representation_id_t id =
        atoi(value) == 1 ? DDS_DATA_REPRESENTATION_XCDR1 : DDS_DATA_REPRESENTATION_XCDR2;
    dds_qset_data_representation(qos, 1, &id);
  } else if (!strcmp(name, "partition")) {
    dds_qset_partition1(qos, value);
  } else if (!strcmp(name, "strength")) {
    dds_qset_ownership(qos, DDS_OWNERSHIP_EXCLUSIVE);
    dds_qset_ownership_strength(qos, atoi(value));
  } else if (!strcmp(name, "order")) {
    dds_qset_destination_order(qos, DDS_DESTINATIONORDER_BY_SOURCE_TIMESTAMP);
  } else if (!strcmp(name, "lease")) {
    dds_qset_liveliness(qos, DDS_LIVELINESS_MANUAL_BY_PARTICIPANT, DDS_MSECS(atoi(value)));
  } else if (!strcmp(name, "separation")) {
    dds_qset_time_based_filter(qos, DDS_MSECS(atoi(value)));
  } else if (!strcmp(name, "instances")) {
    dds_qset_resource_limits(qos, DDS_LENGTH_UNLIMITED, atoi(value), DDS_LENGTH_UNLIMITED);
  } else if (!strcmp(name, "data")) {
    dds_qset_userdata(qos, "user", 4);
    dds_qset_topicdata(qos, "topic", 5);
    dds_qset_groupdata(qos, "group", 5);
  } else {
    check(DDS_RETCODE_BAD_PARAMETER);
  }
}

// writer|reader TYPE TOPIC [POLICY VALUE]...
static void open_endpoint(bool is_writer) {
  const dds_topic_descriptor_t* all[] = {&test_Classic_desc, &test_Rigid_desc,  &test_Growing_desc,
                                         &test_Loose_desc,   &test_Tenant_desc, &ShapeType_desc};
  const char *type = word(), *name = word();
  for (size_t each = 0; each < COUNT(all); each++) {
    types[opened] = strcmp(all[each]->m_typename, type) ? types[opened] : all[each];
  }
  dds_qos_t* qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_SECS(10));
  dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
  dds_qset_writer_data_lifecycle(qos, false);
  for (const char* policy; (policy = word());) {
    set_policy(qos, policy, word());
  }
  const dds_entity_t topic = check(dds_create_topic(participant, types[opened], name, qos, NULL));
  const dds_entity_t group =
      check((is_writer ? dds_create_publisher : dds_create_subscriber)(participant, qos, NULL));
  endpoints[opened] =
      check((is_writer ? dds_create_writer : dds_create_reader)(group, topic, qos, NULL));
  dds_delete_qos(qos);
  printf("%zu", opened++);
}

// Takes a sample into a C value, and does to a writer's instance what was done to the reader's.
static void relay(dds_entity_t reader, dds_entity_t writer) {
  void* sample = NULL;
  dds_sample_info_t info;
  while (!check(dds_take(reader, &sample, &info, 1, 1))) {
    dds_sleepfor(DDS_MSECS(2));
  }
  const char* how = info.valid_data                                     ? "write"
                    : info.instance_state == DDS_IST_NOT_ALIVE_DISPOSED ? "dispose"
                                                                        : "unregister";
  check(change(how, writer, sample, dds_time()));
  check(dds_return_loan(reader, &sample, 1));
  printf("%s", how);
}

static void print_hash(dds_entity_t reader, bool force_md5) {
  struct ddsi_serdata* sample;
  dds_sample_info_t info;
  ddsi_keyhash_t hash;
  while (!check(dds_takecdr(reader, &sample, 1, &info, DDS_ANY_STATE))) {
    dds_sleepfor(DDS_MSECS(2));
  }
  ddsi_serdata_get_keyhash(sample, &hash, force_md5);
  ddsi_serdata_unref(sample);
  for (size_t index = 0; index < sizeof hash.value; index++) {
    printf("%02x", hash.value[index]);
  }
}

static uint32_t count_of(const char* what, dds_entity_t endpoint) {
  dds_subscription_matched_status_t writers;
  dds_publication_matched_status_t readers;
  dds_liveliness_changed_status_t liveliness;
  dds_requested_incompatible_qos_status_t refusals;
  if (!strcmp(what, "alive")) {
    check(dds_get_liveliness_changed_status(endpoint, &liveliness));
    return liveliness.alive_count;
  } else if (!strcmp(what, "refused-policy")) {
    check(dds_get_requested_incompatible_qos_status(endpoint, &refusals));
    return refusals.last_policy_id;
  } else if (dds_get_subscription_matched_status(endpoint, &writers) == 0) {
    return writers.current_count;
  }
  check(dds_get_publication_matched_status(endpoint, &readers));
  return readers.current_count;
}

// What the first match of a writer announces.
static void describe(dds_entity_t writer) {
  dds_instance_handle_t handle;
  check(dds_get_matched_subscriptions(writer, &handle, 1));
  dds_builtintopic_endpoint_t* data = dds_get_matched_subscription_data(writer, handle);
  bool (*getters[])(const dds_qos_t*, void**, size_t*) = {dds_qget_userdata, dds_qget_topicdata,
                                                          dds_qget_groupdata};
  for (size_t index = 0; index < COUNT(getters); index++) {
    void* bytes = NULL;
    size_t len = 0;
    getters[index](data->qos, &bytes, &len);
    printf("%.*s ", (int)len, bytes ? (char*)bytes : "");
    dds_free(bytes);
  }
  dds_duration_t separation = 0;
  dds_qget_time_based_filter(data->qos, &separation);
  printf("%lld", (long long)(separation / DDS_MSECS(1)));
  dds_builtintopic_free_endpoint(data);
}

static void obey(const char* command) {
  if (!strcmp(command, "writer") || !strcmp(command, "reader")) {
    open_endpoint(command[0] == 'w');
    return;
  }
  const int index = number();
  const dds_entity_t endpoint = endpoints[index];
  if (!strcmp(command, "await")) {
    const char* what = word();
    for (const uint32_t count = number(); count_of(what, endpoint) != count;) {
      dds_sleepfor(DDS_MSECS(2));
    }
  } else if (!strcmp(command, "count")) {
    printf("%u", count_of(word(), endpoint));
  } else if (!strcmp(command, "relay")) {
    relay(endpoint, endpoints[number()]);
  } else if (!strcmp(command, "hash")) {
    print_hash(endpoint, number());
  } else if (!strcmp(command, "describe")) {
    describe(endpoint);
  } else if (!strcmp(command, "assert")) {
    check(dds_assert_liveliness(participant));
  } else if (!strcmp(command, "flush")) {
    check(dds_wait_for_acks(endpoint, DDS_INFINITY));
  } else if (!strcmp(command, "close")) {
    check(dds_delete(endpoint));
  } else {
    const int key = number(), value = number();
    const char* seconds = word();
    change_example(command, index, key, value, seconds ? DDS_SECS(atoi(seconds)) : dds_time());
  }
}

int main(void) {
  alarm(60);
  participant = check(dds_create_participant(0, NULL, NULL));
  for (char line[256]; fgets(line, sizeof line, stdin); fflush(stdout)) {
    obey(strtok(line, " \n"));
    printf("\n");
  }
  return check(dds_delete(participant));
}
