#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace rmw_petrel {

/// Names a participant.
using Prefix = std::array<uint8_t, 12>;

/// Names an endpoint within its participant: the four bytes of the wire, in their order.
using EntityId = uint32_t;

/// An RTPS GUID, laid out as on the wire and in an rmw gid.
struct Guid {
  Prefix prefix;
  EntityId entity;

  static Guid read(const uint8_t* bytes) {
    Guid guid;
    std::memcpy(&guid, bytes, sizeof guid);
    return guid;
  }

  void write(uint8_t* bytes) const { std::memcpy(bytes, this, sizeof *this); }
};
static_assert(sizeof(Guid) == 16);

enum Role : uint8_t { kReader, kWriter };

}  // namespace rmw_petrel
