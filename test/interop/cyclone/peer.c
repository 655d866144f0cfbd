// A Cyclone DDS program without ROS 2 that follows the conventions of rmw_cyclonedds_cpp.
//
//   mirror                  republishes each image of /ping on /pong, with its data reversed
//   keep                    writes images of widths 1 to 3 on /kept as a TRANSIENT writer
//   recall KIND COUNT       reads COUNT images of /kept with the durability of that number, and
//                           prints each one's width and timestamp, or the policy that is refused
//   server                  serves /negate
//   client FIRST COUNT SIZE calls /negate with COUNT numbers and a string of SIZE characters,
//                           and prints each response's number and string length

#include <dds/dds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ros_types.h"

typedef test_msgs_srv_dds__Call Call;

enum { MAX_MATCHES = 64, MAX_ID = 64 };

typedef struct {
  dds_entity_t reader;
  dds_entity_t writer;
  dds_entity_t readable;
} Endpoints;

static dds_return_t check(dds_return_t result, const char* what) {
  if (result < 0) {
    fprintf(stderr, "%s: %s\n", what, dds_strretcode(result));
    exit(1);
  }
  return result;
}

#define CHECK(call) check(call, #call)

// `id_key`, if given, names the identifier that both endpoints carry in their user data.
static Endpoints create_endpoints(const char* read, const dds_topic_descriptor_t* read_type,
                                  const char* write, const dds_topic_descriptor_t* write_type,
                                  const char* id_key) {
  dds_entity_t participant = CHECK(dds_create_participant(0, NULL, NULL));
  dds_qos_t* qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_INFINITY);
  dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
  dds_qset_data_representation(qos, 1,
                               &(dds_data_representation_id_t){DDS_DATA_REPRESENTATION_XCDR1});
  if (id_key) {
    char user_data[MAX_ID];
    int size = snprintf(user_data, sizeof user_data, "%s=1.10.%x;", id_key, (unsigned)getpid());
    dds_qset_userdata(qos, user_data, (size_t)size);
  }
  dds_entity_t input = CHECK(dds_create_topic(participant, read_type, read, NULL, NULL));
  dds_entity_t output = CHECK(dds_create_topic(participant, write_type, write, NULL, NULL));
  Endpoints endpoints = {.writer = CHECK(dds_create_writer(participant, output, qos, NULL)),
                         .reader = CHECK(dds_create_reader(participant, input, qos, NULL)),
                         .readable = CHECK(dds_create_waitset(participant))};
  dds_entity_t condition = CHECK(dds_create_readcondition(endpoints.reader, DDS_ANY_STATE));
  CHECK(dds_waitset_attach(endpoints.readable, condition, 0));
  dds_delete_qos(qos);
  return endpoints;
}

// Waits for a sample, reusing what `sample` holds, and returns its writer.
static dds_instance_handle_t take(Endpoints endpoints, void* sample) {
  dds_sample_info_t info;
  do {
    CHECK(dds_waitset_wait(endpoints.readable, NULL, 0, DDS_INFINITY));
  } while (CHECK(dds_take(endpoints.reader, &sample, &info, 1, 1)) == 0 || !info.valid_data);
  return info.publication_handle;
}

// Frees `endpoint`, and leaves in `id` its user data's "key=value" pair, or nothing.
static void read_id(dds_builtintopic_endpoint_t* endpoint, const char* key, char id[MAX_ID]) {
  id[0] = '\0';
  if (!endpoint) {
    return;
  }
  void* user_data = NULL;
  size_t size;
  dds_qget_userdata(endpoint->qos, &user_data, &size);
  const char* pair = user_data ? strstr(user_data, key) : NULL;
  if (pair) {
    snprintf(id, MAX_ID, "%.*s", (int)strcspn(pair, ";"), pair);
  }
  dds_free(user_data);
  dds_builtintopic_free_endpoint(endpoint);
}

// Whether the remote writer `peer` has a `key`, and a matched reader has the same one.
static bool has_partner(Endpoints endpoints, dds_instance_handle_t peer, const char* key) {
  char wanted[MAX_ID], found[MAX_ID];
  read_id(dds_get_matched_publication_data(endpoints.reader, peer), key, wanted);
  dds_instance_handle_t readers[MAX_MATCHES];
  int count = CHECK(dds_get_matched_subscriptions(endpoints.writer, readers, MAX_MATCHES));
  for (int i = 0; wanted[0] && i < count && i < MAX_MATCHES; i++) {
    read_id(dds_get_matched_subscription_data(endpoints.writer, readers[i]), key, found);
    if (strcmp(wanted, found) == 0) {
      return true;
    }
  }
  return false;
}

static void mirror(void) {
  const dds_topic_descriptor_t* type = &sensor_msgs_msg_dds__Image__desc;
  Endpoints endpoints = create_endpoints("rt/ping", type, "rt/pong", type, NULL);
  for (sensor_msgs_msg_dds__Image_ image = {0};;) {
    take(endpoints, &image);
    while (CHECK(dds_get_matched_subscriptions(endpoints.writer, NULL, 0)) == 0) {
      dds_sleepfor(DDS_MSECS(1));
    }
    uint8_t* data = image.data._buffer;
    for (uint32_t front = 0, back = image.data._length; front + 1 < back; front++, back--) {
      uint8_t byte = data[front];
      data[front] = data[back - 1];
      data[back - 1] = byte;
    }
    CHECK(dds_write(endpoints.writer, &image));
  }
}

