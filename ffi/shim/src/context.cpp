#include "context.hpp"

#include <rcutils/logging_macros.h>
#include <rmw/error_handling.h>
#include <rmw/qos_profiles.h>
#include <rmw_dds_common/msg/detail/participant_entities_info__functions.h>

#include <algorithm>

#include "distro.hpp"
#include "log.hpp"
#include "qos.hpp"
#include "security.hpp"
#include "topic.hpp"

namespace rmw_petrel {
namespace {

petrel_range_t discovery_range(const rmw_init_options_t& options) {
  if (is_localhost_only(options)) {
    return PETREL_RANGE_LOCALHOST;
  }
  switch (options.discovery_options.automatic_discovery_range) {
    case RMW_AUTOMATIC_DISCOVERY_RANGE_OFF:
      return PETREL_RANGE_OFF;
    case RMW_AUTOMATIC_DISCOVERY_RANGE_LOCALHOST:
      return PETREL_RANGE_LOCALHOST;
    case RMW_AUTOMATIC_DISCOVERY_RANGE_SUBNET:
    case RMW_AUTOMATIC_DISCOVERY_RANGE_SYSTEM_DEFAULT:
      return PETREL_RANGE_SUBNET;
    default:
      fail(RMW_RET_INVALID_ARGUMENT, "the automatic discovery range is not set");
  }
}

/// rcl splits ROS_STATIC_PEERS at semicolons alone, and leaves commas and white space in.
std::vector<std::string> static_peers(const rmw_init_options_t& options) {
  std::vector<std::string> peers;
  if (!is_localhost_only(options) && discovery_range(options) != PETREL_RANGE_OFF) {
    for (size_t i = 0; i < options.discovery_options.static_peers_count; ++i) {
      std::string text = options.discovery_options.static_peers[i].peer_address;
      char* rest = text.data();
      while (const char* peer = strtok_r(rest, ", \t\r\n", &rest)) {
        peers.emplace_back(peer);
      }
    }
  }
  return peers;
}

Topic discovery_info_topic(rmw_qos_history_policy_t history) {
  rmw_qos_profile_t qos = from_core(petrel_qos_default());
  qos.history = history;
  qos.durability = RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL;
  qos.avoid_ros_namespace_conventions = true;
  return {kMessages,
          "ros_discovery_info",
          qos,
          dds_message_type("rmw_dds_common/msg/ParticipantEntitiesInfo"),
          *rmw_dds_common__msg__ParticipantEntitiesInfo__get_type_hash(nullptr),
          nullptr};
}

/// For work that has no caller to report a failure to.
template <class Work>
void update_or_log(Work&& work) noexcept {
  if (guarded(work) != RMW_RET_OK) {
    RCUTILS_LOG_ERROR_NAMED(kLogger, "the graph was not updated: %s", rmw_get_error_string().str);
    rmw_reset_error();
  }
}

}  // namespace

const std::shared_ptr<Context>& Context::from(const rmw_context_t* context) {
  return non_null(ours(context, "context").impl, "context->impl")->context;
}

Context::Context(const rmw_init_options_t& options, size_t domain) {
  join_domain(options, domain);
  or_undo([&] { open_discovery_info(options.enclave); }, [&] { leave_domain(); });
}

void Context::shut_down() {
  shut_down_ = true;
  if (is_forked()) {
    return;
  }
  auto lock = lock_graph();
  const bool has_nodes = !graph_guards_.empty();
  lock.unlock();
  if (!has_nodes || blocking_writes_ > 0) {
    leave_domain();
  }
}

void Context::join_domain(const rmw_init_options_t& options, size_t domain) {
  if (domain > UINT32_MAX) {
    throw Error(RMW_RET_INVALID_ARGUMENT, "domain id " + std::to_string(domain) + " is too high");
  }
  const std::vector<std::string> peer_names = static_peers(options);
  std::vector<const char*> peers;
  for (const std::string& name : peer_names) {
    peers.push_back(name.c_str());
  }
  const std::string user_data = std::string("enclave=") + options.enclave + ";";
  const Enclave enclave(options.security_options);
  petrel_participant_config_t config{};
  config.security = enclave.files();
  config.domain = static_cast<uint32_t>(domain);
  config.range = discovery_range(options);
  config.static_peers = {peers.data(), peers.size()};
  config.name = options.enclave;
  config.user_data = as_bytes(user_data);
  config.context = this;
  config.on_discovery = [](void* self, const petrel_discovery_event_t* events, size_t count) {
    update_or_log([&] { static_cast<Context*>(self)->on_discovery(events, count); });
  };
  config.on_flush = [](void* self) {
    update_or_log([&] { static_cast<Context*>(self)->send_discovery_info(); });
    update_or_log([&] { static_cast<Context*>(self)->receive_discovery_info(); });
  };
  participant_ = create<petrel_participant_t>(petrel_participant_new, &config);
}

void Context::open_discovery_info(const char* enclave) {
  publisher_ = create<petrel_publisher_t>(petrel_publisher_new, participant(), nullptr);
  subscriber_ = create<petrel_subscriber_t>(petrel_subscriber_new, participant(), nullptr);

  // A reader that announces no type hash is Humble's, and would misread our 16-byte gids.
  const Topic outgoing = discovery_info_topic(RMW_QOS_POLICY_HISTORY_KEEP_LAST);
  petrel_writer_config_t writing{};
  writing.qos = outgoing.core_qos(kWriter);
  writing.required_user_data = as_bytes("typehash=");
  info_writer_ =
      create<petrel_writer_t>(petrel_writer_new, publisher(), outgoing.handle(), &writing);

  const Topic incoming = discovery_info_topic(RMW_QOS_POLICY_HISTORY_KEEP_ALL);
  petrel_reader_config_t reading{};
  reading.qos = incoming.core_qos(kReader);
  reading.ignore_local = true;
  // The graph drops a lost participant's nodes, which that participant does not know.
  reading.repeat_on_return = true;
  info_reader_ =
      create<petrel_reader_t>(petrel_reader_new, subscriber(), incoming.handle(), &reading);

  const petrel_endpoint_t* reader = petrel_reader_endpoint(info_reader_.get());
  const Announcement announced[] = {
      outgoing.announce(petrel_writer_endpoint(info_writer_.get()), kWriter),
      incoming.announce(reader, kReader)};
  prefix_ = announced[0].guid.prefix;
  {
    const auto lock = lock_graph();
    graph_.add_participant(prefix_, enclave);
    for (const Announcement& announcement : announced) {
      graph_.add_endpoint(announcement);
    }
  }
  is_open_ = true;

  // Any thread can receive a sample. Reading it on the participant's thread keeps it in order with
  // the discovery events, so that an old loss cannot erase what a returning participant has sent.
  const auto wake = [](void* participant, size_t) {
    petrel_participant_request_flush(static_cast<petrel_participant_t*>(participant));
  };
  check(petrel_endpoint_set_listener(reader, PETREL_DATA_AVAILABLE, wake, participant_.get()));
}

std::unique_lock<std::mutex> Context::lock_graph() {
  if (is_forked()) {
    fail(RMW_RET_ERROR, "the context belongs to the process that this one was forked from");
  }
  return std::unique_lock(mutex_);
}

template <class Change>
void Context::change_own_entities(Change&& change) {
  auto lock = lock_graph();
  change();
  graph_guards_.trigger();
  const bool was_pending = std::exchange(own_entities_changed_, true);
  lock.unlock();
  if (!was_pending) {
    // This fails only after shutdown, when there is nobody to tell.
    petrel_participant_request_flush(participant());
  }
}

Graph::NodeId Context::add_node(const char* namespace_, const char* name,
                                GuardCondition& graph_guard) {
  Graph::NodeId node = 0;
  change_own_entities([&] {
    node = graph_.add_node(prefix_, {namespace_, name, {}});
    graph_guards_.add(node, graph_guard);
  });
  return node;
}

Dependents Context::remove_node(Graph::NodeId node) noexcept {
  Dependents abandoned;
  if (!is_forked()) {
    change_own_entities([&] {
      graph_guards_.remove(node);
      graph_.remove_node(prefix_, node);
      if (graph_guards_.empty()) {
        abandoned.swap(dependents_);
      }
    });
  }
  return abandoned;
}

void Context::add_dependent(Dependent* dependent) {
  const auto lock = lock_graph();
  dependents_.insert(dependent);
}

void Context::remove_dependent(Dependent* dependent) noexcept {
  if (!is_forked()) {
    const auto lock = lock_graph();
    dependents_.erase(dependent);
  }
}

void Context::add_endpoint(Graph::NodeId node, const Announcement& announcement) {
  change_own_entities([&] {
    graph_.add_endpoint(announcement);
    graph_.associate(node, announcement.guid, announcement.role);
  });
}

void Context::remove_endpoint(const Guid& guid, Role role) noexcept {
  if (!is_forked()) {
    change_own_entities([&] {
      graph_.dissociate(guid, role);
      graph_.remove_endpoint(guid);
    });
  }
}

void Context::on_discovery(const petrel_discovery_event_t* events, size_t count) {
  {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < count; ++i) {
      apply(events[i]);
    }
    for (auto& [prefix, info] : std::exchange(strays_, {})) {
      graph_.set_nodes(std::move(info));
    }
    graph_guards_.trigger();
  }
  receive_discovery_info();
}

