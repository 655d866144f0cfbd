"""Messages arrive whole, once and in order."""

import os

import pytest

from harness import RemoteError
from steps import IMAGE, STRING, await_match, connect, exchange, repeat_until

FIXTURE_TYPES = [
    "Arrays",
    "BasicTypes",
    "BoundedPlainSequences",
    "BoundedSequences",
    "Builtins",
    "Constants",
    "Defaults",
    "Empty",
    "MultiNested",
    "Nested",
    "Strings",
    "UnboundedSequences",
    "WStrings",
]
KEYED_TYPES = ["ComplexNestedKey", "KeyedLong", "KeyedString", "NonKeyedWithNestedKey"]
HAS_KEYS = os.environ.get("ROS_DISTRO") != "jazzy"
HEADER = {"frame_id": "camera", "stamp": {"sec": 1_700_000_000, "nanosec": 999_999_999}}


def test_every_fixture_arrives_equal(pair):
    for name in FIXTURE_TYPES + KEYED_TYPES * HAS_KEYS:
        publisher, subscription = connect(*pair, name, f"test_msgs/msg/{name}")
        sent = publisher.publish_fixtures()
        assert sent, name
        received = subscription.wait("message", len(sent))
        if name in KEYED_TYPES:
            # DDS keeps no order between instances.
            received, sent = sorted(received, key=repr), sorted(sent, key=repr)
        assert received == sent, name


def test_images_and_point_clouds_up_to_16_mb(pair):
    publisher, subscription = connect(*pair, "image", IMAGE)
    # Around one frame, around the largest datagram, and sizes that leave each kind of padding.
    sizes = [0, 1, 1299, 1402, 1473, 65_403, 65_536, 1_000_001, 16 << 20]
    sent = [
        publisher.publish(header=HEADER, width=size, encoding="mono8", data={"random_bytes": size})
        for size in sizes
    ]
    assert subscription.wait("message", len(sent), timeout=120) == sent

    publisher, subscription = connect(*pair, "cloud", "sensor_msgs/msg/PointCloud2")
    fields = [{"name": axis, "offset": 4 * i, "datatype": 7} for i, axis in enumerate("xyz")]
    sent = [
        publisher.publish(header=HEADER, fields=fields, data={"random_bytes": size}, is_dense=True)
        for size in (13, 16 << 20)
    ]
    assert subscription.wait("message", len(sent), timeout=120) == sent


def test_keep_all_delivers_a_burst_to_each_subscription(pair):
    source, sink = pair
    settings = {"topic": "burst", "type": STRING, "history": "keep_all"}
    subscriptions = [sink.subscription(**settings, held=held) for held in (False, True)]
    publisher = source.publisher(**settings)
    await_match(*subscriptions)
    await_match(publisher, count=2)
    sent = [publisher.publish(data=str(number)) for number in range(200)]
    subscriptions[1].release()
    for subscription in subscriptions:
        assert subscription.wait("message", len(sent)) == sent


def test_keep_last_keeps_the_newest(pair):
    source, sink = pair
    publisher = source.publisher(topic="depth", type=STRING)
    subscription = sink.subscription(topic="depth", type=STRING, depth=3, held=True)
    await_match(publisher, subscription)
    sent = [publisher.publish(data=str(number)) for number in range(10)]
    assert publisher.wait_for_all_acked(seconds=25)
    subscription.release()
    assert subscription.wait("message", 3) == sent[-3:]


def test_a_late_joiner_gets_latched_history_only_if_it_asks(pair):
    source, sink = pair
    topic = {"topic": "latched", "type": STRING}
    publisher = source.publisher(**topic, durability="transient_local", depth=3)
    history = [publisher.publish(data=str(number)) for number in range(5)][-3:]
    latched = sink.subscription(**topic, durability="transient_local")
    assert latched.wait("message", 3) == history

    volatile = sink.subscription(**topic)
    await_match(volatile)
    await_match(publisher, count=2)
    news = publisher.publish(data="news")
    assert latched.wait("message", 4) == [*history, news]
    assert volatile.wait("message") == [news]


