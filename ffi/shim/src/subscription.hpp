#pragma once

#include <rmw/types.h>

#include "endpoint.hpp"

namespace rmw_petrel {

class Subscription : public Dependent, public Entity<Subscription, rmw_subscription_t> {
 public:
  static constexpr char kName[] = "subscription";

  Subscription(const Node& node, const char* name, const Topic& topic,
               const rmw_subscription_options_t& options);
  ~Subscription() override { reader_.reset(); }

  const petrel_reader_t* reader() const { return reader_.get(); }
  const Endpoint& endpoint() const { return endpoint_; }
  petrel_wait_entry_t wait_entry() const { return endpoint_.wait_entry(PETREL_DATA_AVAILABLE); }

 private:
  Owned<petrel_reader_t> reader_;
  Endpoint endpoint_;
  std::string name_;
};

}  // namespace rmw_petrel
