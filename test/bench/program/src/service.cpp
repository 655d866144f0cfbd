#include <petrel_bench/srv/echo.hpp>
#include <rosidl_typesupport_cpp/service_type_support.hpp>

#include "executor.hpp"
#include "roles.hpp"
#include "samples.hpp"

namespace bench {
namespace {

using petrel_bench::srv::Echo;

const rosidl_service_type_support_t* echo_type() {
  return rosidl_typesupport_cpp::get_service_type_support_handle<Echo>();
}

/// A node with a client, connected as rclcpp's `wait_for_service` does it.
class Caller {
 public:
  explicit Caller(const Options& options) {
    request_.data.resize(options.number("size", 64));
    fill_bytes(request_.data.data(), request_.data.size());
    // A match can follow the graph event that announced it, so look again after a millisecond.
    constexpr rmw_time_t kLookAgain{0, kMillisecond};
    void* graph_guard = RMW(rmw_node_get_graph_guard_condition)(session_.node())->data;
    const auto graph = wait_set_executor(session_, {{}, {}, {}, {graph_guard}}, &kLookAgain);
    if (!available()) graph->wait_and([this] { return available(); });
  }

  Nanos call(uint64_t label) {
    request_.label = label;
    label_bytes(request_.data.data(), request_.data.size(), label);
    int64_t sequence = 0;
    rmw_service_info_t info{};
    const Nanos start = now();
    RMW_OK(rmw_send_request, client_, &request_, &sequence);
    executor_->wait_and([&] {
      bool taken = false;
      RMW_OK(rmw_take_response, client_, &info, &response_, &taken);
      return taken;
    });
    const Nanos elapsed = now() - start;
    require(info.request_id.sequence_number == sequence && response_.label == label &&
                response_.data == request_.data,
            "the response does not answer the request");
    return elapsed;
  }

 private:
  bool available() {
    bool result = false;
    RMW_OK(rmw_service_server_is_available, session_.node(), client_, &result);
    return result;
  }

  Session session_{"client"};
  rmw_client_t* client_ = session_.client(echo_type(), "/echo");
  std::unique_ptr<Executor> executor_ = wait_set_executor(session_, {{}, {}, {client_->data}, {}});
  Echo::Request request_;
  Echo::Response response_;
};

}  // namespace

void client(const Options& options) {
  Caller caller(options);
  measure(options, [&](uint64_t label) { return caller.call(label); });
}

void first_call(const Options& options) {
  const Nanos start = now();
  auto caller = std::make_unique<Caller>(options);
  caller->call(1);
  const Nanos answered = now();
  caller.reset();
  report("result", {{"first reply", {answered - start}}, {"shutdown", {now() - answered}}});
}

void server(const Options&) {
  Session session("server");
  rmw_service_t* service = session.service(echo_type(), "/echo");
  const auto executor = wait_set_executor(session, {{}, {service->data}, {}, {}});
  Echo::Request request;
  Echo::Response response;
  report("ready");
  while (executor->wait()) {
    bool taken = false;
    rmw_service_info_t info{};
    RMW_OK(rmw_take_request, service, &info, &request, &taken);
    if (!taken) continue;
    response.label = request.label;
    response.data = request.data;
    RMW_OK(rmw_send_response, service, &info.request_id, &response);
  }
}

}  // namespace bench
