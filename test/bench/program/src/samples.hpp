// Messages of many types behind one interface. Content follows from the type, the size and a
// 64-bit label, so a receiver can rebuild what was sent and compare.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "session.hpp"

namespace bench {

class Sample {
 public:
  virtual ~Sample() = default;
  virtual MessageType type() const = 0;
  virtual void* message() = 0;
  virtual void fill(size_t size) = 0;
  virtual void set_label(uint64_t label) = 0;
  virtual uint64_t label() const = 0;
  /// Compares every field with a sample of the same type.
  virtual bool equals(const Sample& other) const = 0;
};

/// An empty message of option `type`.
std::unique_ptr<Sample> make_sample(const Options& options);
/// A message of option `type`, with option `size` bytes or elements.
std::unique_ptr<Sample> make_filled_sample(const Options& options);
/// An empty C message, or null if there is no such type.
std::unique_ptr<Sample> make_c_sample(const std::string& type);

/// The `kind` field of a plain message is its label modulo this.
constexpr uint64_t kKinds = 100;

/// A byte array repeats its label at this distance, so that no stale page passes for a new one.
constexpr size_t kLabelStride = 4096;

inline void fill_bytes(uint8_t* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(i * 2654435761U >> 24);
}

inline void label_bytes(uint8_t* bytes, size_t size, uint64_t label) {
  for (size_t i = 0; i + sizeof label <= size; i += kLabelStride)
    std::memcpy(bytes + i, &label, sizeof label);
}

template <class Header>
void label_header(Header& header, uint64_t label) {
  header.stamp.sec = static_cast<int32_t>(label >> 32);
  header.stamp.nanosec = static_cast<uint32_t>(label);
}

template <class Header>
uint64_t header_label(const Header& header) {
  return uint64_t{static_cast<uint32_t>(header.stamp.sec)} << 32 | header.stamp.nanosec;
}

}  // namespace bench
