// The rmw calls that read the graph.
#include <rmw/get_node_info_and_types.h>
#include <rmw/get_service_names_and_types.h>
#include <rmw/get_topic_endpoint_info.h>
#include <rmw/get_topic_names_and_types.h>
#include <rmw/rmw.h>
#include <rmw/sanity_checks.h>

#include <algorithm>

#include "names.hpp"
#include "node.hpp"

namespace rmw_petrel {
namespace {

using NamedType = std::pair<std::string_view, std::string_view>;

/// Gives the name and type under which a DDS topic is listed, or an empty name to leave it out.
using Listing = NamedType (*)(std::string_view topic, const Graph::Profile& profile);

NamedType as_dds_topic(std::string_view topic, const Graph::Profile& profile) {
  return {topic, profile.type};
}

NamedType as_ros_topic(std::string_view topic, const Graph::Profile& profile) {
  return {ros_name(kMessages, topic), profile.message_type};
}

template <const Channel& channel>
NamedType as_service_half(std::string_view topic, const Graph::Profile& profile) {
  return {ros_name(channel, topic), profile.service_type};
}

NamedType as_service(std::string_view topic, const Graph::Profile& profile) {
  NamedType service = as_service_half<kRequests>(topic, profile);
  return service.first.empty() ? as_service_half<kReplies>(topic, profile) : service;
}

Listing topic_listing(bool no_demangle) { return no_demangle ? as_dds_topic : as_ros_topic; }

void init_strings(rcutils_string_array_t& strings, size_t size,
                  const rcutils_allocator_t& allocator) {
  if (rcutils_string_array_init(&strings, size, &allocator) != RCUTILS_RET_OK) {
    throw std::bad_alloc();
  }
}

void fill(const Graph::TopicTypes& topics, Listing listing, rcutils_allocator_t& allocator,
          rmw_names_and_types_t& out) {
  std::vector<NamedType> rows;
  rows.reserve(topics.size());
  for (const auto& [topic, profile] : topics) {
    if (const NamedType row = listing(topic, *profile); !row.first.empty()) {
      rows.push_back(row);
    }
  }
  if (rows.empty()) {
    return;
  }
  if (!std::is_sorted(rows.begin(), rows.end())) {
    std::sort(rows.begin(), rows.end());
  }
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());

  // The row at which each name begins, and then the end.
  std::vector<size_t> starts;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (row == 0 || rows[row].first != rows[row - 1].first) {
      starts.push_back(row);
    }
  }
  starts.push_back(rows.size());

  check_ros(rmw_names_and_types_init(&out, starts.size() - 1, &allocator));
  or_undo(
      [&] {
        for (size_t name = 0; name < out.names.size; ++name) {
          const NamedType* first = &rows[starts[name]];
          out.names.data[name] = duplicate(first->first, allocator);
          rcutils_string_array_t& types = out.types[name];
          init_strings(types, starts[name + 1] - starts[name], allocator);
          for (size_t type = 0; type < types.size; ++type) {
            types.data[type] = duplicate(first[type].second, allocator);
          }
        }
      },
      [&] { return rmw_names_and_types_fini(&out); });
}

rmw_ret_t list_all(const rmw_node_t* node, rcutils_allocator_t* allocator, Listing listing,
                   rmw_names_and_types_t* out) {
  return guarded([&] {
    Node::from(node).context()->read_graph([&](const Graph& graph) {
      fill(graph.topic_types(), listing, valid_allocator(allocator),
           zeroed(out, rmw_names_and_types_check_zero));
    });
  });
}

rmw_ret_t list_by_node(const rmw_node_t* node, rcutils_allocator_t* allocator, const char* name,
                       const char* namespace_, Role role, Listing listing,
                       rmw_names_and_types_t* out) {
  return guarded([&] {
    Context& context = *Node::from(node).context();
    valid_allocator(allocator);
    zeroed(out, rmw_names_and_types_check_zero);
    context.read_graph([&](const Graph& graph) {
      const auto topics =
          graph.topic_types(valid_namespace(namespace_), valid_node_name(name), role);
      if (!topics) {
        throw Error(RMW_RET_NODE_NAME_NON_EXISTENT, std::string("there is no node '") + name +
                                                        "' in namespace '" + namespace_ + "'");
      }
      fill(*topics, listing, *allocator, *out);
    });
  });
}

