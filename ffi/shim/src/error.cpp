#include "error.hpp"

#include <rcutils/strdup.h>
#include <rmw/error_handling.h>

namespace rmw_petrel {
namespace {

rmw_ret_t report(rmw_ret_t code, const char* text) {
  rmw_reset_error();
  RMW_SET_ERROR_MSG(text);
  return code;
}

}  // namespace

void fail(rmw_ret_t code, const char* text, const char* more) {
  throw Error(code, std::string(text) + more);
}

void check_ros(rmw_ret_t result) {
  if (result != RMW_RET_OK) {
    const Error error(result, rmw_get_error_string().str);
    rmw_reset_error();
    throw error;
  }
}

rmw_ret_t report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return report(RMW_RET_BAD_ALLOC, "out of memory");
  } catch (const std::exception& error) {
    return report(RMW_RET_ERROR, error.what());
  } catch (...) {
    return report(RMW_RET_ERROR, "unknown exception");
  }
}

rcutils_allocator_t& valid_allocator(rcutils_allocator_t* allocator) {
  if (!rcutils_allocator_is_valid(allocator)) {
    fail(RMW_RET_INVALID_ARGUMENT, "allocator is not valid");
  }
  return *allocator;
}

char* duplicate(std::string_view text, const rcutils_allocator_t& allocator) {
  char* copy = rcutils_strndup(text.data(), text.size(), allocator);
  if (copy == nullptr) {
    throw std::bad_alloc();
  }
  return copy;
}

}  // namespace rmw_petrel
