#pragma once

#include "service_topics.hpp"

namespace rmw_petrel {

class Client : public Dependent, public Entity<Client, rmw_client_t> {
 public:
  static constexpr char kName[] = "client";

  Client(const Node& node, const char* name, const ServiceTopics& topics);
  ~Client() override { client_.reset(); }

  /// Returns the number that the reply will carry.
  int64_t send(const void* request);

  const petrel_client_t* core() const { return client_.get(); }
  const Endpoint& requests() const { return requests_; }
  const Endpoint& replies() const { return replies_; }
  petrel_wait_entry_t wait_entry() const { return replies_.wait_entry(PETREL_DATA_AVAILABLE); }

 private:
  /// Triggered when a server comes or goes, which can be later than the graph shows it.
  std::shared_ptr<GuardCondition> graph_guard_;
  Owned<petrel_client_t> client_;
  Endpoint replies_;
  Endpoint requests_;
  std::string name_;
  /// Requests made outside the domain go nowhere, but callers still need distinct numbers.
  std::atomic<int64_t> last_unsent_{0};
};

}  // namespace rmw_petrel
