// The rmw calls for contexts, and for what the library says of itself.
#include <rmw/features.h>
#include <rmw/rmw.h>

#include "context.hpp"
#include "log.hpp"

using namespace rmw_petrel;

namespace {

void delete_unless_forked(Context* context) {
  if (!context->is_forked()) {
    delete context;
  }
}

}  // namespace

rmw_ret_t rmw_init(const rmw_init_options_t* options, rmw_context_t* context) {
  return guarded([&] {
    RMW_PETREL_ARG(context);
    non_null(ours(options, "options").enclave, "options->enclave");
    if (context->implementation_identifier != nullptr) {
      fail(RMW_RET_INVALID_ARGUMENT, "the context is already initialized");
    }
    connect_log();

    rmw_context_t fresh = rmw_get_zero_initialized_context();
    fresh.instance_id = options->instance_id;
    fresh.implementation_identifier = kIdentifier;
    fresh.actual_domain_id = options->domain_id == RMW_DEFAULT_DOMAIN_ID ? 0 : options->domain_id;
    auto impl = std::make_unique<rmw_context_impl_t>();
    impl->context.reset(new Context(*options, fresh.actual_domain_id), delete_unless_forked);
    check_ros(rmw_init_options_copy(options, &fresh.options));
    fresh.impl = impl.release();
    *context = fresh;
  });
}

rmw_ret_t rmw_shutdown(rmw_context_t* context) {
  return guarded([&] { Context::from(context)->shut_down(); });
}

rmw_ret_t rmw_context_fini(rmw_context_t* context) {
  return guarded([&] {
    if (!Context::from(context)->is_shut_down()) {
      fail(RMW_RET_INVALID_ARGUMENT, "the context has not been shut down");
    }
    Context::from(context)->leave_domain();
    const rmw_ret_t result = rmw_init_options_fini(&context->options);
    delete context->impl;
    *context = rmw_get_zero_initialized_context();
    return result;
  });
}

const char* rmw_get_implementation_identifier() { return kIdentifier; }

bool rmw_feature_supported(rmw_feature_t feature) {
  return feature == RMW_FEATURE_MESSAGE_INFO_PUBLICATION_SEQUENCE_NUMBER ||
         feature == RMW_FEATURE_MESSAGE_INFO_RECEPTION_SEQUENCE_NUMBER ||
         feature == RMW_MIDDLEWARE_CAN_TAKE_DYNAMIC_MESSAGE;
}
