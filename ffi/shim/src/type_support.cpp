#include "type_support.hpp"

#include <link.h>
#include <rmw/error_handling.h>
#include <rosidl_typesupport_introspection_c/field_types.h>
#include <rosidl_typesupport_introspection_c/identifier.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <rosidl_typesupport_introspection_cpp/identifier.hpp>
#include <stdexcept>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "containers.hpp"
#include "core.hpp"
#include "distro.hpp"

namespace rmw_petrel {
namespace {

using CMembers = rosidl_typesupport_introspection_c__MessageMembers;
using CppMembers = rosidl_typesupport_introspection_cpp::MessageMembers;
using Handle = rosidl_message_type_support_t;
using TypePointer = std::shared_ptr<const MessageType>;

TypePointer find_or_compile(const Handle* handle);

/// C and C++ number their field types alike.
petrel_kind_t kind_of(uint8_t type_id) {
  switch (type_id) {
    case rosidl_typesupport_introspection_c__ROS_TYPE_FLOAT:
      return PETREL_KIND_FLOAT;
    case rosidl_typesupport_introspection_c__ROS_TYPE_DOUBLE:
      return PETREL_KIND_DOUBLE;
    case rosidl_typesupport_introspection_c__ROS_TYPE_LONG_DOUBLE:
      if (sizeof(long double) != 16) {
        throw std::runtime_error("long double fields need a platform where they take 16 bytes");
      }
      return PETREL_KIND_LONG_DOUBLE;
    case rosidl_typesupport_introspection_c__ROS_TYPE_CHAR:
      return PETREL_KIND_CHAR;
    case rosidl_typesupport_introspection_c__ROS_TYPE_WCHAR:
      return PETREL_KIND_WCHAR;
    case rosidl_typesupport_introspection_c__ROS_TYPE_BOOLEAN:
      return PETREL_KIND_BOOL;
    case rosidl_typesupport_introspection_c__ROS_TYPE_OCTET:
      return PETREL_KIND_BYTE;
    case rosidl_typesupport_introspection_c__ROS_TYPE_UINT8:
      return PETREL_KIND_UINT8;
    case rosidl_typesupport_introspection_c__ROS_TYPE_INT8:
      return PETREL_KIND_INT8;
    case rosidl_typesupport_introspection_c__ROS_TYPE_UINT16:
      return PETREL_KIND_UINT16;
    case rosidl_typesupport_introspection_c__ROS_TYPE_INT16:
      return PETREL_KIND_INT16;
    case rosidl_typesupport_introspection_c__ROS_TYPE_UINT32:
      return PETREL_KIND_UINT32;
    case rosidl_typesupport_introspection_c__ROS_TYPE_INT32:
      return PETREL_KIND_INT32;
    case rosidl_typesupport_introspection_c__ROS_TYPE_UINT64:
      return PETREL_KIND_UINT64;
    case rosidl_typesupport_introspection_c__ROS_TYPE_INT64:
      return PETREL_KIND_INT64;
    case rosidl_typesupport_introspection_c__ROS_TYPE_STRING:
      return PETREL_KIND_STRING;
    case rosidl_typesupport_introspection_c__ROS_TYPE_WSTRING:
      return PETREL_KIND_WSTRING;
    case rosidl_typesupport_introspection_c__ROS_TYPE_MESSAGE:
      return PETREL_KIND_STRUCT;
    default:
      throw std::runtime_error("unknown field type " + std::to_string(type_id));
  }
}

/// The members of one struct as the core takes them, and everything that they point to.
struct Description {
  std::vector<petrel_member_t> members;
  std::deque<petrel_container_t> containers;
  std::vector<TypePointer> nested;
  bool has_containers = false;

