// Ownership and errors of the core's C API, in C++ terms.
#pragma once

#include <petrel.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "error.hpp"

namespace rmw_petrel {

struct DeleteHandle {
  void operator()(petrel_participant_t* handle) const { petrel_participant_delete(handle); }
  void operator()(petrel_publisher_t* handle) const { petrel_publisher_delete(handle); }
  void operator()(petrel_subscriber_t* handle) const { petrel_subscriber_delete(handle); }
  void operator()(petrel_topic_t* handle) const { petrel_topic_delete(handle); }
  void operator()(petrel_writer_t* handle) const { petrel_writer_delete(handle); }
  void operator()(petrel_reader_t* handle) const { petrel_reader_delete(handle); }
  void operator()(petrel_client_t* handle) const { petrel_client_delete(handle); }
  void operator()(petrel_server_t* handle) const { petrel_server_delete(handle); }
  void operator()(petrel_guard_t* handle) const { petrel_guard_delete(handle); }
  void operator()(petrel_wait_set_t* handle) const { petrel_wait_set_delete(handle); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, DeleteHandle>;

/// Throws the core's last error, unless `result` is success.
inline void check(petrel_result_t result) {
  if (result != PETREL_OK) {
    fail(result == PETREL_OUT_OF_MEMORY ? RMW_RET_BAD_ALLOC : RMW_RET_ERROR, petrel_last_error());
  }
}

/// As `check`, but finding nothing, or nothing in time, is an answer: false.
inline bool succeeded(petrel_result_t result) {
  if (result == PETREL_NO_DATA || result == PETREL_TIMEOUT) {
    return false;
  }
  check(result);
  return true;
}

/// As `check`, but once the domain is left what is sent goes to nobody, which is no error:
/// callbacks are still running when Ctrl-C shuts a context down, and rclcpp would throw out of
/// them.
inline void check_sent(petrel_result_t result) {
  check(result == PETREL_CLOSED ? PETREL_OK : result);
}

/// Calls one of the core's `*_new` functions, whose last parameter receives the handle.
template <class Handle, class Function, class... Arguments>
Owned<Handle> create(Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return Owned<Handle>(handle);
}

inline petrel_bytes_t as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(petrel_bytes_t bytes) {
  return {reinterpret_cast<const char*>(bytes.data), bytes.len};
}

/// Calls `function(subject, visitor, context, rest...)`, a function of the core that lends data to
/// a visitor. What `visit` throws is held while the core's frames return.
template <class Function, class Subject, class Visit, class... Rest>
bool visited(Function function, Subject subject, Visit visit, Rest... rest) {
  using State = std::pair<Visit&, std::exception_ptr>;
  State state(visit, nullptr);
  const auto visitor = [](void* context, auto... data) {
    auto& [callable, failure] = *static_cast<State*>(context);
    try {
      callable(data...);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  const bool found = succeeded(function(subject, visitor, &state, rest...));
  if (state.second) {
    std::rethrow_exception(state.second);
  }
  return found;
}

/// Takes a copy of the next sample's bytes.
inline bool take_bytes(const petrel_reader_t* reader, std::string& bytes,
                       petrel_sample_info_t& info) {
  const auto copy = [&](const uint8_t* data, size_t len) { bytes = as_text({data, len}); };
  return visited(petrel_reader_take_serialized, reader, copy, &info);
}

/// The base of a class that owns an rmw handle, whose `data` points back at it.
template <class Self, class Handle>
class Entity {
 public:
  Entity(const Entity&) = delete;
  Entity& operator=(const Entity&) = delete;

  /// Checks that the handle is one of ours.
  static Self& from(const Handle* handle) { return from_data(ours(handle, Self::kName).data); }

  static Self& from_data(void* data) {
    return static_cast<Self&>(*static_cast<Entity*>(non_null(data, Self::kName)));
  }

  Handle* handle() { return &handle_; }

 protected:
  Entity() {
    handle_.implementation_identifier = kIdentifier;
    handle_.data = this;
  }
  ~Entity() = default;

  Handle handle_{};
};

}  // namespace rmw_petrel
