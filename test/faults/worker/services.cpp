// A server that echoes, and clients that each call it once.
#include <list>
#include <petrel_bench/srv/echo.hpp>
#include <rosidl_typesupport_cpp/service_type_support.hpp>

#include "activity.hpp"

namespace faults {
namespace {

using petrel_bench::srv::Echo;

const rosidl_service_type_support_t* echo_type() {
  return rosidl_typesupport_cpp::get_service_type_support_handle<Echo>();
}

auto new_client(const Activity& activity) {
  return activity.own(RMW(rmw_create_client)(activity.node, echo_type(), activity.topic().c_str(),
                                             &rmw_qos_profile_services_default),
                      RMW(rmw_destroy_client));
}

class Caller {
 public:
  explicit Caller(Activity& activity) : activity_(activity), client_(new_client(activity)) {}

  /// Calls as soon as the server is available. Returns true once the reply has come.
  bool advance() {
    if (request_.data.empty()) {
      bool is_available = false;
      RMW_OK(rmw_service_server_is_available, activity_.node, client_.get(), &is_available);
      if (!is_available) return false;
      request_.data.resize(activity_.options.number("size", 64));
      fill(request_.data.data(), request_.data.size(), new_writer_id(), 0);
      int64_t sequence = 0;
      RMW_OK(rmw_send_request, client_.get(), &request_, &sequence);
      activity_.add("sent");
    }
    Echo::Response response;
    rmw_service_info_t info;
    bool taken = false;
    RMW_OK(rmw_take_response, client_.get(), &info, &response, &taken);
    if (taken) activity_.add(response.data == request_.data ? "received" : "damaged");
    return taken;
  }

 private:
  Activity& activity_;
  decltype(new_client(activity_)) client_;
  Echo::Request request_;
};

}  // namespace

void serve(Activity& activity) {
  const auto service =
      activity.own(RMW(rmw_create_service)(activity.node, echo_type(), activity.topic().c_str(),
                                           &rmw_qos_profile_services_default),
                   RMW(rmw_destroy_service));
  while (!activity.is_stopping()) {
    Echo::Request request;
    rmw_service_info_t info;
    bool taken = false;
    RMW_OK(rmw_take_request, service.get(), &info, &request, &taken);
    if (!taken) {
      activity.wait(nullptr, service.get());
      continue;
    }
    Stamp stamp;
    activity.add(read_stamp(request.data.data(), request.data.size(), stamp) ? "received"
                                                                             : "damaged");
    Echo::Response response;
    response.data = std::move(request.data);
    RMW_OK(rmw_send_response, service.get(), &info.request_id, &response);
  }
}

/// Each tick makes option `together` new clients, and waits for all their replies.
void call(Activity& activity) {
  while (activity.tick()) {
    std::list<Caller> callers;
    for (int64_t left = activity.options.number("together", 1); left > 0; --left) {
      callers.emplace_back(activity);
    }
    while (!callers.empty() && !activity.is_stopping()) {
      sleep_until(now() + 2 * kMillisecond);
      callers.remove_if([](Caller& caller) { return caller.advance(); });
    }
  }
}

}  // namespace faults
