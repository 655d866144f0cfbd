//! Against Debian's Cyclone DDS 0.10 in C, and Cyclone DDS 11 in Python.

use crate::fixture::*;
use petrel_dds::{DdsType, Status};
use petrel_transport::isolated;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../test/xtypes");
const CONFIG: &str = "<General><Interfaces><NetworkInterface name='lo' multicast='true'/>\
    </Interfaces></General>";
const VENV: &str = "PETREL_CYCLONE_VENV";

/// A process under a memory cap. A test that waits for it in vain is ended by `isolated!`.
struct Peer(Child, Lines<BufReader<ChildStdout>>);

impl Peer {
    fn start(program: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -d 2000000; exec \"$@\"", "sh"]).arg(program).args(arguments);
        command.env("CYCLONEDDS_URI", CONFIG).env_remove("PYTHONPATH");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output.lines())
    }

    /// Builds `peer.c` in a folder of this process's own, and starts it.
    fn in_c(role: &str, type_name: &str) -> Self {
        let folder = format!("{}/xtypes-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        let script = r#"mkdir -p "$1"; cd "$1"; idlc "$2/types.idl"
            cc -Wall -Wextra -Werror -I. -o peer "$2/peer.c" types.c -lddsc"#;
        let built = Command::new("sh").args(["-ec", script, "sh", &folder, SOURCES]).output();
        assert!(built.as_ref().unwrap().status.success(), "{built:?}");
        let mut peer = Self::start(format!("{folder}/peer"), &[role, type_name]);
        assert_eq!(peer.line(), "ready");
        std::fs::remove_dir_all(folder).unwrap();
        peer
    }

    fn line(&mut self) -> String {
        self.1.next().expect("the peer has ended").unwrap()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A program in the venv that has the `cyclonedds` package.
fn in_venv(program: &str, test: &str) -> Option<PathBuf> {
    let path = std::env::var_os(VENV).map(|venv| Path::new(&venv).join("bin").join(program));
    if path.is_none() {
        // Not `eprintln!`, which the test harness hides for a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED cyclone::{test}: {VENV} is not set");
    }
    path
}

#[test]
fn we_read_its_shapes_of_either_type() {
    isolated!();
    let peer = Peer::in_c("write", "ShapeExtendedType");
    assert_eq!(receive(&subscribe::<Shape>(&participant())), shape());
    assert_eq!(receive(&subscribe::<Extended>(&participant())), extended());
    drop(peer);
    let _peer = Peer::in_c("write", "ShapeType");
    assert_eq!(receive(&subscribe::<Extended>(&participant())), widened());
}

#[test]
fn it_reads_our_shapes_of_either_type() {
    isolated!();
    let here = participant();
    let writer = publish(&here, extended());
    assert_eq!(Peer::in_c("read", "ShapeType").line(), "BLUE 1 2 30 0 0");
    drop(writer);
    let _writer = publish(&here, shape());
    assert_eq!(Peer::in_c("read", "ShapeExtendedType").line(), "BLUE 1 2 30 0 0");
}

#[test]
fn both_sides_refuse_types_that_only_share_a_name() {
    isolated!();
    let mut peer = Peer::in_c("read", "ShapeType");
    let writer = publish(&participant(), Impostor::default_value());
    assert_refused(writer.endpoint());
    // Type consistency enforcement.
    assert_eq!(peer.line(), "refused for policy 24");
}

#[test]
fn a_type_that_it_cannot_parse_is_kept_from_it_and_matches_by_name() {
    isolated!();
    let _peer = Peer::in_c("write", "Tiny");
    assert_eq!(receive(&subscribe::<Tiny>(&participant())), Tiny { level: -3 });
}

#[test]
fn we_decode_its_type_through_type_lookup() {
    isolated!();
    let _peer = Peer::in_c("write", "lab::Report");
    let expected = concat!(
        r#"{"robot":42,"name":"rover","grid":[[1,2],[3,-4]],"faults":5,"#,
        r#""history":[{"bits":1},{"bits":6}],"stamp":-5000000000,"charge":null,"#,
        r#""payload":{"_d":"BUSY","path":[{"x":1.5,"y":-2.0},{"x":3.0,"y":4.0}]},"#,
        r#""blob":[9,8,7],"grade":"A"}"#
    );
    assert_eq!(echo(&participant()), expected);
}

#[test]
fn names_decide_while_it_does_not_answer_and_types_once_it_does() {
    isolated!();
    let (peer, here) = (Peer::in_c("write", "ShapeType"), participant());
    // SAFETY: takes no pointer, and the process is a child that has not been waited for.
    let signal = |number| assert_eq!(unsafe { libc::kill(peer.0.id() as _, number) }, 0);
    remote_writer(&here);
    signal(libc::SIGSTOP);
    // Until all of its threads have stopped, one could still answer.
    // SAFETY: the status may be null.
    assert!(unsafe { libc::waitpid(peer.0.id() as _, std::ptr::null_mut(), libc::WUNTRACED) } > 0);
    let reader = subscribe::<Impostor>(&here);
    await_status(reader.endpoint(), Status::Matched);
    signal(libc::SIGCONT);
    await_status(reader.endpoint(), Status::IncompatibleType);
}

#[test]
fn version_11_exchanges_shapes_and_gives_out_its_type() {
    let Some(python) = in_venv("python", "version_11_exchanges_shapes_and_gives_out_its_type")
    else {
        return;
    };
    isolated!();
    let mut peer = Peer::start(python, &[&format!("{SOURCES}/peer.py")]);
    assert_eq!(echo(&participant()), EXTENDED_JSON);
    assert_eq!(receive(&subscribe::<Shape>(&participant())), shape());
    let _writer = publish(&participant(), shape());
    assert_eq!(peer.line(), "BLUE 1 2 30 0 0");
}

#[derive(DdsType)]
#[dds(name = "lab::Command", appendable, switch = i16)]
enum Order {
    #[dds(case(1), name = "go")]
    Go(f64),
    #[dds(case(2), name = "say")]
    Say(String),
}

#[derive(DdsType)]
#[dds(name = "lab::Mission", mutable)]
struct Mission {
    #[dds(key, id = 5)]
    robot: u32,
    orders: Vec<Order>,
    deadline: Option<i64>,
    marker: Extended,
}

#[test]
fn typeof_prints_our_type() {
    let Some(tool) = in_venv("cyclonedds", "typeof_prints_our_type") else { return };
    isolated!();
    let _writer = publish(&participant(), Mission::default_value());
    // The tool looks for as long as it is told to, which a loaded machine may need more of.
    let mut outputs = ["1s", "4s", "16s"].into_iter().map(|time| {
        let options = ["typeof", TOPIC, "--runtime", time, "--suppress-progress-bar"];
        let lines: Vec<_> = Peer::start(&tool, &options).1.by_ref().map(Result::unwrap).collect();
        lines.join(" ").split_whitespace().collect::<Vec<_>>().join(" ")
    });
    let text = outputs.find(|text| text.contains("As defined in")).expect("no type was printed");
    for part in [
        "@mutable struct Mission {",
        "@key unsigned long robot;",
        "sequence<lab::Command> orders;",
        "@optional long long deadline;",
        "union Command switch (short) { case 1: double go; case 2: string say; };",
        "@key string<128> color;",
        "VERTICAL_HATCH_FILL",
    ] {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}
