#include "node.hpp"

#include <rmw/rmw.h>

#include "log.hpp"
#include "names.hpp"

namespace rmw_petrel {

Node::Node(rmw_context_t* context, const char* name, const char* node_namespace)
    : context_(Context::from(context)),
      name_(valid_node_name(name)),
      namespace_(valid_namespace(node_namespace)),
      graph_guard_(std::make_shared<GuardCondition>(context)),
      id_(context_->add_node(node_namespace, name, *graph_guard_)) {
  handle_.name = name_.c_str();
  handle_.namespace_ = namespace_.c_str();
  handle_.context = context;
}

Node::~Node() {
  for (const Dependent* abandoned : context_->remove_node(id_)) {
    delete abandoned;
  }
}

}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_node_t* rmw_create_node(rmw_context_t* context, const char* name, const char* namespace_) {
  return guarded_handle([&] {
    if (Context::from(context)->is_shut_down()) {
      fail(RMW_RET_ERROR, "the context has been shut down");
    }
    // rcl applies --log-level after rmw_init.
    connect_log();
    return (new Node(context, name, namespace_))->handle();
  });
}

rmw_ret_t rmw_destroy_node(rmw_node_t* node) {
  return guarded([&] { delete &Node::from(node); });
}

const rmw_guard_condition_t* rmw_node_get_graph_guard_condition(const rmw_node_t* node) {
  return guarded_handle([&] { return Node::from(node).graph_guard()->handle(); });
}