  template <typename Member>
  void add(const Member& source) {
    petrel_member_t member{};
    member.name = source.name_;
    member.offset = source.offset_;
    member.kind = kind_of(source.type_id_);
    member.is_key = kHasKeyedTopics && source.is_key_;
    bool owns_memory = member.kind == PETREL_KIND_STRING || member.kind == PETREL_KIND_WSTRING;
    if (owns_memory) {
      member.string = &containers.emplace_back(string_container(source));
      member.string_bound = source.string_upper_bound_;
    } else if (member.kind == PETREL_KIND_STRUCT) {
      const MessageType& type = *nested.emplace_back(find_or_compile(source.members_));
      member.nested = type.handle();
      owns_memory = type.has_containers;
    }
    if (source.is_array_ && (source.array_size_ == 0 || source.is_upper_bound_)) {
      member.sequence = &containers.emplace_back(sequence_container(source, owns_memory));
      member.sequence_bound = source.array_size_;
    } else if (source.is_array_) {
      member.array_length = source.array_size_;
    }
    has_containers = has_containers || owns_memory || member.sequence != nullptr;
    members.push_back(member);
  }
};

/// `scope` with each `from` replaced, and a `to` at its end unless it is empty.
std::string prefix(std::string_view scope, std::string_view from, std::string_view to) {
  std::string result;
  while (!scope.empty()) {
    const size_t end = scope.find(from);
    result.append(scope.substr(0, end)).append(to);
    scope.remove_prefix(end == std::string_view::npos ? scope.size() : end + from.size());
  }
  return result;
}

/// `separator` joins the parts of a namespace in this language.
template <typename Members>
std::shared_ptr<MessageType> compile(const Members& source, std::string_view separator) {
  auto type = std::make_shared<MessageType>();
  const char* scope = source.message_namespace_;
  type->dds_name = prefix(scope, separator, "::") + "dds_::" + source.message_name_ + "_";
  type->native_size = source.size_of_;

  Description description;
  for (size_t index = 0; index < source.member_count_; ++index) {
    description.add(source.members_[index]);
  }
  type->has_containers = description.has_containers;
  const petrel_type_description_t whole{type->dds_name.c_str(),
                                        source.size_of_,
                                        description.members.data(),
                                        description.members.size(),
                                        PETREL_KEY_NATIVE_XCDR1,
                                        PETREL_FINAL,
                                        false};
  petrel_type_t* compiled = nullptr;
  check(petrel_type_new(&whole, &compiled));
  type->compiled = std::shared_ptr<petrel_type_t>(compiled, petrel_type_delete);

  petrel_type_info_t info{};
  check(petrel_type_get_info(compiled, &info));
  if (info.max_serialized_size != 0) {
    type->max_serialized_size = info.max_serialized_size;
  }
  return type;
}

bool is_c(const char* identifier) {
  return std::strcmp(identifier, rosidl_typesupport_introspection_c__identifier) == 0;
}

template <typename AnyHandle>
rosidl_type_hash_t hash_of(const AnyHandle& handle) {
  return handle.get_type_hash_func ? *handle.get_type_hash_func(&handle) : rosidl_type_hash_t{};
}

TypePointer compile(const Handle& introspection) {
  std::shared_ptr<MessageType> type;
  if (is_c(introspection.typesupport_identifier)) {
    const auto& members = *static_cast<const CMembers*>(introspection.data);
    type = compile(members, "__");
    // The generated function leaves fields that have no default value as they are.
    type->init = [&members](void* message) {
      std::memset(message, 0, members.size_of_);
      members.init_function(message, ROSIDL_RUNTIME_C_MSG_INIT_ALL);
    };
  } else {
    const auto& members = *static_cast<const CppMembers*>(introspection.data);
    type = compile(members, "::");
    type->init = [&members](void* message) {
      members.init_function(message, rosidl_runtime_cpp::MessageInitialization::ALL);
    };
  }
  type->hash = hash_of(introspection);
  return type;
}

/// The introspection handle behind a message's or a service's handle, in either language.
template <typename AnyHandle>
const AnyHandle& introspection_of(const AnyHandle* handle) {
  if (handle == nullptr || handle->typesupport_identifier == nullptr || handle->func == nullptr) {
    throw std::invalid_argument("the type support is null or incomplete");
  }
  std::string causes;
  for (const char* identifier : {rosidl_typesupport_introspection_c__identifier,
                                 rosidl_typesupport_introspection_cpp::typesupport_identifier}) {
    if (const AnyHandle* introspection = handle->func(handle, identifier)) {
      return *introspection;
    }
    if (rmw_error_is_set()) {
      causes.append("; ").append(rmw_get_error_state()->message);
      rmw_reset_error();
    }
  }
  throw std::runtime_error(std::string("type support '") + handle->typesupport_identifier +
                           "' offers no C or C++ introspection" + causes);
}

/// How often this process has unloaded a library.
unsigned long long count_unloads() {
  unsigned long long count = 0;
  const auto read_first = [](dl_phdr_info* info, size_t, void* result) {
    *static_cast<unsigned long long*>(result) = info->dlpi_subs;
    return 1;
  };
  dl_iterate_phdr(read_first, &count);
  return count;
}

/// Whether `address` lies in the program or a library, rather than on the heap or a stack.
bool is_in_image(const void* address) {
  const auto contains = [](dl_phdr_info* info, size_t, void* wanted) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(wanted) - info->dlpi_addr;
    for (size_t index = 0; index < info->dlpi_phnum; ++index) {
      const auto& segment = info->dlpi_phdr[index];
      if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) {
        return 1;
      }
    }
    return 0;
  };
  return dl_iterate_phdr(contains, const_cast<void*>(address)) != 0;
}

/// Types by the address of their handle. An address keeps its meaning only inside a library, and
/// only until any library is unloaded.
class Cache {
 public:
  TypePointer find(const Handle* handle) {
    const auto unloads = count_unloads();
    const std::lock_guard lock(mutex_);
    if (unloads != unloads_) {
      entries_.clear();
      unloads_ = unloads;
    }
    const auto found = entries_.find(handle);
    const bool is_current =
        found != entries_.end() && std::memcmp(&found->second.handle, handle, sizeof(Handle)) == 0;
    return is_current ? found->second.type : nullptr;
  }

  void insert(const Handle* handle, const TypePointer& type) {
    if (is_in_image(handle)) {
      const std::lock_guard lock(mutex_);
      entries_.insert_or_assign(handle, Entry{*handle, type});
    }
  }

 private:
  struct Entry {
    /// A handle is writable, so the entry holds only while it is unchanged.
    Handle handle;
    TypePointer type;
  };

  std::mutex mutex_;
  unsigned long long unloads_ = 0;
  std::unordered_map<const Handle*, Entry> entries_;
};

TypePointer find_or_compile(const Handle* handle) {
  // Never destroyed: other threads and destructors may still serialize during exit.
  static Cache& cache = *new Cache;
  if (TypePointer type = cache.find(handle)) {
    return type;
  }
  const Handle& introspection = introspection_of(handle);
  TypePointer type = &introspection == handle ? compile(*handle) : find_or_compile(&introspection);
  cache.insert(handle, type);
  return type;
}

}  // namespace

TypePointer message_type(const Handle* type_support) {
  return find_or_compile(RMW_PETREL_ARG(type_support));
}

ServiceType service_type(const rosidl_service_type_support_t* type_support) {
  const auto& introspection = introspection_of(RMW_PETREL_ARG(type_support));
  return {find_or_compile(introspection.request_typesupport),
          find_or_compile(introspection.response_typesupport), hash_of(introspection)};
}

}  // namespace rmw_petrel