void fill(const Graph::EndpointInfo& endpoint, Role role, bool no_mangle,
          const rcutils_allocator_t& allocator, rmw_topic_endpoint_info_t& out) {
  const Graph::Profile& profile = *endpoint.profile;
  out.node_name = duplicate(endpoint.node_name, allocator);
  out.node_namespace = duplicate(endpoint.node_namespace, allocator);
  out.topic_type = duplicate(no_mangle ? profile.type : profile.message_type, allocator);
  out.topic_type_hash = profile.type_hash;
  out.endpoint_type = role == kWriter ? RMW_ENDPOINT_PUBLISHER : RMW_ENDPOINT_SUBSCRIPTION;
  out.qos_profile = profile.qos;
  endpoint.guid.write(out.endpoint_gid);
}

rmw_ret_t list_endpoints(const rmw_node_t* node, rcutils_allocator_t* allocator, const char* name,
                         bool no_mangle, Role role, rmw_topic_endpoint_info_array_t* out) {
  return guarded([&] {
    Context& context = *Node::from(node).context();
    valid_allocator(allocator);
    zeroed(out, rmw_topic_endpoint_info_array_check_zero);
    const std::string topic = dds_topic(kMessages, RMW_PETREL_ARG(name), no_mangle);
    context.read_graph([&](const Graph& graph) {
      const auto endpoints = graph.endpoints(topic, role);
      if (endpoints.empty()) {
        return;
      }
      check_ros(rmw_topic_endpoint_info_array_init_with_size(out, endpoints.size(), allocator));
      std::fill_n(out->info_array, out->size, rmw_get_zero_initialized_topic_endpoint_info());
      or_undo(
          [&] {
            for (size_t i = 0; i < endpoints.size(); ++i) {
              fill(endpoints[i], role, no_mangle, *allocator, out->info_array[i]);
            }
          },
          [&] { return rmw_topic_endpoint_info_array_fini(out, allocator); });
    });
  });
}

rmw_ret_t count_endpoints(const rmw_node_t* node, const Channel& channel, const char* name,
                          Role role, size_t* count) {
  return guarded([&] {
    Context& context = *Node::from(node).context();
    const std::string topic = dds_topic(channel, valid_topic_name(name));
    context.read_graph(
        [&](const Graph& graph) { *RMW_PETREL_ARG(count) = graph.count(topic, role); });
  });
}

using NodeColumn = std::pair<rcutils_string_array_t*, const char * Graph::NodeInfo::*>;

rmw_ret_t list_nodes(const rmw_node_t* node, std::initializer_list<NodeColumn> columns) {
  return guarded([&] {
    Context& context = *Node::from(node).context();
    for (const NodeColumn& column : columns) {
      zeroed(column.first, rmw_check_zero_rmw_string_array);
    }
    const rcutils_allocator_t allocator = rcutils_get_default_allocator();
    const auto fill_columns = [&](const Graph& graph) {
      const auto nodes = graph.nodes();
      for (const auto& [strings, field] : columns) {
        init_strings(*strings, nodes.size(), allocator);
        for (size_t i = 0; i < nodes.size(); ++i) {
          strings->data[i] = duplicate(nodes[i].*field, allocator);
        }
      }
    };
    or_undo([&] { context.read_graph(fill_columns); },
            [&] {
              for (const NodeColumn& column : columns) {
                check_ros(rcutils_string_array_fini(column.first));
              }
            });
  });
}

}  // namespace
}  // namespace rmw_petrel

using namespace rmw_petrel;

