#pragma once

#include <rmw/init.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "core.hpp"
#include "graph.hpp"
#include "graph_guards.hpp"

namespace rmw_petrel {

class Dependent;
using Dependents = std::unordered_set<Dependent*>;

/// A participant, and the graph as it sees it. Nodes and endpoints share its ownership, so they can
/// be destroyed before or after its handle.
class Context {
 public:
  /// Checks that the handle is one of ours.
  static const std::shared_ptr<Context>& from(const rmw_context_t* context);

  Context(const rmw_init_options_t& options, size_t domain);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { leave_domain(); }

  /// Leaves the domain, unless nodes remain: their callbacks may still be running, and a service
  /// that shuts its own process down must be able to reply. A write that may be waiting for room is
  /// always released, by leaving.
  void shut_down();
  /// Delivers what is unacknowledged, briefly, and ends the participant's thread.
  void leave_domain() const noexcept { petrel_participant_shutdown(participant()); }
  bool is_shut_down() const { return shut_down_; }
  /// In a forked child, the graph may be locked or half changed, and must not be touched.
  bool is_forked() const { return petrel_participant_is_forked(participant()); }

  const petrel_participant_t* participant() const { return participant_.get(); }
  const petrel_publisher_t* publisher() const { return publisher_.get(); }
  const petrel_subscriber_t* subscriber() const { return subscriber_.get(); }

  /// Runs a write that can wait for room, unless the context has been shut down.
  template <class Write>
  petrel_result_t write_until_shutdown(Write&& write) {
    // Either this sees the shutdown, or the shutdown sees this.
    ++blocking_writes_;
    const petrel_result_t result = shut_down_ ? PETREL_CLOSED : write();
    --blocking_writes_;
    return result;
  }

  template <class Reader>
  void read_graph(Reader&& reader) {
    const auto lock = lock_graph();
    reader(std::as_const(graph_));
  }

  /// `graph_guard` is triggered on every change of the graph, until the node is removed.
  Graph::NodeId add_node(const char* namespace_, const char* name, GuardCondition& graph_guard);
  /// For the last node, returns the dependents that are left.
  Dependents remove_node(Graph::NodeId node) noexcept;
  void add_dependent(Dependent* dependent);
  void remove_dependent(Dependent* dependent) noexcept;
  void add_endpoint(Graph::NodeId node, const Announcement& announcement);
  void remove_endpoint(const Guid& guid, Role role) noexcept;

 private:
  void join_domain(const rmw_init_options_t& options, size_t domain);
  void open_discovery_info(const char* enclave);
  std::unique_lock<std::mutex> lock_graph();
  template <class Change>
  void change_own_entities(Change&& change);

  // These run on the participant's thread.
  void on_discovery(const petrel_discovery_event_t* events, size_t count);
  void apply(const petrel_discovery_event_t& event);
  void note_lost(const Prefix& participant);
  void note_found(const Prefix& participant);
  void receive_discovery_info();
  void send_discovery_info();

  std::mutex mutex_;
  Graph graph_;
  GraphGuards graph_guards_;
  Dependents dependents_;
  /// Node lists that came before their participant was reported found, or after it was lost. They
  /// wait for one batch of events.
  std::map<Prefix, DiscoveryInfo> strays_;
  /// Other vendors' participants that were lost lately, newest first.
  std::vector<Prefix> lost_;
  bool own_entities_changed_ = false;

  Prefix prefix_{};
  /// The participant's callbacks can run before the handles below are set.
  std::atomic<bool> is_open_{false};
  std::atomic<bool> shut_down_{false};
  std::atomic<size_t> blocking_writes_{0};
  Owned<petrel_participant_t> participant_;
  Owned<petrel_publisher_t> publisher_;
  Owned<petrel_subscriber_t> subscriber_;
  Owned<petrel_writer_t> info_writer_;
  Owned<petrel_reader_t> info_reader_;
};

}  // namespace rmw_petrel

struct rmw_context_impl_s {
  std::shared_ptr<rmw_petrel::Context> context;
};
