//! The command against plain DDS participants, which can have any name and offer their types.

use petrel_dds::*;
use petrel_transport::isolated;
use std::process::Command;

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

fn petrel(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_petrel")).args(arguments).output().unwrap();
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
