use crate::fixture::*;
use petrel_dds::report::{ask, local_participants};
use petrel_dds::*;
use petrel_transport::isolated;
use std::io::ErrorKind;
use std::time::Duration;

#[test]
fn a_participant_reports_its_traffic_and_paths_until_it_shuts_down() {
    isolated!();
    let (source, sink) = (participant(), participant());
    let (writer, reader) = connect(&source, &sink, "numbers");
    write(&writer, 7);
    assert_eq!(receive(&sink.wait_set(), &reader), 7);

    let prefixes = [&source, &sink].map(|each| each.guid().prefix);
    assert!(prefixes.iter().all(|prefix| local_participants().unwrap().contains(&(0, *prefix))));
    for (report, other) in ask(0, &prefixes, PATIENCE).into_iter().zip([prefixes[1], prefixes[0]]) {
        let report = report.unwrap();
        assert_eq!(report.pid, u64::from(std::process::id()));
        let [endpoint] = &report.endpoints[..] else { panic!("{report:?}") };
        assert_eq!((&*endpoint.topic, endpoint.traffic.samples), ("numbers", 1));
        assert_eq!((endpoint.matches[0].0.prefix, endpoint.matches[0].1), (other, Via::Local));
    }
    source.shutdown();
    assert_eq!(local_participants().unwrap(), [(0, prefixes[1])]);
}

#[test]
fn askers_that_gave_up_hold_nobody_back() {
    isolated!();
    let config = ParticipantConfig { drive: Drive::External, ..ParticipantConfig::default() };
    let participant = start(config);
    let prefix = [participant.guid().prefix];
    for _ in 0..200 {
        let error = ask(0, &prefix, Duration::ZERO).remove(0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    }
    std::thread::scope(|scope| {
        let asker = scope.spawn(|| ask(0, &prefix, PATIENCE).remove(0));
        eventually("an answer", || participant.turn().is_ok() && asker.is_finished());
        assert_eq!(asker.join().unwrap().unwrap().prefix, prefix[0]);
    });
}