void Context::apply(const petrel_discovery_event_t& event) {
  const Guid guid = Guid::read(event.guid.bytes);
  const std::string_view user_data = as_text(event.qos.user_data);
  switch (event.kind) {
    case PETREL_PARTICIPANT_FOUND:
      note_found(guid.prefix);
      return graph_.add_participant(guid.prefix, user_data_value(user_data, "enclave"));
    case PETREL_PARTICIPANT_LOST:
      note_lost(guid.prefix);
      return graph_.remove_participant(guid.prefix);
    case PETREL_WRITER_FOUND:
    case PETREL_READER_FOUND:
      return graph_.add_endpoint({guid, event.kind == PETREL_WRITER_FOUND ? kWriter : kReader,
                                  event.topic, event.type_name, user_data, from_core(event.qos)});
    case PETREL_WRITER_LOST:
    case PETREL_READER_LOST:
      return graph_.remove_endpoint(guid);
  }
}

void Context::note_lost(const Prefix& participant) {
  constexpr size_t kRemembered = 256;
  if (participant[0] != prefix_[0] || participant[1] != prefix_[1]) {
    lost_.resize(std::min(lost_.size(), kRemembered - 1));
    lost_.insert(lost_.begin(), participant);
  }
}

// After a partition Fast DDS has forgotten our nodes, and takes the latched message for a repeat.
void Context::note_found(const Prefix& participant) {
  if (const auto known = std::find(lost_.begin(), lost_.end(), participant); known != lost_.end()) {
    lost_.erase(known);
    own_entities_changed_ = true;
    petrel_participant_request_flush(this->participant());
  }
}

