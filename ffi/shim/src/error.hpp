// Inside the shim a failure is an exception; `guarded` turns it into rmw's return code and text.
#pragma once

#include <rcutils/allocator.h>
#include <rmw/ret_types.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace rmw_petrel {

/// Marks Petrel's handles. rmw compares identifiers by address.
inline constexpr char kIdentifier[] = "rmw_petrel";

class Error : public std::runtime_error {
 public:
  Error(rmw_ret_t code, const std::string& text) : std::runtime_error(text), code_(code) {}
  rmw_ret_t code() const { return code_; }

 private:
  rmw_ret_t code_;
};

/// Throws an Error whose text is `text` followed by `more`.
[[noreturn, gnu::cold]] void fail(rmw_ret_t code, const char* text, const char* more = "");

/// Throws if a call into ROS's own libraries failed, with the error text that it left.
void check_ros(rmw_ret_t result);

/// Sets rmw's error text from the exception being handled, and returns its code.
[[gnu::cold]] rmw_ret_t report_exception() noexcept;

/// Runs an entry point's body, which returns a code or, for success, nothing.
template <class Body>
rmw_ret_t guarded(Body&& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return RMW_RET_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_exception();
  }
}

/// Runs the body of an entry point that returns a handle.
template <class Body>
auto guarded_handle(Body&& body) noexcept {
  decltype(body()) handle = nullptr;
  guarded([&] { handle = body(); });
  return handle;
}

template <class T>
T* non_null(T* argument, const char* name, rmw_ret_t code = RMW_RET_INVALID_ARGUMENT) {
  if (argument == nullptr) {
    fail(code, name, " is null");
  }
  return argument;
}

/// The argument, which must not be null.
#define RMW_PETREL_ARG(argument) ::rmw_petrel::non_null(argument, #argument)

/// Checks that a handle is initialized and Petrel's.
template <class Handle>
Handle& ours(Handle* handle, const char* name) {
  const char* identifier = non_null(handle, name)->implementation_identifier;
  if (identifier == nullptr) {
    fail(RMW_RET_INVALID_ARGUMENT, name, " is not initialized");
  }
  if (identifier != kIdentifier) {
    fail(RMW_RET_INCORRECT_RMW_IMPLEMENTATION, name, " was not made by rmw_petrel");
  }
  return *handle;
}

/// An output argument, which must be zero-initialized.
template <class Output, class Check>
Output& zeroed(Output* output, Check check_zero) {
  if (check_zero(RMW_PETREL_ARG(output)) != RMW_RET_OK) {
    fail(RMW_RET_INVALID_ARGUMENT, "the output is not zero-initialized");
  }
  return *output;
}

rcutils_allocator_t& valid_allocator(rcutils_allocator_t* allocator);

/// A copy of `text` in the caller's memory.
char* duplicate(std::string_view text, const rcutils_allocator_t& allocator);

/// Runs `work`; if that throws, runs `undo` and lets the exception pass.
template <class Work, class Undo>
void or_undo(Work&& work, Undo&& undo) {
  try {
    work();
  } catch (...) {
    // The first failure is the one to report.
    guarded(undo);
    throw;
  }
}

}  // namespace rmw_petrel
