#include <rmw/init_options.h>

#include "error.hpp"

namespace rmw_petrel {
namespace {

void require_blank(const rmw_init_options_t* options) {
  if (RMW_PETREL_ARG(options)->implementation_identifier != nullptr) {
    fail(RMW_RET_INVALID_ARGUMENT, "the init options are already initialized");
  }
}

void release_options(rmw_init_options_t& options) {
  const rcutils_allocator_t& allocator = valid_allocator(&options.allocator);
  allocator.deallocate(options.enclave, allocator.state);
  options.enclave = nullptr;
  check_ros(rmw_security_options_fini(&options.security_options, &allocator));
  check_ros(rmw_discovery_options_fini(&options.discovery_options));
  options = rmw_get_zero_initialized_init_options();
}

rmw_init_options_t copy_options(const rmw_init_options_t& source) {
  rmw_init_options_t copy = source;
  rcutils_allocator_t& allocator = valid_allocator(&copy.allocator);
  copy.enclave = nullptr;
  copy.security_options = rmw_get_zero_initialized_security_options();
  copy.discovery_options = rmw_get_zero_initialized_discovery_options();
  or_undo(
      [&] {
        check_ros(rmw_discovery_options_copy(&source.discovery_options, &allocator,
                                             &copy.discovery_options));
        check_ros(rmw_security_options_copy(&source.security_options, &allocator,
                                            &copy.security_options));
        if (source.enclave != nullptr) {
          copy.enclave = duplicate(source.enclave, allocator);
        }
      },
      [&] { release_options(copy); });
  return copy;
}

}  // namespace
}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_init_options_init(rmw_init_options_t* options, rcutils_allocator_t allocator) {
  return guarded([&] {
    require_blank(options);
    rmw_init_options_t fresh = rmw_get_zero_initialized_init_options();
    fresh.implementation_identifier = kIdentifier;
    fresh.allocator = valid_allocator(&allocator);
    fresh.domain_id = RMW_DEFAULT_DOMAIN_ID;
    fresh.security_options = rmw_get_default_security_options();
    check_ros(rmw_discovery_options_init(&fresh.discovery_options, 0, &allocator));
    *options = fresh;
  });
}

rmw_ret_t rmw_init_options_copy(const rmw_init_options_t* source, rmw_init_options_t* destination) {
  return guarded([&] {
    ours(source, "source");
    require_blank(destination);
    *destination = copy_options(*source);
  });
}

rmw_ret_t rmw_init_options_fini(rmw_init_options_t* options) {
  return guarded([&] { release_options(ours(options, "options")); });
}
