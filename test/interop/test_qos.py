"""QoS policies and their events mean the same on every route."""

import signal
import time

import pytest

from harness import FAST_DDS, eventually
from steps import STRING, await_match, connect, repeat_until

TOPIC = {"topic": "chatter", "type": STRING}
between_processes = pytest.mark.routes(only=lambda route: route != "one-process")
between_hosts = pytest.mark.routes(only=lambda route: route.endswith("two-hosts"))


def await_matched_event(endpoint, current, total):
    endpoint.wait_latest("matched", current_count=current, total_count=total)
    events = endpoint.seen("matched")
    assert sum(event["current_count_change"] for event in events) == current
    assert sum(event["total_count_change"] for event in events) == total


def test_matched_events(pair):
    source, sink = pair
    publisher, subscription = connect(source, sink, events=["matched"])
    await_matched_event(publisher, current=1, total=1)
    await_matched_event(subscription, current=1, total=1)
    subscription.destroy()
    await_matched_event(publisher, current=0, total=1)
    subscription = sink.subscription(**TOPIC, events=["matched"])
    await_matched_event(publisher, current=1, total=2)
    await_matched_event(subscription, current=1, total=1)
    publisher.destroy()
    await_matched_event(subscription, current=0, total=1)


def test_incompatible_qos_is_reported_on_both_sides(pair):
    source, sink = pair
    conflicts = [
        ("RELIABILITY", {"reliability": "best_effort"}, {}),
        ("DURABILITY", {}, {"durability": "transient_local"}),
        ("DEADLINE", {"deadline": 100}, {"deadline": 99.999}),
        ("LIVELINESS", {}, {"liveliness": "manual_by_topic"}),
        ("LIVELINESS", {"liveliness_lease_duration": 100}, {"liveliness_lease_duration": 99}),
    ]
    for number, (policy, offered, requested) in enumerate(conflicts):
        topic = {"topic": f"conflict{number}", "type": STRING, "events": ["incompatible_qos"]}
        for endpoint in [
            source.publisher(**topic, **offered),
            sink.subscription(**topic, **requested),
        ]:
            kind = f"RMW_QOS_POLICY_{policy}"
            endpoint.wait_latest("incompatible_qos", total_count=1, last_policy_kind=kind)
            assert endpoint.matched() == 0


def test_equal_durations_match_to_the_nanosecond(pair):
    span = 100.123456789
    publisher, subscription = connect(*pair, deadline=span, liveliness_lease_duration=span)
    sent = publisher.publish(data="on time")
    assert subscription.wait("message") == [sent]


def test_equal_durations_match_beyond_the_range_of_dds(pair):
    # rclcpp's Duration::max() is just under 2**31 s.
    for number, span in enumerate([2**31 - 0.5, 2**33]):
        publisher, subscription = connect(
            *pair, f"long{number}", deadline=span, liveliness_lease_duration=span
        )
        sent = publisher.publish(data="on time")
        assert subscription.wait("message") == [sent]


@pytest.mark.petrel_only
@between_processes
def test_incompatible_type_is_reported(pair):
    source, sink = pair
    topic = {"topic": "chatter", "events": ["incompatible_type"]}
    for endpoint in [
        source.publisher(**topic, type=STRING),
        sink.subscription(**topic, type="std_msgs/msg/Int32"),
    ]:
        # Fast DDS does not report it.
        if endpoint.peer.rmw != FAST_DDS:
            assert endpoint.wait("incompatible_type")[0]["total_count_change"] == 1
        assert endpoint.matched() == 0


def test_a_missed_deadline_is_reported_again_for_each_period(pair):
    strict = connect(*pair, "strict", deadline=0.1, events=["deadline"])
    lax = connect(*pair, "lax", deadline=600, events=["deadline"])
    for publisher, subscription in strict, lax:
        publisher.publish(data="the only one")
        subscription.wait("message")
    for endpoint in strict:
        events = endpoint.wait("deadline", 3)
        assert events[-1]["total_count"] == sum(event["total_count_change"] for event in events)
        assert events[-1]["total_count"] >= 3
    assert [endpoint.seen("deadline") for endpoint in lax] == [[], []]


