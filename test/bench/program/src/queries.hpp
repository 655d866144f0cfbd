// Graph queries, each reduced to the number of things that it found.
#pragma once

#include <rmw/error_handling.h>
#include <rmw/get_node_info_and_types.h>
#include <rmw/names_and_types.h>

#include "session.hpp"

namespace bench {

/// Runs `query(allocator, result)` and counts the names. A node not known yet has none.
template <class Query>
size_t count_names(Query&& query) {
  rcutils_allocator_t allocator = rcutils_get_default_allocator();
  rmw_names_and_types_t found = rmw_get_zero_initialized_names_and_types();
  const rmw_ret_t result = query(&allocator, &found);
  if (result == RMW_RET_NODE_NAME_NON_EXISTENT) {
    rmw_reset_error();
    return 0;
  }
  const size_t count = found.names.size;
  check(result == RMW_RET_OK && rmw_names_and_types_fini(&found) == RMW_RET_OK, "graph query");
  return count;
}

/// The number of topics that a node publishes, plus the number that it subscribes to.
inline size_t endpoints_of(const rmw_node_t* asker, const std::string& node) {
  size_t count = 0;
  for (const auto query : {RMW(rmw_get_publisher_names_and_types_by_node),
                           RMW(rmw_get_subscriber_names_and_types_by_node)}) {
    count += count_names([&](auto* allocator, auto* found) {
      return query(asker, allocator, node.c_str(), "/", false, found);
    });
  }
  return count;
}

}  // namespace bench
