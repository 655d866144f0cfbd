use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use petrel_transport::testing::remove_system_calls;
use std::sync::{mpsc, Arc};
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

#[test]
fn a_guard_stays_triggered_until_one_wait_reports_it() {
    isolated!();
    let (wait_set, guard, idle) = (participant().wait_set(), Guard::new(), Guard::new());
    let wait = |timeout| {
        let mut entries = [
            WaitEntry { condition: None, mask: TRIGGERED, ready: 9 },
            WaitEntry { condition: Some(idle.condition()), mask: TRIGGERED, ready: 9 },
            WaitEntry::new(guard.condition(), TRIGGERED),
        ];
        (wait_set.wait(&mut entries, timeout).unwrap(), entries.map(|entry| entry.ready))
    };
    guard.trigger();
    guard.trigger();
    assert_eq!(wait(None), (1, [0, 0, TRIGGERED]));
    assert_eq!(wait(Some(Duration::ZERO)), (0, [0; 3]));
    let refuse_and_trigger = || {
        assert!(matches!(wait_set.wait(&mut [], None), Err(WaitError::Busy)));
        guard.trigger();
    };
    assert_eq!(while_asleep(|| wait(Some(Duration::MAX)).0, refuse_and_trigger), 1);
}

#[test]
fn a_wait_lasts_its_timeout_also_without_epoll_pwait2() {
    isolated!();
    let home = participant();
    let (reader, guard) = (reader(&home, "silent"), Guard::new());
    for missing in [&[][..], &[libc::SYS_epoll_pwait2]] {
        remove_system_calls(missing);
        for condition in [reader.endpoint().condition(), guard.condition()] {
            for timeout in [1, 300, 2500].map(Duration::from_micros) {
                let (start, entry) = (Instant::now(), WaitEntry::new(condition, DATA));
                assert_eq!(home.wait_set().wait(&mut [entry], Some(timeout)).unwrap(), 0);
                assert!(start.elapsed() >= timeout);
            }
        }
    }
}

#[test]
fn a_sleeping_wait_set_receives_on_its_own_thread() {
    isolated!();
    each_transport(|config| {
        let home = start(config.clone());
        let (writer, reader) = connect(&start(config), &home, "direct");
        warm_up(&writer, &reader);
        let (sender, threads) = mpsc::channel();
        let note = move |_| sender.send(std::thread::current().name().map(String::from)).unwrap();
        reader.endpoint().set_listener(Status::DataAvailable, Some(Arc::new(note))).unwrap();
        // A timer of the background thread can fall on any one sample.
        eventually("a sample that only the waiter sees", || {
            assert_eq!(
                while_asleep(|| receive(&home.wait_set(), &reader), || write(&writer, 7)),
                7
            );
            threads.recv_timeout(PATIENCE).unwrap().unwrap() == "waiter"
        });
    });
}

#[test]
fn no_wake_up_is_lost_between_several_pairs_of_executors() {
    isolated!();
    each_transport(|config| {
        let (left, right) = (&start(config.clone()), &start(config));
        std::thread::scope(|scope| {
            for pair in 0..3 {
                let (ask, hear) = connect(left, right, &format!("ping{pair}"));
                let (answer, listen) = connect(right, left, &format!("pong{pair}"));
                scope.spawn(move || {
                    let wait_set = right.wait_set();
                    (0..1000).for_each(|_| write(&answer, receive(&wait_set, &hear)));
                    assert!(answer.wait_for_acknowledgments(PATIENCE).unwrap());
                });
                scope.spawn(move || {
                    for round in 0..1000 {
                        write(&ask, round);
                        assert_eq!(receive(&left.wait_set(), &listen), round);
                    }
                });
            }
        });
    });
}

#[test]
fn a_wait_set_hears_the_reader_of_another_participant() {
    isolated!();
    let other = participant();
    let (writer, reader) = connect(&other, &participant(), "foreign");
    warm_up(&writer, &reader);
    assert_eq!(while_asleep(|| receive(&other.wait_set(), &reader), || write(&writer, 7)), 7);
}

#[test]
fn a_waker_is_woken_by_a_sample_and_by_the_end_of_its_reader() {
    isolated!();
    struct Task(mpsc::Sender<()>);
    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
        }
    }
    let (writer, reader) = connect(&participant(), &participant(), "async");
    warm_up(&writer, &reader);
    let (sender, wakes) = mpsc::channel();
    let waker = Waker::from(Arc::new(Task(sender)));
    let poll = || reader.endpoint().condition().poll_status(DATA, &waker);
    assert_eq!([poll(), poll()], [Poll::Pending; 2]);
    write(&writer, 7);
    while poll().is_pending() {
        wakes.recv_timeout(PATIENCE).unwrap();
    }
    assert_eq!(number(reader.take().unwrap().unwrap()), 7);
    wakes.try_iter().count();
    assert_eq!(poll(), Poll::Pending);
    drop(reader);
    wakes.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn an_event_loop_drives_a_participant_without_a_thread() {
    isolated!();
    each_transport(|config| {
        let other = start(config.clone());
        let home = start(ParticipantConfig { drive: Drive::External, ..config });
        let (writer, reader) = (writer(&other, "loop"), reader(&home, "loop"));
        eventually("only the other's thread", || thread_status("petrel", "Name").len() == 1);
        let turn_until = |is_done: &dyn Fn() -> bool| {
            while !is_done() {
                let fd = std::os::fd::AsRawFd::as_raw_fd(&home.descriptor());
                let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
                // SAFETY: one valid entry.
                if unsafe { libc::poll(&mut watched, 1, 10) } == 1 {
                    home.turn().unwrap();
                }
            }
        };
        turn_until(&|| writer.endpoint().matched_count().unwrap() == 1);
        for expected in 0..50 {
            write(&writer, expected);
            turn_until(&|| reader.endpoint().condition().raised() & DATA != 0);
            assert_eq!(number(reader.take().unwrap().unwrap()), expected);
        }
        // A wait does the background work too.
        let (writer, reader) =
            (crate::fixture::writer(&other, "wait"), self::reader(&home, "wait"));
        let send = || {
            await_match(writer.endpoint());
            write(&writer, 7);
        };
        assert_eq!(while_asleep(|| receive(&home.wait_set(), &reader), send), 7);
    });
}
