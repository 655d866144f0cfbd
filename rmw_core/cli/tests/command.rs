//! The command against plain DDS participants, which can have any name and offer their types.

use petrel_dds::*;
use petrel_transport::isolated;
use petrel_transport::testing::PATIENCE;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// Clears the screen, sets the title, turns the text around and starts a line of its own.
const HOSTILE: &str = "\u{1b}[2J\u{9b}31m\u{1b}]0;x\u{7}\u{202e}\"\\\nFAULT";

#[derive(DdsType)]
struct Place {
    x: i32,
}

#[derive(DdsType)]
struct Reading {
    label: String,
    place: Place,
    values: Vec<f64>,
}

#[derive(DdsType)]
struct Node {
    namespace: String,
    name: String,
    readers: Vec<[u8; 16]>,
    writers: Vec<[u8; 16]>,
}

#[derive(DdsType)]
struct Graph {
    participant: [u8; 16],
    nodes: Vec<Node>,
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_petrel"));
    command.args(arguments);
    command
}

fn petrel(arguments: &[&str]) -> String {
    let output = command(arguments).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn latched() -> Qos {
    Qos { durability: Durability::TransientLocal, history: History::KeepAll, ..Qos::default() }
}

#[test]
fn echo_prints_samples_of_a_type_that_it_has_never_seen() {
    isolated!();
    let participant = Participant::new(ParticipantConfig::default()).unwrap();
    let group = GroupConfig { partitions: vec!["arm".into()], ..GroupConfig::default() };
    let topic = Topic::of::<Reading>("readings").unwrap();
    let writer = participant.publisher(group).typed_writer(&topic, latched()).unwrap();
    for (x, label) in [(1, "é"), (2, HOSTILE), (3, "")] {
        writer
            .write(&Reading { label: label.into(), place: Place { x }, values: vec![0.5] })
            .unwrap();
    }
    assert_eq!(
        petrel(&["echo", "readings", "--count", "1"]),
        "label: \"é\"\nplace:\n  x: 1\nvalues: [0.5]\n---\n"
    );
    let printed = petrel(&["echo", "readings", "--count", "2", "--json"]);
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!((lines.len(), lines[0]), (2, r#"{"label":"é","place":{"x":1},"values":[0.5]}"#));
    assert!(lines[1].is_ascii());
    assert_eq!(serde_json::from_str::<serde_json::Value>(lines[1]).unwrap()["label"], HOSTILE);
}

#[test]
fn hostile_names_stay_text_in_every_output() {
    isolated!();
    let properties = vec![(report::HOST_PROPERTY.into(), format!("host{HOSTILE}"))];
    let participant =
        Participant::new(ParticipantConfig { properties, ..Default::default() }).unwrap();
    let publisher = participant.publisher(GroupConfig::default());
    let subscriber = participant.subscriber(GroupConfig::default());
    let topic = Topic::untyped(format!("topic{HOSTILE}"), HOSTILE).unwrap();
    let writer = publisher.writer(&topic, Qos::default().into()).unwrap();
    let _readers =
        [Qos::default(), latched()].map(|qos| subscriber.reader(&topic, qos.into()).unwrap());

    let topic =
        Topic::untyped("ros_discovery_info", "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_");
    let graph = publisher.writer(&topic.unwrap(), latched().into()).unwrap();
    let (name, writers) = (format!("node{HOSTILE}"), vec![writer.endpoint().guid().to_bytes()]);
    let nodes = vec![Node { namespace: "/".into(), name, readers: Vec::new(), writers }];
    let message = Graph { participant: participant.guid().to_bytes(), nodes };
    graph.write(&message.to_bytes(petrel_cdr::Format::XCDR1).unwrap()).unwrap();

    let cases: [(&[&str], &str); 8] = [
        (&["doctor", "--wait=0.1"], r"/node\u{1b}[2J"),
        (&["doctor", "--wait=0.1", "--json"], r"/node\u001b[2J\u009b"),
        (&["ls", "--wait=0.1"], r"/node\u{1b}[2J"),
        (&["ls", "--wait=0.1", "--json"], r"host\u001b[2J\u009b"),
        (&["ls", "--wait=0.1", "--dot"], r#"\\u{202e}\"\\\\nFAULT (Petrel)"];"#),
        (&["top", "--interval=0.1", "--count=1"], r"topic\u{1b}[2J"),
        (&["top", "--interval=0.1", "--count=1", "--json"], r"topic\u001b[2J\u009b"),
        (&["echo", &format!("topic{HOSTILE}")], r"cannot learn \u{1b}[2J"),
    ];
    std::thread::scope(|scope| {
        for (arguments, expected) in cases {
            scope.spawn(move || {
                // On a loaded machine, a short look may miss something.
                let printed =
                    (0..10).map(|_| petrel(arguments)).find(|text| text.contains(expected));
                let printed = printed.unwrap_or_else(|| panic!("{}", petrel(arguments)));
                assert!(printed.chars().all(|c| matches!(c, ' '..='~' | '\n')), "{printed:?}");
                assert!(!printed.contains("\\\nFAULT"), "{printed:?}");
            });
        }
    });
}

fn doctor_tells_place_from<T: DdsType>() {
    let [source, sink] = [(); 2].map(|()| Participant::new(ParticipantConfig::default()).unwrap());
    let (group, qos) = (GroupConfig::default, Qos::default);
    let (ours, theirs) = (Topic::of::<Place>("place").unwrap(), Topic::of::<T>("place").unwrap());
    let _writer = source.publisher(group()).typed_writer(&ours, qos()).unwrap();
    let _reader = sink.subscriber(group()).typed_reader(&theirs, qos()).unwrap();
    let is_named = |_| petrel(&["doctor", "--wait=0.1"]).contains("different definitions of Place");
    assert!((0..10).any(is_named));
}

#[test]
fn doctor_tells_types_apart_by_their_definitions_where_they_have_one_name() {
    #[derive(DdsType)]
    #[dds(name = "Place")]
    struct Named {
        x: String,
    }
    /// Announced to Petrel alone.
    #[derive(DdsType)]
    #[dds(name = "Place")]
    struct Tiny {
        x: i8,
    }
    isolated!();
    doctor_tells_place_from::<Named>();
    doctor_tells_place_from::<Tiny>();
}

#[test]
fn doctor_blames_the_qos_of_types_that_differ_but_are_assignable() {
    #[derive(DdsType)]
    #[dds(appendable)]
    struct Point {
        x: i32,
    }
    #[derive(DdsType)]
    #[dds(appendable)]
    struct Pose {
        x: i32,
        angle: f32,
    }
    isolated!();
    let home = Participant::new(ParticipantConfig::default()).unwrap();
    let (ours, theirs) = (Topic::of::<Pose>("pose").unwrap(), Topic::of::<Point>("pose").unwrap());
    let _writer = home.publisher(Default::default()).typed_writer(&ours, Qos::default()).unwrap();
    let _reader = home.subscriber(Default::default()).typed_reader(&theirs, latched()).unwrap();
    let printed = (0..10).map(|_| petrel(&["doctor", "--wait=0.1"])).find(|t| t.contains("FAULT"));
    let printed = printed.unwrap();
    assert!(
        printed.contains("FAULT: incompatible QoS") && printed.contains("1 fault"),
        "{printed}"
    );
}

#[test]
fn doctor_names_a_value_that_ros_nodes_read_otherwise() {
    isolated!();
    for (variable, value, remedy) in [
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET\r", "exactly SUBNET"),
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "off", "exactly OFF"),
        ("ROS_LOCALHOST_ONLY", "true", "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"),
    ] {
        let output = command(&["doctor", "--wait=0.1", "--json"]).env(variable, value).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(1), "{value}");
        let verdict: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let [kind, cause, advice] =
            ["kind", "cause", "remedy"].map(|key| verdict["problems"][0][key].as_str().unwrap());
        assert!(kind == "setting" && cause.contains(variable) && advice.contains(remedy));
    }
}

#[test]
fn echo_hears_every_writer_and_reads_each_by_its_own_type() {
    #[derive(DdsType)]
    #[dds(name = "Place")]
    struct Measured {
        metres: f32,
    }
    isolated!();
    let home = Participant::new(ParticipantConfig::default()).unwrap();
    let group = |name: &str| GroupConfig { partitions: vec![name.into()], ..Default::default() };
    let hasty = Qos { reliability: Reliability::BestEffort, ..Qos::default() };
    let (old, new) = (Topic::of("place").unwrap(), Topic::of("place").unwrap());
    let old = home.publisher(group("arm")).typed_writer(&old, latched()).unwrap();
    let new = home.publisher(group("l?g[0-9]*")).typed_writer(&new, hasty).unwrap();

    let mut echo = command(&["echo", "place", "--json", "-n", "40"]);
    let mut echo = echo.stdout(Stdio::piped()).spawn().unwrap();
    while echo.try_wait().unwrap().is_none() {
        old.write(&Place { x: 1 }).unwrap();
        new.write(&Measured { metres: 0.5 }).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let lines = BufReader::new(echo.stdout.unwrap()).lines().map(|line| line.unwrap());
    let lines: std::collections::BTreeSet<_> = lines.collect();
    assert_eq!(Vec::from_iter(lines), [r#"{"metres":0.5}"#, r#"{"x":1}"#]);
}

#[test]
fn echo_holds_a_bounded_backlog_while_nobody_reads_its_output() {
    const MIB: usize = 1 << 20;
    isolated!();
    let home = Participant::new(ParticipantConfig::default()).unwrap();
    let topic = Topic::of::<Reading>("readings").unwrap();
    let writer = home.publisher(Default::default()).typed_writer(&topic, Qos::default()).unwrap();
    let mut echo = command(&["echo", "readings"]).stdout(Stdio::piped()).spawn().unwrap();
    assert!(writer.endpoint().condition().wait_for(Status::Matched, Some(PATIENCE)).unwrap());

    let large = Reading { label: String::new(), place: Place { x: 0 }, values: vec![0.0; MIB / 8] };
    for _ in 0..500 {
        writer.write(&large).unwrap();
        assert!(writer.untyped().wait_for_acknowledgments(PATIENCE).unwrap());
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", echo.id())).unwrap();
    echo.kill().and_then(|()| echo.wait()).unwrap();
    let held = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    let kib: usize = held.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kib * 1024 < 200 * MIB, "{held}");
}
