#include "containers.hpp"

#include <rcutils/allocator.h>
#include <rosidl_runtime_c/string.h>
#include <rosidl_typesupport_introspection_c/field_types.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <string>
#include <vector>

#include "distro.hpp"

#if RMW_PETREL_SINCE_LYRICAL
#include <rosidl_runtime_c/primitives_sequence_functions.h>

#include <rosidl_buffer/buffer.hpp>
#endif

namespace rmw_petrel {
namespace {

constexpr uint8_t kBool = rosidl_typesupport_introspection_c__ROS_TYPE_BOOLEAN;
constexpr uint8_t kWideString = rosidl_typesupport_introspection_c__ROS_TYPE_WSTRING;

using Resize = decltype(petrel_container_t::resize);

/// Every string and sequence of rosidl's C messages.
struct CContainer {
  char* data;
  size_t size;
  size_t capacity;
};
static_assert(sizeof(CContainer) == sizeof(rosidl_runtime_c__String));
static_assert(offsetof(CContainer, size) == offsetof(rosidl_runtime_c__String, size));

/// Makes room for `len` elements without keeping the old ones.
bool reserve(CContainer& container, size_t len, size_t element_size) noexcept {
  if (len <= container.capacity) {
    return true;
  }
  size_t bytes = 0;
  if (__builtin_mul_overflow(len, element_size, &bytes)) {
    return false;
  }
  const rcutils_allocator_t allocator = rcutils_get_default_allocator();
  void* data = allocator.allocate(bytes, allocator.state);
  if (data == nullptr) {
    return false;
  }
  allocator.deallocate(container.data, allocator.state);
  container.data = static_cast<char*>(data);
  container.capacity = len;
  return true;
}

bool resize_c_values(const void*, void* target, size_t len, size_t element_size) noexcept {
  auto& sequence = *static_cast<CContainer*>(target);
  if (!reserve(sequence, len, element_size)) {
    return false;
  }
  sequence.size = len;
  return true;
}

bool resize_c_string(const void*, void* target, size_t len, size_t unit_size) noexcept {
  auto& string = *static_cast<CContainer*>(target);
  if (!reserve(string, len + 1, unit_size)) {
    return false;
  }
  string.size = len;
  // A unit has one or two bytes.
  string.data[len * unit_size] = 0;
  string.data[(len + 1) * unit_size - 1] = 0;
  return true;
}

bool resize_c_objects(const void* member, void* target, size_t len, size_t) noexcept {
  auto& sequence = *static_cast<CContainer*>(target);
  // rosidl keeps the elements initialised up to the capacity.
  if (len > sequence.capacity) {
    return static_cast<const CMember*>(member)->resize_function(target, len);
  }
  sequence.size = len;
  return true;
}

petrel_container_t c_container(Resize resize) {
  petrel_container_t container{};
  container.size = sizeof(CContainer);
  container.access = PETREL_ACCESS_COUNTED;
  container.data_offset = offsetof(CContainer, data);
  container.end_offset = offsetof(CContainer, size);
  container.resize = resize;
  return container;
}

/// Whether `change` ran without throwing.
template <typename Change>
bool succeeds(Change change) noexcept {
  try {
    change();
    return true;
  } catch (...) {
    return false;
  }
}

/// Every std::vector but that of bool, as the ABIs of libstdc++ and libc++ fix it. rosidl's
/// BoundedVector is a std::vector. The standard interface cannot grow one without a pass over it.
struct Vector {
  char* begin;
  char* end;
  char* limit;
};
#if !defined(__GLIBCXX__) && !defined(_LIBCPP_VERSION)
#error "The layout of std::vector is known only for libstdc++ and libc++"
#endif
static_assert(sizeof(Vector) == sizeof(std::vector<double>));

bool resize_cpp_values(const void*, void* target, size_t len, size_t element_size) noexcept {
  auto& vector = *static_cast<Vector*>(target);
  size_t bytes = 0;
  if (__builtin_mul_overflow(len, element_size, &bytes)) {
    return false;
  }
  if (bytes > static_cast<size_t>(vector.limit - vector.begin)) {
    auto* data = static_cast<char*>(::operator new(bytes, std::nothrow));
    if (data == nullptr) {
      return false;
    }
    ::operator delete(vector.begin);
    vector.begin = data;
    vector.limit = data + bytes;
  }
  vector.end = vector.begin + bytes;
  return true;
}

bool resize_cpp_objects(const void* member, void* target, size_t len, size_t) noexcept {
  return succeeds([&] { static_cast<const CppMember*>(member)->resize_function(target, len); });
}

petrel_container_t bool_vector() {
  using Bits = std::vector<bool>;
  petrel_container_t container{};
  container.size = sizeof(Bits);
  container.access = PETREL_ACCESS_CALL;
  container.span = [](const void*, const void* source, size_t* len) noexcept -> const void* {
    *len = static_cast<const Bits*>(source)->size();
    return nullptr;
  };
  container.export_bytes = [](const void*, const void* source, uint8_t* target) noexcept {
    const auto& bits = *static_cast<const Bits*>(source);
    std::copy(bits.begin(), bits.end(), target);
  };
  container.assign = [](const void*, void* target, const uint8_t* source, size_t len) noexcept {
    return succeeds([&] { static_cast<Bits*>(target)->assign(source, source + len); });
  };
  return container;
}

template <typename String>
petrel_container_t opaque_string() {
  petrel_container_t container{};
  container.size = sizeof(String);
  container.access = PETREL_ACCESS_CALL;
  container.span = [](const void*, const void* source, size_t* len) noexcept -> const void* {
    const auto& string = *static_cast<const String*>(source);
    *len = string.size();
    return string.data();
  };
  container.resize = [](const void*, void* target, size_t len, size_t) noexcept {
    return succeeds([&] { static_cast<String*>(target)->assign(len, 0); });
  };
  return container;
}

petrel_container_t narrow_string() {
  petrel_container_t container = opaque_string<std::string>();
  container.assign = [](const void*, void* target, const uint8_t* source, size_t len) noexcept {
    const auto* text = reinterpret_cast<const char*>(source);
    return succeeds([&] { static_cast<std::string*>(target)->assign(text, len); });
  };
#if defined(__GLIBCXX__) && _GLIBCXX_USE_CXX11_ABI
  // This ABI starts a string with its pointer and its length, even a short one.
  container.access = PETREL_ACCESS_COUNTED;
  container.end_offset = sizeof(char*);
  container.span = nullptr;
#endif
  return container;
}

#if RMW_PETREL_SINCE_LYRICAL

using ByteBuffer = rosidl::Buffer<uint8_t>;
using CBytes = rosidl_runtime_c__uint8__Sequence;

bool is_on_cpu(const ByteBuffer& buffer) { return buffer.get_backend_type() == "cpu"; }

/// Bytes on a device are copied to memory that holds until this thread's next call. If that fails,
/// the core sees a length without data, and refuses the message.
const void* bytes_of(const ByteBuffer& buffer, size_t* len) noexcept {
  thread_local std::vector<uint8_t> fetched;
  const void* data = nullptr;
  *len = 1;
  succeeds([&] {
    if (is_on_cpu(buffer)) {
      data = buffer.data();
      *len = buffer.size();
    } else {
      fetched = buffer.to_vector();
      data = fetched.data();
      *len = fetched.size();
    }
  });
  return data;
}

petrel_container_t byte_buffer(const CppMember&) {
  petrel_container_t container{};
  container.size = sizeof(ByteBuffer);
  container.access = PETREL_ACCESS_CALL;
  container.span = [](const void*, const void* source, size_t* len) noexcept {
    return bytes_of(*static_cast<const ByteBuffer*>(source), len);
  };
  container.assign = [](const void*, void* target, const uint8_t* source, size_t len) noexcept {
    return succeeds([&] {
      auto& buffer = *static_cast<ByteBuffer*>(target);
      if (!is_on_cpu(buffer)) {
        buffer = ByteBuffer();
      }
      buffer.assign(source, source + len);
    });
  };
  return container;
}

/// In C, such a field is a plain sequence or, when flagged, points to a buffer.
petrel_container_t byte_buffer(const CMember&) {
  petrel_container_t container{};
  container.size = sizeof(CBytes);
  container.access = PETREL_ACCESS_CALL;
  container.span = [](const void*, const void* source, size_t* len) noexcept -> const void* {
    const auto& bytes = *static_cast<const CBytes*>(source);
    *len = bytes.size;
    return bytes.is_rosidl_buffer ? bytes_of(*reinterpret_cast<const ByteBuffer*>(bytes.data), len)
                                  : bytes.data;
  };
  container.resize = [](const void*, void* target, size_t len, size_t) noexcept {
    auto* bytes = static_cast<CBytes*>(target);
    if (!bytes->is_rosidl_buffer) {
      return resize_c_values(nullptr, target, len, 1);
    }
    rosidl_runtime_c__uint8__Sequence__fini(bytes);
    return rosidl_runtime_c__uint8__Sequence__init(bytes, len);
  };
  return container;
}

#endif

}  // namespace

petrel_container_t string_container(const CMember&) { return c_container(resize_c_string); }

petrel_container_t string_container(const CppMember& member) {
  return member.type_id_ == kWideString ? opaque_string<std::u16string>() : narrow_string();
}

petrel_container_t sequence_container(const CMember& member, bool elements_own_memory) {
#if RMW_PETREL_SINCE_LYRICAL
  if (member.is_rosidl_buffer_) {
    return byte_buffer(member);
  }
#endif
  petrel_container_t container =
      c_container(elements_own_memory ? resize_c_objects : resize_c_values);
  container.context = &member;
  return container;
}

petrel_container_t sequence_container(const CppMember& member, bool elements_own_memory) {
#if RMW_PETREL_SINCE_LYRICAL
  if (member.is_rosidl_buffer_) {
    return byte_buffer(member);
  }
#endif
  if (member.type_id_ == kBool) {
    return bool_vector();
  }
  petrel_container_t container{};
  container.size = sizeof(Vector);
  container.access = PETREL_ACCESS_RANGE;
  container.data_offset = offsetof(Vector, begin);
  container.end_offset = offsetof(Vector, end);
  container.resize = elements_own_memory ? resize_cpp_objects : resize_cpp_values;
  container.context = &member;
  return container;
}

}  // namespace rmw_petrel
