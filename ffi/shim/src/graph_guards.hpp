#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "graph.hpp"
#include "guard_condition.hpp"

namespace rmw_petrel {

/// The graph guards of a context's nodes. A guard stays triggered until a wait reports it, so a run
/// of changes triggers them once, however many nodes there are. Use it under the graph's lock.
class GraphGuards {
 public:
  bool empty() const { return guards_.empty(); }

  /// The guard starts triggered: its own node is news.
  void add(Graph::NodeId node, GuardCondition& guard) {
    guards_.emplace(node, &guard);
    guard.set_when_reported(any_reported_);
    guard.trigger();
  }

  void remove(Graph::NodeId node) { guards_.erase(node); }

  /// A wait that has cleared its guard but not yet set the flag is passed over. It has not returned
  /// either, so its caller will see this change.
  void trigger() {
    if (any_reported_->exchange(false)) {
      for (const auto& [node, guard] : guards_) {
        guard->trigger();
      }
    }
  }

 private:
  std::map<Graph::NodeId, const GuardCondition*> guards_;
  /// Shared, as a client can keep a guard for longer than the context lives.
  std::shared_ptr<std::atomic<bool>> any_reported_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace rmw_petrel
