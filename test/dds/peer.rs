//! Building and driving the other vendors' programs, and Petrel's side of each test.

pub use crate::common::*;
use petrel_dds::*;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../test/dds");

/// A program that answers each line with a line.
pub struct Foreign(Child, BufReader<ChildStdout>);

impl Foreign {
    pub fn cyclone() -> Self {
        let build = r#"idlc "$0/types.idl"; cc $STRICT -I. "$0/peer.c" types.c -lddsc -o peer"#;
        Self::start("cyclone", build, "")
    }

    pub fn fast_dds(version: u8) -> Self {
        let build = r#"c++ -std=c++17 $STRICT "$0/peer.cpp" -lfastrtps -lfastcdr -o peer"#;
        Self::start("fastdds", build, &version.to_string())
    }

    /// The first test builds the program, if a source is newer, while the others wait.
    fn start(name: &str, build: &str, argument: &str) -> Self {
        let folder = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
        std::fs::create_dir_all(&folder).unwrap();
        let script =
            format!(r#"[ -e peer ] && [ -z "$(find "$0" -newer peer)" ] || {{ {build}; }}"#);
        let built = Command::new("flock")
            .args([".", "sh", "-ec", &script, &format!("{SOURCES}/{name}")])
            .env("STRICT", "-Wall -Wextra -Werror")
            .current_dir(&folder)
            .status();
        assert!(built.unwrap().success(), "`scripts/test cargo` installs what {name} needs");
        let mut child = Command::new("sh")
            .args([
                "-c",
                r#"ulimit -d 2000000; exec "$0" "$1""#,
                &format!("{folder}/peer"),
                argument,
            ])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    pub fn ask(&mut self, command: impl std::fmt::Display) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{command}").unwrap();
        let mut answer = String::new();
        assert!(self.1.read_line(&mut answer).unwrap() > 0, "the peer ended at: {command}");
        answer.trim().into()
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Petrel(pub Participant);

impl Petrel {
    pub fn start() -> Self {
        Self(participant())
    }

    pub fn writer<T: DdsType>(
        &self,
        topic: &str,
        config: impl Into<WriterConfig>,
    ) -> TypedWriter<T> {
        let publisher = self.0.publisher(GroupConfig::default());
        publisher.typed_writer(&Topic::of(topic).unwrap(), config).unwrap()
    }

    pub fn reader<T: DdsType>(
        &self,
        topic: &str,
        config: impl Into<ReaderConfig>,
    ) -> TypedReader<T> {
        let subscriber = self.0.subscriber(GroupConfig::default());
        subscriber.typed_reader(&Topic::of(topic).unwrap(), config).unwrap()
    }
}

pub fn keep_all() -> Qos {
    Qos { history: History::KeepAll, ..Qos::default() }
}

pub fn next<T: DdsType>(reader: &TypedReader<T>) -> TypedSample<T> {
    reader.take_within(PATIENCE).unwrap().expect("a sample")
}

/// The next sample, and its bytes.
pub fn next_with_bytes<T: DdsType>(reader: &TypedReader<T>) -> (TypedSample<T>, Vec<u8>) {
    await_counts(reader.endpoint(), Status::DataAvailable, |_| {
        !reader.untyped().select(false, 1, |_| true).unwrap().is_empty()
    });
    let bytes = reader.untyped().select(false, 1, |_| true).unwrap()[0].payload.view().to_vec();
    (next(reader), bytes)
}

pub fn hex(hash: KeyHash) -> String {
    format!("{:032x}", u128::from_be_bytes(hash.0))
}