rmw_ret_t rmw_get_node_names(const rmw_node_t* node, rcutils_string_array_t* names,
                             rcutils_string_array_t* namespaces) {
  return list_nodes(node,
                    {{names, &Graph::NodeInfo::name}, {namespaces, &Graph::NodeInfo::namespace_}});
}

rmw_ret_t rmw_get_node_names_with_enclaves(const rmw_node_t* node, rcutils_string_array_t* names,
                                           rcutils_string_array_t* namespaces,
                                           rcutils_string_array_t* enclaves) {
  return list_nodes(node, {{names, &Graph::NodeInfo::name},
                           {namespaces, &Graph::NodeInfo::namespace_},
                           {enclaves, &Graph::NodeInfo::enclave}});
}

rmw_ret_t rmw_count_publishers(const rmw_node_t* node, const char* topic_name, size_t* count) {
  return count_endpoints(node, kMessages, topic_name, kWriter, count);
}

rmw_ret_t rmw_count_subscribers(const rmw_node_t* node, const char* topic_name, size_t* count) {
  return count_endpoints(node, kMessages, topic_name, kReader, count);
}

rmw_ret_t rmw_count_clients(const rmw_node_t* node, const char* service_name, size_t* count) {
  return count_endpoints(node, kReplies, service_name, kReader, count);
}

rmw_ret_t rmw_count_services(const rmw_node_t* node, const char* service_name, size_t* count) {
  return count_endpoints(node, kReplies, service_name, kWriter, count);
}

rmw_ret_t rmw_get_topic_names_and_types(const rmw_node_t* node, rcutils_allocator_t* allocator,
                                        bool no_demangle, rmw_names_and_types_t* out) {
  return list_all(node, allocator, topic_listing(no_demangle), out);
}

rmw_ret_t rmw_get_service_names_and_types(const rmw_node_t* node, rcutils_allocator_t* allocator,
                                          rmw_names_and_types_t* out) {
  return list_all(node, allocator, as_service, out);
}

rmw_ret_t rmw_get_subscriber_names_and_types_by_node(const rmw_node_t* node,
                                                     rcutils_allocator_t* allocator,
                                                     const char* name, const char* namespace_,
                                                     bool no_demangle, rmw_names_and_types_t* out) {
  return list_by_node(node, allocator, name, namespace_, kReader, topic_listing(no_demangle), out);
}

rmw_ret_t rmw_get_publisher_names_and_types_by_node(const rmw_node_t* node,
                                                    rcutils_allocator_t* allocator,
                                                    const char* name, const char* namespace_,
                                                    bool no_demangle, rmw_names_and_types_t* out) {
  return list_by_node(node, allocator, name, namespace_, kWriter, topic_listing(no_demangle), out);
}

rmw_ret_t rmw_get_service_names_and_types_by_node(const rmw_node_t* node,
                                                  rcutils_allocator_t* allocator, const char* name,
                                                  const char* namespace_,
                                                  rmw_names_and_types_t* out) {
  return list_by_node(node, allocator, name, namespace_, kReader, as_service_half<kRequests>, out);
}

rmw_ret_t rmw_get_client_names_and_types_by_node(const rmw_node_t* node,
                                                 rcutils_allocator_t* allocator, const char* name,
                                                 const char* namespace_,
                                                 rmw_names_and_types_t* out) {
  return list_by_node(node, allocator, name, namespace_, kReader, as_service_half<kReplies>, out);
}

rmw_ret_t rmw_get_publishers_info_by_topic(const rmw_node_t* node, rcutils_allocator_t* allocator,
                                           const char* topic_name, bool no_mangle,
                                           rmw_topic_endpoint_info_array_t* out) {
  return list_endpoints(node, allocator, topic_name, no_mangle, kWriter, out);
}

rmw_ret_t rmw_get_subscriptions_info_by_topic(const rmw_node_t* node,
                                              rcutils_allocator_t* allocator,
                                              const char* topic_name, bool no_mangle,
                                              rmw_topic_endpoint_info_array_t* out) {
  return list_endpoints(node, allocator, topic_name, no_mangle, kReader, out);
}
