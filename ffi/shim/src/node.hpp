#pragma once

#include <rmw/types.h>

#include <memory>
#include <string>

#include "context.hpp"
#include "guard_condition.hpp"

namespace rmw_petrel {

class Node : public Entity<Node, rmw_node_t> {
 public:
  static constexpr char kName[] = "node";

  Node(rmw_context_t* context, const char* name, const char* node_namespace);
  ~Node();

  const std::shared_ptr<Context>& context() const { return context_; }
  const std::shared_ptr<GuardCondition>& graph_guard() const { return graph_guard_; }
  Graph::NodeId id() const { return id_; }

 private:
  std::shared_ptr<Context> context_;
  std::string name_;
  std::string namespace_;
  std::shared_ptr<GuardCondition> graph_guard_;
  Graph::NodeId id_;
};

/// A publisher, subscription, client or service. As on Fast DDS, one that is never destroyed ends
/// with the last node of its context. rclpy leaves a service behind for each node, which would
/// otherwise stay in the graph, and keep the context's sockets and memory for good.
class Dependent {
 public:
  explicit Dependent(const Node& node) : context_(node.context()) { context_->add_dependent(this); }
  Dependent(const Dependent&) = delete;
  Dependent& operator=(const Dependent&) = delete;
  virtual ~Dependent() { context_->remove_dependent(this); }

 private:
  std::shared_ptr<Context> context_;
};

/// The body of rmw_destroy_publisher and its like.
template <class Owner, class Handle>
rmw_ret_t destroy_on_node(const rmw_node_t* node, const Handle* handle) {
  return guarded([&] {
    Node::from(node);
    delete &Owner::from(handle);
  });
}

}  // namespace rmw_petrel
