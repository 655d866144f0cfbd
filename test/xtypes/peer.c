// usage: peer write|read TYPE
// A Cyclone DDS writer or reader on the topic "xtypes". It prints what it sees, a line each, and
// ends when its input does.
#include <dds/dds.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "types.h"

static const ShapeExtendedType shape = {{"BLUE", 1, 2, 30}, VERTICAL_HATCH_FILL, 0.5f};
static const Tiny tiny = {-3};
static lab_FaultSet history[] = {lab_HOT, lab_COLD | lab_WET};
static int64_t stamp = -5000000000;
static lab_Point path[] = {{1.5, -2}, {3, 4}};
static uint8_t blob[] = {9, 8, 7};
static const lab_Report report = {
    .parent = {42},
    .name = "rover",
    .grid = {{1, 2}, {3, -4}},
    .faults = lab_HOT | lab_WET,
    .history = {._length = 2, ._buffer = history},
    .stamp = &stamp,
    .payload = {._d = lab_BUSY, ._u.path = {._length = 2, ._buffer = path}},
    .blob = {._length = 3, ._buffer = blob},
    .grade = 'A'};

static const struct {
  const dds_topic_descriptor_t* descriptor;
  const void* sample;
} types[] = {{&ShapeType_desc, &shape.parent},
             {&ShapeExtendedType_desc, &shape},
             {&Tiny_desc, &tiny},
             {&lab_Report_desc, &report}};

static dds_return_t check(dds_return_t result) {
  if (result < 0) {
    fprintf(stderr, "peer: %s\n", dds_strretcode(result));
    exit(1);
  }
  return result;
}

static void print_shapes(dds_entity_t reader) {
  ShapeExtendedType taken = {0};
  void* samples[] = {&taken};
  dds_sample_info_t info;
  while (check(dds_take(reader, samples, &info, 1, 1)) == 1) {
    const ShapeType* base = &taken.parent;
    if (info.valid_data) {
      printf("%s %d %d %d %d %g\n", base->color, base->x, base->y, base->shapesize,
             (int)taken.fillKind, taken.angle);
    }
  }
}

int main(int count, char** arguments) {
  size_t index = 0;
  while (count == 3 && strcmp(types[index].descriptor->m_typename, arguments[2]) != 0) {
    check(++index < sizeof types / sizeof *types ? 0 : DDS_RETCODE_BAD_PARAMETER);
  }
  check(count == 3 ? 0 : DDS_RETCODE_BAD_PARAMETER);
  setvbuf(stdout, NULL, _IOLBF, 0);

  dds_qos_t* qos = dds_create_qos();
  dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_SECS(1));
  dds_qset_durability(qos, DDS_DURABILITY_TRANSIENT_LOCAL);
  dds_entity_t participant = check(dds_create_participant(0, NULL, NULL));
  dds_entity_t topic =
      check(dds_create_topic(participant, types[index].descriptor, "xtypes", qos, NULL));
  dds_entity_t reader = 0;
  if (strcmp(arguments[1], "write") == 0) {
    check(dds_write(check(dds_create_writer(participant, topic, qos, NULL)), types[index].sample));
  } else {
    reader = check(dds_create_reader(participant, topic, qos, NULL));
  }

  puts("ready");
  struct pollfd input = {.fd = 0, .events = POLLIN};
  while (poll(&input, 1, 10) == 0) {
    if (reader) {
      dds_requested_incompatible_qos_status_t refusals;
      check(dds_get_requested_incompatible_qos_status(reader, &refusals));
      if (refusals.total_count_change > 0) {
        printf("refused for policy %u\n", refusals.last_policy_id);
      }
      print_shapes(reader);
    }
  }
  dds_delete_qos(qos);
  return check(dds_delete(participant));
}
