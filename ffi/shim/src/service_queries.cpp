// The rmw calls that list the clients and servers of a service.
#include "distro.hpp"

#if RMW_PETREL_SINCE_LYRICAL

#include <arpa/inet.h>
#include <rmw/get_service_endpoint_info.h>

#include <algorithm>
#include <tuple>

#include "names.hpp"
#include "node.hpp"

namespace rmw_petrel {
namespace {

using Half = Graph::EndpointInfo;
/// A client or a server, by Role.
using Halves = std::array<Half, 2>;

auto owner_of(const Half& half) {
  return std::tuple(half.guid.prefix, std::string_view(half.node_namespace),
                    std::string_view(half.node_name));
}

/// Nothing announces which reader and writer belong together, so those of a node are paired in the
/// order of their creation. One whose other half is not yet discovered is left out.
std::vector<Halves> pair_halves(std::vector<Half> readers, std::vector<Half> writers) {
  for (auto* halves : {&readers, &writers}) {
    std::sort(halves->begin(), halves->end(), [](const Half& first, const Half& second) {
      return std::pair(owner_of(first), ntohl(first.guid.entity)) <
             std::pair(owner_of(second), ntohl(second.guid.entity));
    });
  }
  std::vector<Halves> pairs;
  auto reader = readers.begin(), writer = writers.begin();
  while (reader != readers.end() && writer != writers.end()) {
    if (owner_of(*reader) == owner_of(*writer)) {
      pairs.push_back({*reader++, *writer++});
    } else {
      ++(owner_of(*reader) < owner_of(*writer) ? reader : writer);
    }
  }
  return pairs;
}

template <class Element>
void allocate_array(Element*& array, size_t size, const rcutils_allocator_t& allocator) {
  array = static_cast<Element*>(allocator.zero_allocate(size, sizeof(Element), allocator.state));
  if (array == nullptr) {
    throw std::bad_alloc();
  }
}

void describe(const Halves& halves, rmw_endpoint_type_t kind, const rcutils_allocator_t& allocator,
              rmw_service_endpoint_info_t& out) {
  static_assert(kReader == 0, "rmw wants the reader first");
  const Half& reader = halves[kReader];
  out.node_name = duplicate(reader.node_name, allocator);
  out.node_namespace = duplicate(reader.node_namespace, allocator);
  out.service_type = duplicate(reader.profile->service_type, allocator);
  out.service_type_hash = reader.profile->service_hash;
  out.endpoint_type = kind;
  out.endpoint_count = halves.size();
  allocate_array(out.endpoint_gids, halves.size(), allocator);
  allocate_array(out.qos_profiles, halves.size(), allocator);
  for (size_t i = 0; i < halves.size(); ++i) {
    halves[i].guid.write(out.endpoint_gids[i]);
    out.qos_profiles[i] = halves[i].profile->qos;
  }
}

rmw_ret_t list_service_ends(const rmw_node_t* node, rcutils_allocator_t* allocator,
                            const char* name, bool no_mangle, rmw_endpoint_type_t kind,
                            rmw_service_endpoint_info_array_t* out) {
  return guarded([&] {
    Context& context = *Node::from(node).context();
    valid_allocator(allocator);
    RMW_PETREL_ARG(name);
    zeroed(out, rmw_service_endpoint_info_array_check_zero);
    if (no_mangle) {
      fail(RMW_RET_INVALID_ARGUMENT, "a service has no DDS name: ask for its two topics instead");
    }
    const bool serves = kind == RMW_ENDPOINT_SERVER;
    context.read_graph([&](const Graph& graph) {
      const auto pairs =
          pair_halves(graph.endpoints(dds_topic(serves ? kRequests : kReplies, name), kReader),
                      graph.endpoints(dds_topic(serves ? kReplies : kRequests, name), kWriter));
      if (pairs.empty()) {
        return;
      }
      check_ros(rmw_service_endpoint_info_array_init_with_size(out, pairs.size(), allocator));
      or_undo(
          [&] {
            for (size_t i = 0; i < pairs.size(); ++i) {
              describe(pairs[i], kind, *allocator, out->info_array[i]);
            }
          },
          [&] { return rmw_service_endpoint_info_array_fini(out, allocator); });
    });
  });
}

}  // namespace
}  // namespace rmw_petrel

rmw_ret_t rmw_get_clients_info_by_service(const rmw_node_t* node, rcutils_allocator_t* allocator,
                                          const char* name, bool no_mangle,
                                          rmw_service_endpoint_info_array_t* out) {
  return rmw_petrel::list_service_ends(node, allocator, name, no_mangle, RMW_ENDPOINT_CLIENT, out);
}

rmw_ret_t rmw_get_servers_info_by_service(const rmw_node_t* node, rcutils_allocator_t* allocator,
                                          const char* name, bool no_mangle,
                                          rmw_service_endpoint_info_array_t* out) {
  return rmw_petrel::list_service_ends(node, allocator, name, no_mangle, RMW_ENDPOINT_SERVER, out);
}

#endif
