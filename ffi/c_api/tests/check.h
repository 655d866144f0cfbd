// What the C tests share.
#pragma once

#include <petrel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check((condition), #condition, __LINE__)
#define OK(call) CHECK((call) == PETREL_OK)
#define FAILS(call, code, cause) CHECK((call) == (code) && strstr(petrel_last_error(), (cause)))
#define EVENTUALLY(condition)                   \
  for (int tries = 0; !(condition); ++tries) {  \
    check(tries < 30000, #condition, __LINE__); \
    usleep(1000);                               \
  }

static const uint64_t patience = 30000000000;

static void check(bool holds, const char* text, int line) {
  if (!holds) {
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, text, petrel_last_error());
    _exit(1);
  }
}

static void require_isolation(void) {
  char network[64] = "";
  const char* isolated = getenv("PETREL_ISOLATED");
  if (!isolated || readlink("/proc/self/ns/net", network, sizeof network - 1) <= 0 ||
      strcmp(isolated, network) != 0) {
    fputs("Run this under scripts/isolate, so that it cannot reach a real network.\n", stderr);
    exit(2);
  }
}
