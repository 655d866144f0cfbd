#include "discovery_info.hpp"

#include <endian.h>

#include <algorithm>

namespace rmw_petrel {
namespace {

constexpr std::string_view kLittleEndianHeader{"\0\1\0\0", 4};
constexpr std::string_view kParticipantEntity{"\0\0\1\xc1", 4};
constexpr size_t kHumbleGidBytes = 24;

void put_count(std::string& out, size_t count) {
  const uint32_t value = htole32(static_cast<uint32_t>(count));
  out.append(-out.size() % 4, '\0').append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_text(std::string& out, const std::string& text) {
  put_count(out, text.size() + 1);
  out.append(text).push_back('\0');
}

/// Reads a message's body. Once it has run past the end, it yields nothing more.
class InfoParser {
 public:
  InfoParser(std::string_view body, bool little_endian, size_t gid_bytes)
      : body_(body), little_endian_(little_endian), gid_bytes_(gid_bytes) {}

  std::optional<DiscoveryInfo> parse() {
    DiscoveryInfo info{gid().prefix, {}};
    for (uint32_t nodes = count(); nodes > 0 && intact_; --nodes) {
      NodeEntities& node = info.nodes.emplace_back();
      node.namespace_ = text();
      node.name = text();
      for (auto& endpoints : node.endpoints) {
        for (uint32_t left = count(); left > 0 && intact_; --left) {
          if (const Guid endpoint = gid(); endpoint.prefix == info.participant) {
            endpoints.push_back(endpoint.entity);
          }
        }
      }
    }
    // Only padding may follow: this is what tells the two gid sizes apart.
    if (!intact_ || body_.size() - position_ >= kHumbleGidBytes - sizeof(Guid)) {
      return std::nullopt;
    }
    return info;
  }

 private:
  std::string_view bytes(size_t size) {
    intact_ = intact_ && size <= body_.size() - position_;
    const std::string_view taken = body_.substr(position_, intact_ ? size : 0);
    position_ += taken.size();
    return taken;
  }

  template <class T>
  T value(size_t size) {
    T result{};
    bytes(size).copy(reinterpret_cast<char*>(&result), sizeof result);
    return result;
  }

  Guid gid() { return value<Guid>(gid_bytes_); }

  uint32_t count() {
    bytes(-position_ % 4);
    const auto raw = value<uint32_t>(4);
    return little_endian_ ? le32toh(raw) : be32toh(raw);
  }

  std::string_view text() {
    const std::string_view terminated = bytes(count());
    intact_ = intact_ && !terminated.empty();
    return terminated.substr(0, terminated.find('\0'));
  }

  std::string_view body_;
  bool little_endian_;
  size_t gid_bytes_;
  size_t position_ = 0;
  bool intact_ = true;
};

}  // namespace

std::string encode(const DiscoveryInfo& info) {
  std::string out(kLittleEndianHeader);
  out.append(info.participant.begin(), info.participant.end()).append(kParticipantEntity);
  put_count(out, info.nodes.size());
  for (const NodeEntities& node : info.nodes) {
    put_text(out, node.namespace_);
    put_text(out, node.name);
    for (const auto& endpoints : node.endpoints) {
      put_count(out, endpoints.size());
      for (const EntityId entity : endpoints) {
        const Guid guid{info.participant, entity};
        out.append(reinterpret_cast<const char*>(&guid), sizeof guid);
      }
    }
  }
  return out;
}

std::optional<DiscoveryInfo> decode_discovery_info(std::string_view message) {
  if (message.size() < kLittleEndianHeader.size() || message[0] != 0 || (message[1] & ~1) != 0) {
    return std::nullopt;
  }
  const std::string_view body = message.substr(kLittleEndianHeader.size());
  auto info = InfoParser(body, message[1] == 1, sizeof(Guid)).parse();
  return info ? std::move(info) : InfoParser(body, message[1] == 1, kHumbleGidBytes).parse();
}

}  // namespace rmw_petrel
