use crate::fixture::*;
use petrel_dds::{Durability::*, History::*, *};
use petrel_transport::isolated;
use std::sync::Arc;

fn home() -> Participant {
    Participant::new(alone()).unwrap()
}

#[test]
fn samples_outlive_their_writer_and_reach_each_reader_once_on_every_path() {
    isolated!();
    for shared_memory in [true, false] {
        let config = ParticipantConfig { shared_memory, ..ParticipantConfig::default() };
        let [home, away] = [(); 2].map(|()| Participant::new(config.clone()).unwrap());
        let until = |reader: &Reader, last: &str| {
            let mut all = Vec::<String>::new();
            while all.last().map_or(true, |sample| sample != last) {
                let condition = reader.endpoint().condition();
                assert!(condition.wait_for(Status::DataAvailable, Some(PATIENCE)).unwrap());
                all.extend(taken(reader));
            }
            all
        };
        write(&writer(&home, qos(Transient, KeepLast(2))), &[(1, 1), (1, 2), (2, 3), (1, 4)]);
        let early = reader(&away, &levels(), Transient);
        assert_eq!(until(&early, "1=4"), ["1=2", "2=3", "1=4"]);

        write(&writer(&home, qos(Transient, KeepLast(2))), &[(1, 5)]);
        assert_eq!(until(&early, "1=5"), ["1=5"]);
        let late = reader(&away, &levels(), TransientLocal);
        assert_eq!(until(&late, "1=5"), ["2=3", "1=4", "1=5"]);
    }
}

#[test]
fn a_volatile_reader_gets_no_history_and_a_persistent_one_does_not_match() {
    let home = home();
    write(&writer(&home, qos(Transient, KeepAll)), &[(1, 1)]);
    let [volatile, persistent] = [Volatile, Persistent].map(|kind| reader(&home, &levels(), kind));
    write(&writer(&home, qos(Transient, KeepAll)), &[(1, 2)]);
    assert_eq!(taken(&volatile), ["1=2"]);
    let refusals = persistent.endpoint().take_status(Status::IncompatibleQos).unwrap();
    assert_eq!((refusals.last_policy, taken(&persistent).len()), (Some(Policy::Durability), 0));
}

#[test]
fn a_successor_hears_of_the_readers_that_were_there_before_it() {
    let home = home();
    let _reader = reader(&home, &levels(), Transient);
    write(&writer(&home, qos(Transient, KeepAll)), &[(1, 1)]);
    let successor = writer(&home, qos(Transient, KeepAll));
    assert_ne!(successor.endpoint().condition().raised() & Status::Matched.mask(), 0);
    let counts = successor.endpoint().take_status(Status::Matched).unwrap();
    assert_eq!((counts.current, counts.current_change), (1, 1));
}

#[test]
fn writers_share_one_depth_and_one_that_has_nothing_left_leaves() {
    let home = home();
    let [first, second] = [(); 2].map(|()| writer(&home, qos(Transient, KeepLast(1))));
    write(&first, &[(1, 1), (2, 2)]);
    write(&second, &[(1, 3)]);
    drop(first);
    assert_eq!(history(&home), ["2=2", "1=3"]);
    let watcher = reader(&home, &levels(), Volatile);
    assert_eq!(watcher.endpoint().matched_count().unwrap(), 2);
    write(&second, &[(2, 4)]);
    assert_eq!(watcher.endpoint().matched_count().unwrap(), 1);
    assert_eq!(history(&home), ["1=3", "2=4"]);
}

#[test]
fn a_successor_with_other_policies_repeats_nothing_and_loses_nothing() {
    let home = home();
    write(&writer(&home, qos(Transient, KeepLast(3))), &[(1, 1), (1, 2), (1, 3), (2, 4)]);
    // With no reader, it takes the history over.
    drop(writer(&home, qos(Transient, KeepLast(2))));
    let present = reader(&home, &levels(), Transient);
    assert_eq!(present.endpoint().matched_count().unwrap(), 1);
    write(&writer(&home, qos(Transient, KeepAll)), &[(1, 5)]);
    assert_eq!(taken(&present), ["1=2", "1=3", "2=4", "1=5"]);
    assert_eq!(history(&home), ["1=2", "1=3", "2=4", "1=5"]);
}

#[test]
fn a_dispose_is_kept_an_unregister_is_not_and_both_together_forget_the_instance() {
    let home = home();
    let [first, second] = [(); 2].map(|()| writer(&home, qos(Transient, KeepLast(5))));
    write(&first, &[(1, 1), (2, 2), (3, 3), (4, 4)]);
    end(&first, 1, ChangeKind::Dispose);
    end(&first, 2, ChangeKind::Unregister);
    end(&first, 3, ChangeKind::DisposeAndUnregister);
    end(&second, 4, ChangeKind::Dispose);
    assert_eq!(history(&home), ["1=1", "2=2", "1 disposed", "4 disposed"]);
    write(&first, &[(4, 5)]);
    assert_eq!(history(&home), ["1=1", "2=2", "1 disposed", "4=5"]);
}

#[test]
fn a_refused_sample_is_not_kept() {
    let home = home();
    let limits = ResourceLimits { max_instances: Some(1), ..ResourceLimits::default() };
    let limited = writer(&home, Qos { limits, ..qos(Transient, KeepLast(1)) });
    write(&limited, &[(1, 1)]);
    assert!(matches!(limited.write(&level(2, 2)), Err(Error::Write(WriteError::TooManyInstances))));
    drop(limited);
    assert!(try_writer(&home, &levels(), qos(Transient, KeepLast(0))).is_err());
    let _successor = writer(&home, qos(Transient, KeepAll));
    assert_eq!(history(&home), ["1=1"]);
}

#[test]
fn a_listener_may_write_to_the_topic_that_it_hears() {
    let home = home();
    let [first, echo] = [(); 2].map(|()| writer(&home, qos(Transient, KeepAll)));
    let (hearer, once) = (reader(&home, &levels(), Transient), std::sync::Mutex::new(Some(echo)));
    let listener: Listener = Arc::new(move |_| {
        let echo = once.lock().unwrap().take();
        echo.iter().for_each(|echo| write(echo, &[(2, 2)]));
    });
    hearer.endpoint().set_listener(Status::DataAvailable, Some(listener)).unwrap();
    write(&first, &[(1, 1)]);
    assert_eq!(history(&home), ["1=1", "2=2"]);
}

#[test]
fn what_cannot_be_given_is_an_error() {
    let refusal = |qos| try_writer(&home(), &levels(), qos).err().unwrap().to_string();
    let cause = if HAS_PERSISTENCE { "a participant with a store" } else { "cargo feature" };
    assert!(refusal(qos(Persistent, KeepAll)).contains(cause));
    let exclusive = Qos { ownership: Ownership::Exclusive, ..qos(Transient, KeepAll) };
    assert!(refusal(exclusive).contains("exclusive ownership"));
}
