#pragma once

#include <rmw/types.h>

#include "endpoint.hpp"

namespace rmw_petrel {

class Publisher : public Dependent, public Entity<Publisher, rmw_publisher_t> {
 public:
  static constexpr char kName[] = "publisher";

  Publisher(const Node& node, const char* name, const Topic& topic,
            std::shared_ptr<const MessageType> type, const rmw_publisher_options_t& options);
  ~Publisher() override { writer_.reset(); }

  const petrel_writer_t* writer() const { return writer_.get(); }
  const Endpoint& endpoint() const { return endpoint_; }
  void* lend() const;

  /// Calls one of the core's write functions on the writer.
  template <class Function, class... Arguments>
  void write(Function function, Arguments... arguments) const {
    endpoint_.write([&] { return function(writer(), arguments...); });
  }

 private:
  Owned<petrel_writer_t> writer_;
  Endpoint endpoint_;
  std::shared_ptr<const MessageType> type_;
  std::string name_;
};

}  // namespace rmw_petrel
