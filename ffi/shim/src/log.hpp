#pragma once

namespace rmw_petrel {

inline constexpr char kLogger[] = "rmw_petrel";

/// Sends the core's log to rcutils, at the level that the `rmw_petrel` logger has now.
void connect_log();

}  // namespace rmw_petrel