def test_best_effort(pair):
    publisher, subscription = connect(*pair, reliability="best_effort")
    repeat_until(lambda: publisher.publish(data="x"), lambda: subscription.seen("message"))
    assert subscription.seen("message")[0] == {"data": "x"}


def check_history_of_each_instance(pair, type, keys, value):
    source, sink = pair
    topic = {"topic": "keyed", "type": f"test_msgs/msg/{type}", "durability": "transient_local"}

    def publish_rounds(rounds):
        return [publisher.publish(key=key, value=value(n)) for n in rounds for key in keys]

    publisher = source.publisher(**topic, depth=2)
    sent = publish_rounds(range(4))
    late = sink.subscription(**topic)
    assert by_key(late.wait("message", 6)) == by_key(sent[-6:])

    shallow = sink.subscription(**topic, depth=1, held=True)
    await_match(shallow)
    await_match(publisher, count=2)
    sent = publish_rounds([4, 5])
    assert publisher.wait_for_all_acked(seconds=25)
    shallow.release()
    assert by_key(shallow.wait("message", 3)) == by_key(sent[-3:])


# Jazzy has no keyed types.
if HAS_KEYS:

    def test_each_integer_key_has_its_own_history(pair):
        check_history_of_each_instance(pair, "KeyedLong", [1, 2, -3], int)

    # A Fast DDS publisher takes equal strings for different keys.
    @pytest.mark.petrel_only
    @pytest.mark.routes(only=lambda route: not route.startswith("from-"))
    def test_each_string_key_has_its_own_history(pair):
        check_history_of_each_instance(pair, "KeyedString", ["", "a", "long" * 10], str)


# rclpy has content filters from Kilted on.
if HAS_KEYS:

    @pytest.mark.petrel_only
    @pytest.mark.routes(only=lambda route: not route.startswith("to-"))
    def test_a_filter_means_the_same_whoever_publishes(pair):
        source, sink = pair
        # Fast DDS has other precedences and other patterns.
        filters = [
            ("data = 'é' OR data = 'b' AND data = 'c'", ["é"]),
            ("NOT data = 'a' OR data = 'a'", ["a", "(", "é"]),
            ("data LIKE '_'", ["a", "(", "é"]),
            ("data LIKE '%(%' OR data = 'é'", ["(", "é"]),
        ]
        for number, (expression, passing) in enumerate(filters):
            topic = {"topic": f"filtered{number}", "type": STRING}
            subscription = sink.subscription(**topic)
            subscription.set_filter(expression=expression)
            # Announcements keep their order, so the source now knows the filter.
            exchange(source, sink, f"after{number}")
            publisher = source.publisher(**topic)
            await_match(publisher, subscription)
            for text in ("a", "(", "é"):
                publisher.publish(data=text)
            assert subscription.wait("message", len(passing)) == [{"data": x} for x in passing]


def by_key(messages):
    """DDS keeps the order within an instance only."""
    return sorted(messages, key=lambda message: message["key"])


@pytest.mark.petrel_only
@pytest.mark.routes(only=lambda route: route == "one-host")
@pytest.mark.parametrize(
    ("type", "field", "value"),
    [
        ("Strings", "bounded_string_value", "x" * 23),
        ("BoundedSequences", "int32_values", [1, 2, 3, 4]),
        ("BoundedSequences", "string_values", ["a"] * 4),
        ("WStrings", "bounded_sequence_of_wstrings", ["ö"] * 4),
    ],
    ids=["string", "numbers", "strings", "wide-strings"],
)
def test_a_message_past_its_bounds_is_refused_naming_the_field(pair, type, field, value):
    publisher, subscription = connect(*pair, type=f"test_msgs/msg/{type}")
    with pytest.raises(RemoteError, match=f"RCLError.*{field}"):
        # The private name avoids rclpy's own check.
        publisher.publish(**{f"_{field}": value})
    at_the_bound = publisher.publish(**{field: value[:-1]})
    assert subscription.wait("message") == [at_the_bound]
