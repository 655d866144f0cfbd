// What one process of a workload can be. Each runs until it has reported, or until "stop".
#pragma once

#include "process.hpp"

namespace bench {

/// Times a message's trip to `pong` and back.
void ping(const Options& options);
void pong(const Options& options);

/// Times calls to `server`.
void client(const Options& options);
/// Times `rmw_init` to the first reply from `server`, and then the shutdown.
void first_call(const Options& options);
void server(const Options& options);

/// Publishes as fast as the rmw allows, to `drain`.
void flood(const Options& options);
void drain(const Options& options);

/// Publishes images at a fixed rate, to `viewer`s that report their age.
void camera(const Options& options);
void viewer(const Options& options);

/// Times borrowing and publishing a loaned message, which `loan_reader` takes.
void loan_writer(const Options& options);
void loan_reader(const Options& options);

/// Times new subscriptions until they have the whole history that `latch` holds.
void late_joiner(const Options& options);
void latch(const Options& options);

/// Times serializing and deserializing one message.
void codec(const Options& options);

/// One of many processes that start together, wait for the whole graph, and then idle.
void crowd_member(const Options& options);
/// Times creating, querying and destroying many endpoints.
void entities(const Options& options);

/// What the machine can do with no middleware.
void futex_floor(const Options& options);
void memcpy_floor(const Options& options);
void udp_ping(const Options& options);
void udp_burst(const Options& options);
void udp_sink(const Options& options);
void udp_pong(const Options& options);

}  // namespace bench
