// QoS policies, and the events that report on them.
#include <rmw/events_statuses/events_statuses.h>

#include "support.hpp"

namespace {

/// An event that is watched both by wait set and by callback.
template <class Status>
class Watch {
 public:
  Watch(Peer& peer, const rmw_publisher_t* publisher, rmw_event_type_t type) : peer_(peer) {
    EXPECT_OK(rmw_publisher_event_init(&event_, publisher, type));
    EXPECT_OK(rmw_event_set_callback(&event_, Tally::add, &tally_));
  }

  Watch(Peer& peer, const rmw_subscription_t* subscription, rmw_event_type_t type) : peer_(peer) {
    EXPECT_OK(rmw_subscription_event_init(&event_, subscription, type));
    EXPECT_OK(rmw_event_set_callback(&event_, Tally::add, &tally_));
  }

  ~Watch() {
    EXPECT_OK(rmw_event_set_callback(&event_, nullptr, nullptr));
    EXPECT_OK(rmw_event_fini(&event_));
  }

  bool is_ready() { return peer_.wait(&event_, kNoWait); }

  /// Waits until the event has been reported in both ways, and takes it.
  Status next() {
    EXPECT_TRUE(peer_.wait(&event_));
    EXPECT_TRUE(eventually([&] { return tally_.count > taken_; }));
    ++taken_;
    Status status{};
    bool taken = false;
    EXPECT_OK(rmw_take_event(&event_, &status, &taken));
    EXPECT_TRUE(taken);
    return status;
  }

 private:
  Peer& peer_;
  rmw_event_t event_ = rmw_get_zero_initialized_event();
  Tally tally_;
  size_t taken_ = 0;
};

Qos best_effort() {
  return qos_with([](Qos& qos) { qos.reliability = RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT; });
}

Qos with_deadline(uint64_t ms) {
  return qos_with([&](Qos& qos) { qos.deadline = milliseconds(ms); });
}

Qos manual_liveliness(uint64_t lease_ms) {
  return qos_with([&](Qos& qos) {
    qos.liveliness = RMW_QOS_POLICY_LIVELINESS_MANUAL_BY_TOPIC;
    qos.liveliness_lease_duration = milliseconds(lease_ms);
  });
}

}  // namespace

SUITE_ON_EACH_PATH(Event);

TEST_P(Event, MatchesAreCountedAsTheyComeAndGo) {
  const auto [publisher, subscription] = connect();
  Watch<rmw_matched_status_t> offered(sender, publisher, RMW_EVENT_PUBLICATION_MATCHED);
  EXPECT_EQ(1u, Watch<rmw_matched_status_t>(receiver, subscription, RMW_EVENT_SUBSCRIPTION_MATCHED)
                    .next()
                    .current_count);
  EXPECT_EQ(1, offered.next().current_count_change);
  EXPECT_FALSE(offered.is_ready());
  receiver.destroy(subscription);
  const rmw_matched_status_t status = offered.next();
  EXPECT_EQ(1u, status.total_count);
  EXPECT_EQ(0u, status.total_count_change);
  EXPECT_EQ(0u, status.current_count);
  EXPECT_EQ(-1, status.current_count_change);
}