static void serve(void) {
  Endpoints endpoints = create_endpoints(
      "rq/negateRequest", &test_msgs_srv_dds__BasicTypes_Request__desc, "rr/negateReply",
      &test_msgs_srv_dds__BasicTypes_Response__desc, "serviceid");
  for (Call call = {0};;) {
    dds_instance_handle_t client = take(endpoints, &call);
    // rmw_cyclonedds_cpp gives up after 100 ms, which a loaded machine can take.
    for (int tries = 0; tries < 2000 && !has_partner(endpoints, client, "clientid="); tries++) {
      dds_sleepfor(DDS_MSECS(1));
    }
    if (has_partner(endpoints, client, "clientid=")) {
      call.int64_value = -call.int64_value;
      CHECK(dds_write(endpoints.writer, &call));
    }
  }
}

static void call_server(int first, int count, size_t size) {
  Endpoints endpoints = create_endpoints(
      "rr/negateReply", &test_msgs_srv_dds__BasicTypes_Response__desc, "rq/negateRequest",
      &test_msgs_srv_dds__BasicTypes_Request__desc, "clientid");
  dds_instance_handle_t server;
  while (CHECK(dds_get_matched_publications(endpoints.reader, &server, 1)) == 0 ||
         !has_partner(endpoints, server, "serviceid=")) {
    dds_sleepfor(DDS_MSECS(1));
  }
  Call request = {.string_value = memset(dds_string_alloc(size), 'x', size)};
  Call response = {0};
  CHECK(dds_get_instance_handle(endpoints.writer, &request.client));
  for (int i = 0; i < count; i++) {
    // The numbers come from a counter for the whole process, not from RTPS.
    request.number = 1000 + 7 * i;
    request.int64_value = first + i;
    CHECK(dds_write(endpoints.writer, &request));
    do {
      take(endpoints, &response);
    } while (response.client != request.client || response.number != request.number);
    printf("%lld %zu\n", (long long)response.int64_value, strlen(response.string_value));
  }
  CHECK(dds_delete(DDS_CYCLONEDDS_HANDLE));
}

static dds_entity_t create_durable(int kind, bool is_writer) {
  dds_entity_t participant = CHECK(dds_create_participant(0, NULL, NULL));
  dds_entity_t topic = CHECK(
      dds_create_topic(participant, &sensor_msgs_msg_dds__Image__desc, "rt/kept", NULL, NULL));
  dds_qos_t* qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_INFINITY);
  dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
  dds_qset_durability(qos, (dds_durability_kind_t)kind);
  return CHECK((is_writer ? dds_create_writer : dds_create_reader)(participant, topic, qos, NULL));
}

// Cyclone has no durability service, so the reader must be there first.
static void keep(void) {
  dds_entity_t writer = create_durable(DDS_DURABILITY_TRANSIENT, true);
  while (CHECK(dds_get_matched_subscriptions(writer, NULL, 0)) == 0) {
    dds_sleepfor(DDS_MSECS(1));
  }
  for (uint32_t width = 1; width <= 3; width++) {
    sensor_msgs_msg_dds__Image_ image = {.frame_id = "", .encoding = "", .width = width};
    CHECK(dds_write_ts(writer, &image, DDS_SECS(width)));
  }
  pause();
}

static void recall(int kind, int count) {
  dds_entity_t reader = create_durable(kind, false);
  sensor_msgs_msg_dds__Image_ image = {0};
  dds_requested_incompatible_qos_status_t refusal = {0};
  while (count > 0 && refusal.total_count == 0) {
    dds_sample_info_t info;
    if (CHECK(dds_take(reader, &(void*){&image}, &info, 1, 1)) == 1 && info.valid_data) {
      printf("%u at %lld\n", image.width, (long long)info.source_timestamp);
      count--;
    }
    CHECK(dds_get_requested_incompatible_qos_status(reader, &refusal));
    dds_sleepfor(DDS_MSECS(1));
  }
  if (refusal.total_count > 0) {
    printf("refused policy %u\n", refusal.last_policy_id);
  }
  CHECK(dds_delete(DDS_CYCLONEDDS_HANDLE));
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "mirror") == 0) {
    mirror();
  } else if (argc == 2 && strcmp(argv[1], "server") == 0) {
    serve();
  } else if (argc == 2 && strcmp(argv[1], "keep") == 0) {
    keep();
  } else if (argc == 4 && strcmp(argv[1], "recall") == 0) {
    recall(atoi(argv[2]), atoi(argv[3]));
    return 0;
  } else if (argc == 5 && strcmp(argv[1], "client") == 0) {
    call_server(atoi(argv[2]), atoi(argv[3]), (size_t)atoi(argv[4]));
    return 0;
  }
  fputs(
      "usage: petrel_cyclone_peer mirror | keep | recall KIND COUNT | server | client FIRST COUNT "
      "SIZE\n",
      stderr);
  return 2;
}
