use crate::fixture::*;
use petrel_dds::{Durability::*, History::*, *};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A path in an empty folder.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stores").join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder.join("samples.db")
}

pub fn open(store: &Path) -> Result<Participant> {
    Participant::new(ParticipantConfig { store: Some(store.to_owned()), ..alone() })
}

fn restart(store: &Path, qos: Qos) -> (Participant, Writer) {
    let home = open(store).unwrap();
    let writer = writer(&home, qos);
    (home, writer)
}

#[test]
fn depth_instances_and_disposal_hold_across_restarts() {
    let store = scratch("depth");
    let run = |depth, act: &dyn Fn(&Writer)| {
        let (home, writer) = restart(&store, qos(Persistent, KeepLast(depth)));
        act(&writer);
        history(&home)
    };
    run(2, &|writer| write(writer, &[(1, 1), (1, 2), (2, 3), (1, 4), (3, 5), (4, 6)]));
    run(2, &|writer| {
        write(writer, &[(1, 7)]);
        end(writer, 2, ChangeKind::Dispose);
        end(writer, 3, ChangeKind::Unregister);
        end(writer, 4, ChangeKind::DisposeAndUnregister);
    });
    assert_eq!(run(9, &|_| ()), ["2=3", "1=4", "3=5", "1=7", "2 disposed"]);
    assert_eq!(run(1, &|_| ()), ["3=5", "1=7", "2 disposed"]);
}

#[test]
fn a_lifespan_runs_on_while_nobody_has_the_store_and_after_that() {
    let store = scratch("lifespan");
    let lasting = |lifespan| Qos { lifespan, ..qos(Persistent, KeepAll) };
    let spans = [Duration::from_nanos(1), Duration::from_secs(1), Duration::from_secs(3600)];
    for (id, span) in (1..).zip(spans) {
        write(&restart(&store, lasting(span)).1, &[(id, id)]);
    }
    let (home, _writer) = restart(&store, lasting(INFINITE));
    assert!(!history(&home).contains(&"1=1".to_owned()));
    let start = Instant::now();
    while history(&home) != ["3=3"] {
        assert!(start.elapsed() < PATIENCE, "{:?}", history(&home));
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn transient_samples_stay_out_of_the_store_and_a_volatile_reader_gets_no_replay() {
    let store = scratch("kinds");
    let (home, persistent) = restart(&store, qos(Persistent, KeepAll));
    write(&persistent, &[(1, 1)]);
    write(&writer(&home, qos(Transient, KeepAll)), &[(2, 2)]);
    // Shutting down frees the store, whatever handles are left.
    home.shutdown();
    let home = open(&store).unwrap();
    let [volatile, durable] = [Volatile, Transient].map(|kind| reader(&home, &levels(), kind));
    let _writers = [Persistent, Transient].map(|kind| writer(&home, qos(kind, KeepAll)));
    assert_eq!((taken(&volatile), taken(&durable)), (vec![], vec!["1=1".to_owned()]));
}

const VICTIM: &str = "PETREL_TEST_VICTIM_STORE";
const DEPTH: u32 = 20;

/// Each encoding in turn, and sizes up to several pages.
fn numbered(number: i64) -> Vec<u8> {
    let header = [0, [0, 1, 6, 7][number as usize % 4], 0, 0];
    [&header[..], &number.to_be_bytes().repeat(number as usize * 331 % 2000)].concat()
}

/// Opens the store, checks it, and returns the number of its last sample.
fn resume(store: &Path) -> (Writer, i64) {
    let (home, topic) = (open(store).unwrap(), Topic::untyped("log", "Bytes").unwrap());
    let writer = try_writer(&home, &topic, qos(Persistent, KeepLast(DEPTH))).unwrap();
    let samples = take_all(&reader(&home, &topic, Persistent));
    let last = samples.last().map_or(0, |sample| sample.info.source_timestamp.0);
    let found = samples.iter().map(|s| (s.info.source_timestamp.0, s.payload.view().to_vec()));
    assert!(found.eq(((last - i64::from(DEPTH)).max(0) + 1..=last).map(|n| (n, numbered(n)))));
    (writer, last)
}

#[test]
fn a_sample_whose_write_returned_survives_kill_9_with_its_bytes_and_timestamp() {
    if let Some(store) = std::env::var_os(VICTIM) {
        let (writer, last) = resume(store.as_ref());
        for number in last + 1..last + 100_000 {
            let options = WriteOptions { timestamp: Some(Timestamp(number)), ..Default::default() };
            writer.write_with(&numbered(number), options).unwrap();
            println!("\nwrote {number}");
        }
        return;
    }
    let store = scratch("kill");
    for round in 0..30 {
        let mut victim = Command::new(std::env::current_exe().unwrap())
            .args(["survives_kill_9", "--nocapture"])
            .env(VICTIM, &store)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut written = BufReader::new(victim.stdout.take().unwrap())
            .lines()
            .filter_map(|line| line.unwrap().strip_prefix("wrote ")?.parse::<i64>().ok());
        let seen = written.nth(round % 4).expect("the victim has failed");
        let rival = open(&store).err();
        std::thread::sleep(Duration::from_micros(round as u64 * 137));
        victim.kill().unwrap();
        victim.wait().unwrap();
        assert!(matches!(rival, Some(Error::Store(StoreError { fault: StoreFault::InUse, .. }))));
        let confirmed = written.last().unwrap_or(seen);
        // The write that was cut short may have got through.
        assert!([confirmed, confirmed + 1].contains(&resume(&store).1), "round {round}");
    }
}