TEST_P(Event, IncompatibleQosNamesThePolicyOnBothSides) {
  const Qos usual =
      qos_with([](Qos& qos) { qos.liveliness = RMW_QOS_POLICY_LIVELINESS_AUTOMATIC; });
  const std::tuple<const char*, Qos, Qos, rmw_qos_policy_kind_t> cases[] = {
      {"/reliability", best_effort(), usual, RMW_QOS_POLICY_RELIABILITY},
      {"/durability", usual, latched(1), RMW_QOS_POLICY_DURABILITY},
      {"/deadline", with_deadline(2001), with_deadline(2000), RMW_QOS_POLICY_DEADLINE},
      {"/liveliness", usual, manual_liveliness(0), RMW_QOS_POLICY_LIVELINESS}};
  for (const auto& [topic, offer, request, policy] : cases) {
    SCOPED_TRACE(topic);
    using Incompatible = Watch<rmw_qos_incompatible_event_status_t>;
    Incompatible offered(sender, sender.publisher(topic, offer),
                         RMW_EVENT_OFFERED_QOS_INCOMPATIBLE);
    Incompatible requested(receiver, receiver.subscription(topic, request),
                           RMW_EVENT_REQUESTED_QOS_INCOMPATIBLE);
    for (const auto& status : {offered.next(), requested.next()}) {
      EXPECT_EQ(1, status.total_count);
      EXPECT_EQ(policy, status.last_policy_kind);
    }
    rmw_qos_compatibility_type_t verdict = RMW_QOS_COMPATIBILITY_OK;
    EXPECT_OK(rmw_qos_profile_check_compatible(offer, request, &verdict, nullptr, 0));
    EXPECT_EQ(RMW_QOS_COMPATIBILITY_ERROR, verdict);
  }
}

TEST_P(Event, AnotherTypeOnTheTopicIsReportedOnBothSides) {
  using Incompatible = Watch<rmw_incompatible_type_status_t>;
  Incompatible offered(sender, sender.publisher("/topic", rmw_qos_profile_default, strings_type()),
                       RMW_EVENT_PUBLISHER_INCOMPATIBLE_TYPE);
  Incompatible requested(receiver, receiver.subscription("/topic"),
                         RMW_EVENT_SUBSCRIPTION_INCOMPATIBLE_TYPE);
  EXPECT_EQ(1, offered.next().total_count);
  EXPECT_EQ(1, requested.next().total_count);
}

TEST_P(Event, SilenceMissesTheDeadlineOnBothSides) {
  const auto [publisher, subscription] = connect(with_deadline(30));
  Watch<rmw_offered_deadline_missed_status_t> offered(sender, publisher,
                                                      RMW_EVENT_OFFERED_DEADLINE_MISSED);
  Watch<rmw_requested_deadline_missed_status_t> requested(receiver, subscription,
                                                          RMW_EVENT_REQUESTED_DEADLINE_MISSED);
  publish(publisher, 1);
  EXPECT_GE(offered.next().total_count_change, 1);
  EXPECT_GE(requested.next().total_count_change, 1);
}

TEST_P(Event, ManualLivelinessIsLostAndRegained) {
  const auto [publisher, subscription] = connect(manual_liveliness(100));
  Watch<rmw_liveliness_lost_status_t> lost(sender, publisher, RMW_EVENT_LIVELINESS_LOST);
  Watch<rmw_liveliness_changed_status_t> changed(receiver, subscription,
                                                 RMW_EVENT_LIVELINESS_CHANGED);
  ASSERT_OK(rmw_publisher_assert_liveliness(publisher));
  EXPECT_GE(lost.next().total_count, 1);
  rmw_liveliness_changed_status_t status{};
  while (status.not_alive_count == 0 && !HasFailure()) {
    status = changed.next();
  }
  EXPECT_EQ(0, status.alive_count);
  EXPECT_TRUE(eventually([&, publisher = publisher] {
    EXPECT_OK(rmw_publisher_assert_liveliness(publisher));
    return changed.is_ready() && changed.next().alive_count == 1;
  }));
}

TEST_P(Event, AutomaticLivelinessLastsWithoutMessages) {
  const auto [publisher, subscription] =
      connect(qos_with([](Qos& qos) { qos.liveliness_lease_duration = milliseconds(1000); }));
  Watch<rmw_liveliness_changed_status_t> changed(receiver, subscription,
                                                 RMW_EVENT_LIVELINESS_CHANGED);
  EXPECT_EQ(1, changed.next().alive_count);
  pause_ms(1200);
  EXPECT_FALSE(changed.is_ready());
  sender.destroy(publisher);
  EXPECT_EQ(-1, changed.next().alive_count_change);
}

