pub use crate::common::*;
use petrel_dds::*;
pub use petrel_transport::testing::eventually;

pub const DATA: u32 = Status::DataAvailable.mask();

pub fn start(config: ParticipantConfig) -> Participant {
    Participant::new(config).unwrap()
}

/// Participants that use shared memory, and those that use UDP.
pub fn each_transport(test: impl Fn(ParticipantConfig)) {
    for shared_memory in [true, false] {
        test(ParticipantConfig { shared_memory, ..ParticipantConfig::default() });
    }
}

fn lossless() -> Qos {
    let (reliability, history) = (Reliability::Reliable, History::KeepAll);
    Qos { reliability, history, max_blocking_time: PATIENCE, ..Qos::default() }
}

pub fn writer(participant: &Participant, topic: &str) -> Writer {
    let topic = Topic::untyped(topic, "Number").unwrap();
    participant.publisher(GroupConfig::default()).writer(&topic, lossless().into()).unwrap()
}

pub fn reader(participant: &Participant, topic: &str) -> Reader {
    let topic = Topic::untyped(topic, "Number").unwrap();
    participant.subscriber(GroupConfig::default()).reader(&topic, lossless().into()).unwrap()
}

pub fn await_match(endpoint: &Endpoint) {
    await_counts(endpoint, Status::Matched, |counts| counts.current > 0);
}

pub fn connect(from: &Participant, to: &Participant, topic: &str) -> (Writer, Reader) {
    let (writer, reader) = (writer(from, topic), reader(to, topic));
    await_match(writer.endpoint());
    await_match(reader.endpoint());
    (writer, reader)
}

pub fn write(writer: &Writer, number: u32) {
    writer.write(&[[0, 1, 0, 0], number.to_le_bytes()].concat()).unwrap();
}

pub fn number(sample: Sample) -> u32 {
    u32::from_le_bytes(sample.payload.view().read(4).unwrap())
}

pub fn receive(wait_set: &WaitSet, reader: &Reader) -> u32 {
    loop {
        let entry = WaitEntry::new(reader.endpoint().condition(), DATA);
        assert_eq!(wait_set.wait(&mut [entry], Some(PATIENCE)).unwrap(), 1);
        if let Some(sample) = reader.take().unwrap() {
            return number(sample);
        }
    }
}

/// Sends enough for a link to move from its socket to its ring.
pub fn warm_up(writer: &Writer, reader: &Reader) {
    for expected in 0..50 {
        write(writer, expected);
        await_status(reader.endpoint(), Status::DataAvailable);
        assert_eq!(number(reader.take().unwrap().unwrap()), expected);
    }
}

/// A field of the kernel's status, for each of this process's threads with that name.
pub fn thread_status(name: &str, field: &str) -> Vec<String> {
    let value = |status: &str, field| {
        let rest = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        rest.unwrap().trim().to_owned()
    };
    std::fs::read_dir("/proc/self/task")
        .unwrap()
        .filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("status")).ok())
        .filter(|status| value(status, "Name") == name)
        .map(|status| value(&status, field))
        .collect()
}

/// Runs `wait` on a thread, and `wake` once that thread sleeps.
pub fn while_asleep<T: Send>(wait: impl FnOnce() -> T + Send, wake: impl FnOnce()) -> T {
    std::thread::scope(|scope| {
        let waiter = std::thread::Builder::new().name("waiter".into()).spawn_scoped(scope, wait);
        eventually("sleep", || thread_status("waiter", "State") == ["S (sleeping)"]);
        wake();
        waiter.unwrap().join().unwrap()
    })
}