def test_expired_messages_are_neither_taken_nor_sent_to_late_joiners(pair):
    source, sink = pair
    latched = TOPIC | {"durability": "transient_local"}
    brief = source.publisher(**latched, lifespan=0.3)
    lasting = source.publisher(**latched, lifespan=600)
    slow = sink.subscription(**latched, held=True)
    await_match(brief, lasting)
    await_match(slow, count=2)
    brief.publish(data="stale")
    lasting.publish(data="kept")
    time.sleep(1)
    slow.release()
    late = sink.subscription(**latched)
    # Fast DDS keeps what it has received, whatever the publisher's lifespan.
    for subscription in [late] if sink.peer.rmw == FAST_DDS else [late, slow]:

        def texts(subscription=subscription):
            return {message["data"] for message in subscription.seen("message")}

        repeat_until(lambda: brief.publish(data="fresh"), lambda: {"fresh", "kept"} <= texts())
        assert texts() == {"fresh", "kept"}


def test_manual_liveliness_is_lost_in_silence_and_regained(pair):
    publisher, subscription = connect(
        *pair, liveliness="manual_by_topic", liveliness_lease_duration=0.4, events=["liveliness"]
    )
    # A publisher may count as alive from the moment it matches.
    before = losses = 0
    for sign_of_life in publisher.publish, publisher.assert_liveliness, publisher.publish:
        repeat_until(
            sign_of_life,
            lambda before=before: any(
                event["alive_count"] == 1 for event in subscription.seen("liveliness")[before:]
            ),
        )
        subscription.wait_latest("liveliness", alive_count=0, not_alive_count=1)
        lost = publisher.wait("liveliness", losses + 1)
        assert lost[-1]["total_count"] > losses
        before, losses = len(subscription.seen("liveliness")), len(lost)


def test_automatic_liveliness_lasts_while_the_process_runs(pair):
    lease = 2
    publisher, subscription = connect(*pair, liveliness_lease_duration=lease, events=["liveliness"])
    publisher.publish()
    subscription.wait_latest("liveliness", alive_count=1, not_alive_count=0)
    events = subscription.seen("liveliness")
    time.sleep(1.25 * lease)
    assert (subscription.seen("liveliness"), publisher.seen("liveliness")) == (events, [])

    if publisher.peer is not subscription.peer:
        publisher.peer.process.send_signal(signal.SIGSTOP)
        subscription.wait_latest("liveliness", alive_count=0, not_alive_count=1)
        publisher.peer.process.send_signal(signal.SIGCONT)
        subscription.wait_latest("liveliness", alive_count=1, not_alive_count=0)
    publisher.destroy()
    subscription.wait_latest("liveliness", alive_count=0, not_alive_count=0)


def test_best_available_follows_the_publishers(pair):
    source, sink = pair
    best = {"reliability": "best_available", "durability": "best_available"}
    for topic, offered in {
        "strong": {"reliability": "reliable", "durability": "transient_local"},
        "weak": {"reliability": "best_effort", "durability": "volatile"},
    }.items():
        publisher = source.publisher(topic=topic, type=STRING, **offered)
        eventually(lambda topic=topic: len(sink.endpoints(topic=topic)), 1)
        await_match(sink.subscription(topic=topic, type=STRING, **best), publisher)
        eventually(lambda topic=topic: len(source.endpoints(topic=topic)), 2)
        assert offered.items() <= source.endpoints(topic=topic)[1]["qos"].items()


@between_hosts
def test_across_a_partition_best_effort_counts_its_losses_and_reliable_waits(stage, fresh_peers):
    source, sink = (peer.node(name=name) for peer, name in zip(fresh_peers, "ab", strict=True))
    reliable, reliable_reader = connect(source, sink, "reliable")
    lossy = source.publisher(**TOPIC, reliability="best_effort")
    lossy_reader = sink.subscription(**TOPIC, reliability="best_effort", events=["message_lost"])
    await_match(lossy, lossy_reader)
    lossy.publish(data="before")
    lossy_reader.wait("message")

    stage.network.partition(source.peer.host, sink.peer.host)
    for _ in range(3):
        lossy.publish(data="lost")
    delayed = reliable.publish(data="delayed")
    assert not reliable.wait_for_all_acked(seconds=0.3)
    stage.network.heal()

    assert reliable.wait_for_all_acked(seconds=25)
    assert reliable_reader.wait("message") == [delayed]
    lossy.publish(data="after")
    assert lossy_reader.wait("message", 2) == [{"data": "before"}, {"data": "after"}]
    lossy_reader.wait_latest("message_lost", total_count=3)