void Context::receive_discovery_info() {
  if (!is_open_) {
    return;
  }
  std::map<Prefix, DiscoveryInfo> newest;
  std::string message;
  petrel_sample_info_t sample;
  while (take_bytes(info_reader_.get(), message, sample)) {
    std::optional<DiscoveryInfo> info = decode_discovery_info(message);
    if (info && info->participant == Guid::read(sample.writer.bytes).prefix) {
      newest[info->participant] = std::move(*info);
    } else {
      RCUTILS_LOG_WARN_ONCE_NAMED(kLogger, "ignoring a malformed message on ros_discovery_info");
    }
  }
  if (newest.empty()) {
    return;
  }
  const std::lock_guard lock(mutex_);
  for (auto& [prefix, info] : newest) {
    if (graph_.has_participant(prefix)) {
      graph_.set_nodes(std::move(info));
    } else {
      strays_[prefix] = std::move(info);
    }
  }
  graph_guards_.trigger();
}

void Context::send_discovery_info() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(own_entities_changed_, false)) {
    return;
  }
  const std::string message = encode(graph_.nodes_of(prefix_));
  lock.unlock();
  const petrel_bytes_t bytes = as_bytes(message);
  check_sent(petrel_writer_write_serialized(info_writer_.get(), bytes.data, bytes.len, PETREL_NOW));
}

}  // namespace rmw_petrel
