// A stand-in for a Humble node on Cyclone DDS: its gids have 24 bytes, and it has no type hashes.
//
// It is /old/talker, with a latched publisher on /chatter. It prints a line for each graph message
// that it gets. An argument becomes the user data of the reader for those.

#include <dds/dds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "humble.h"

static const char GRAPH_TOPIC[] = "ros_discovery_info";
static const char GRAPH_TYPE[] = "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_";

static dds_return_t check(dds_return_t result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", dds_strretcode(result));
    exit(1);
  }
  return result;
}

static dds_entity_t topic(dds_entity_t participant, const char* name, const char* type_name,
                          const dds_topic_descriptor_t* type) {
  dds_topic_descriptor_t renamed = *type;
  renamed.m_typename = type_name;
  return check(dds_create_topic(participant, &renamed, name, NULL, NULL));
}

static Gid gid_of(dds_entity_t entity) {
  dds_guid_t guid;
  check(dds_get_guid(entity, &guid));
  Gid gid = {{0}};
  memcpy(gid.data, guid.v, sizeof guid.v);
  return gid;
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  dds_qos_t* qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_INFINITY);
  dds_qset_durability(qos, DDS_DURABILITY_TRANSIENT_LOCAL);
  dds_qset_history(qos, DDS_HISTORY_KEEP_ALL, 0);
  dds_qset_ignorelocal(qos, DDS_IGNORELOCAL_PROCESS);
  dds_qset_data_representation(qos, 1,
                               &(dds_data_representation_id_t){DDS_DATA_REPRESENTATION_XCDR1});
  dds_entity_t self = check(dds_create_participant(0, NULL, NULL));

  dds_entity_t chatter = topic(self, "rt/chatter", "std_msgs::msg::dds_::String_", &Text_desc);
  dds_entity_t talker = check(dds_create_writer(self, chatter, qos, NULL));
  check(dds_write(talker, &(Text){"hello from Humble"}));

  Gid writer = gid_of(talker);
  Node node = {"/old", "talker", .writers = {1, 1, &writer, false}};
  dds_entity_t own = topic(self, GRAPH_TOPIC, GRAPH_TYPE, &Graph_desc);
  check(dds_write(check(dds_create_writer(self, own, qos, NULL)),
                  &(Graph){gid_of(self), {1, 1, &node, false}}));

  dds_entity_t any = topic(self, GRAPH_TOPIC, GRAPH_TYPE, &AnyGraph_desc);
  if (argc > 1) {
    dds_qset_userdata(qos, argv[1], strlen(argv[1]));
  }
  dds_entity_t reader = check(dds_create_reader(self, any, qos, NULL));
  AnyGraph graph;
  void* sample = &graph;
  dds_sample_info_t info;
  for (;;) {
    if (check(dds_take(reader, &sample, &info, 1, 1)) > 0 && info.valid_data) {
      printf("graph of vendor %02x%02x\n", graph.prefix[0], graph.prefix[1]);
    }
    dds_sleepfor(DDS_MSECS(10));
  }
}
