#pragma once

#include "service_topics.hpp"

namespace rmw_petrel {

class Service : public Dependent, public Entity<Service, rmw_service_t> {
 public:
  static constexpr char kName[] = "service";

  Service(const Node& node, const char* name, const ServiceTopics& topics);
  ~Service() override { server_.reset(); }

  const petrel_server_t* core() const { return server_.get(); }
  const Endpoint& requests() const { return requests_; }
  const Endpoint& replies() const { return replies_; }
  petrel_wait_entry_t wait_entry() const { return requests_.wait_entry(PETREL_DATA_AVAILABLE); }

 private:
  Owned<petrel_server_t> server_;
  Endpoint requests_;
  Endpoint replies_;
  std::string name_;
};

}  // namespace rmw_petrel