TEST(LostMessages, AreReportedWhenDatagramsAreDropped) {
  Peer sender("sender", Language::kC, Path::kUdp);
  Peer receiver("receiver", Language::kC, Path::kUdp);
  rmw_publisher_t* publisher = sender.publisher("/topic", best_effort());
  rmw_subscription_t* subscription = receiver.subscription("/topic", best_effort());
  Watch<rmw_message_lost_status_t> lost(receiver, subscription, RMW_EVENT_MESSAGE_LOST);
  ASSERT_TRUE(has_matches(publisher, 1) && has_matches(subscription, 1));
  publish(publisher, 1);
  ASSERT_EQ(Numbers{1}, receiver.receive(subscription, 1));
  // On input, so that the sender cannot tell.
  ASSERT_EQ(0, std::system("nft 'add table ip cut; add chain ip cut input { type filter hook input "
                           "priority 0; policy drop; }'"));
  publish(publisher, 2);
  publish(publisher, 3);
  ASSERT_EQ(0, std::system("nft delete table ip cut"));
  publish(publisher, 4);
  EXPECT_EQ(Numbers{4}, receiver.receive(subscription, 1));
  EXPECT_EQ(2u, lost.next().total_count);
}

TEST(EventTypes, BelongToOneKindOfEndpoint) {
  Peer peer("peer");
  rmw_event_t event = rmw_get_zero_initialized_event();
  EXPECT_EQ(RMW_RET_UNSUPPORTED,
            rmw_publisher_event_init(&event, peer.publisher("/topic"), RMW_EVENT_MESSAGE_LOST));
  EXPECT_EQ(RMW_RET_UNSUPPORTED,
            rmw_subscription_event_init(&event, peer.subscription("/topic"), RMW_EVENT_INVALID));
  rmw_reset_error();
  EXPECT_TRUE(rmw_event_type_is_supported(RMW_EVENT_MESSAGE_LOST));
  EXPECT_FALSE(rmw_event_type_is_supported(RMW_EVENT_INVALID));
}

SUITE_ON_EACH_PATH(Policies);

TEST_P(Policies, BestAvailableFollowsThePublishers) {
  Qos offer = latched(1);
  offer.reliability = RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT;
  offer.deadline = {12, 345'678'901};
  rmw_publisher_t* publisher = sender.publisher("/topic", offer);
  size_t count = 0;
  ASSERT_TRUE(eventually([&] {
    return rmw_count_publishers(receiver.node, "/topic", &count) == RMW_RET_OK && count == 1;
  }));
  Qos actual{};
  ASSERT_OK(rmw_subscription_get_actual_qos(
      receiver.subscription("/topic", rmw_qos_profile_best_available), &actual));
  EXPECT_EQ(offer.reliability, actual.reliability);
  EXPECT_EQ(offer.durability, actual.durability);
  EXPECT_TRUE(rmw_time_equal(offer.deadline, actual.deadline));
  EXPECT_TRUE(has_matches(publisher, 1));
}

TEST_P(Policies, SystemDefaultsAreResolved) {
  const auto [publisher, subscription] = connect(rmw_qos_profile_system_default);
  Qos offered{};
  Qos requested{};
  ASSERT_OK(rmw_publisher_get_actual_qos(publisher, &offered));
  ASSERT_OK(rmw_subscription_get_actual_qos(subscription, &requested));
  for (const Qos& qos : {offered, requested}) {
    EXPECT_EQ(RMW_QOS_POLICY_HISTORY_KEEP_LAST, qos.history);
    EXPECT_EQ(1u, qos.depth);
    EXPECT_EQ(RMW_QOS_POLICY_LIVELINESS_AUTOMATIC, qos.liveliness);
    EXPECT_TRUE(rmw_time_equal(RMW_DURATION_INFINITE, qos.deadline));
  }
  EXPECT_EQ(RMW_QOS_POLICY_RELIABILITY_RELIABLE, offered.reliability);
  EXPECT_EQ(RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL, offered.durability);
  EXPECT_EQ(RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT, requested.reliability);
  EXPECT_EQ(RMW_QOS_POLICY_DURABILITY_VOLATILE, requested.durability);
}
