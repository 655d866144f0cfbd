// The type of the shapes demo, and what its publisher and subscriber both need.
#pragma once

#include <petrel.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  petrel_string_t color;
  int32_t x, y, shapesize;
} shape_t;

static inline void check(petrel_result_t result) {
  if (result >= PETREL_NULL_ARGUMENT) {
    fprintf(stderr, "%s\n", petrel_last_error());
    exit(1);
  }
}

static inline petrel_type_t* shape_type(void) {
  const petrel_member_t members[] = {
      {.name = "color",
       .offset = offsetof(shape_t, color),
       .kind = PETREL_KIND_STRING,
       .string = petrel_container(),
       .string_bound = 128,
       .is_key = true},
      {.name = "x", .offset = offsetof(shape_t, x), .kind = PETREL_KIND_INT32},
      {.name = "y", .offset = offsetof(shape_t, y), .kind = PETREL_KIND_INT32},
      {.name = "shapesize", .offset = offsetof(shape_t, shapesize), .kind = PETREL_KIND_INT32},
  };
  const petrel_type_description_t description = {.name = "ShapeType",
                                                 .size = sizeof(shape_t),
                                                 .members = members,
                                                 .member_count = 4,
                                                 .extensibility = PETREL_APPENDABLE};
  petrel_type_t* type;
  check(petrel_type_new(&description, &type));
  return type;
}

static inline petrel_topic_t* square_topic(const petrel_type_t* type) {
  const petrel_topic_config_t config = {
      .name = "Square", .type_name = "ShapeType", .native_type = type};
  petrel_topic_t* topic;
  check(petrel_topic_new(&config, &topic));
  return topic;
}

static inline petrel_participant_t* join_domain(void) {
  petrel_participant_t* participant;
  check(petrel_participant_new(&(petrel_participant_config_t){.use_ros_variables = true},
                               &participant));
  return participant;
}

static inline void await_status(const petrel_participant_t* participant,
                                const petrel_endpoint_t* endpoint, petrel_status_t status) {
  petrel_wait_entry_t entry = {.condition = petrel_endpoint_condition(endpoint), .mask = status};
  petrel_wait_set_t* wait_set;
  check(petrel_wait_set_new(participant, &wait_set));
  check(petrel_wait_set_wait(wait_set, &entry, 1, PETREL_INFINITE));
  petrel_wait_set_delete(wait_set);
}
