use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{mpsc, Arc, Mutex};

#[test]
fn a_listener_hears_what_came_before_it_and_needs_no_wait_set() {
    isolated!();
    each_transport(|config| {
        let (writer, reader) = connect(&start(config.clone()), &start(config), "events");
        warm_up(&writer, &reader);
        let (sender, counts) = mpsc::channel();
        let listener: Listener = Arc::new(move |count| sender.send(count).unwrap());
        reader.endpoint().set_listener(Status::Matched, Some(listener.clone())).unwrap();
        assert_eq!(counts.recv_timeout(PATIENCE), Ok(1));
        reader.endpoint().set_listener(Status::DataAvailable, Some(listener)).unwrap();
        for expected in 0..20 {
            write(&writer, expected);
            // The call for an earlier sample can come late, and then finds nothing.
            let mut calls = std::iter::repeat_with(|| counts.recv_timeout(PATIENCE).unwrap());
            assert_eq!(calls.find_map(|_| reader.take().unwrap()).map(number), Some(expected));
        }
    });
}

/// In one participant, so that a write calls the listener itself. It has no socket, and so needs no
/// isolation.
fn neighbours() -> (Writer, Reader) {
    let home = start(ParticipantConfig { range: DiscoveryRange::Off, ..Default::default() });
    connect(&home, &home, "near")
}

fn listen(reader: &Reader, listener: impl Fn(usize) + Send + Sync + 'static) {
    reader.endpoint().set_listener(Status::DataAvailable, Some(Arc::new(listener))).unwrap();
}

#[test]
fn clearing_a_listener_waits_for_its_call_but_writing_does_not() {
    let ((writer, reader), is_running) = (neighbours(), Arc::new(AtomicBool::new(false)));
    let (release, released) = mpsc::channel::<()>();
    let (flag, released) = (is_running.clone(), Mutex::new(released));
    listen(&reader, move |_| {
        flag.store(true, SeqCst);
        let _ = released.lock().unwrap().recv();
        flag.store(false, SeqCst);
    });
    std::thread::scope(|scope| {
        scope.spawn(|| write(&writer, 1));
        eventually("the call", || is_running.load(SeqCst));
        write(&writer, 2);
        let clear = || {
            reader.endpoint().set_listener(Status::DataAvailable, None).unwrap();
            is_running.load(SeqCst)
        };
        assert!(!while_asleep(clear, || drop(release)));
    });
}

#[test]
fn a_listener_may_replace_itself_write_to_itself_and_panic() {
    let (ends, (sender, calls)) = (Arc::new(neighbours()), mpsc::channel());
    let inner = ends.clone();
    listen(&ends.1, move |_| {
        let ((writer, reader), next) = (&*inner, sender.clone());
        listen(reader, move |count| next.send(("second", count)).unwrap());
        write(writer, 2);
        sender.send(("first", 1)).unwrap();
        std::panic::resume_unwind(Box::new("a fault in the application"));
    });
    write(&ends.0, 1);
    assert_eq!(calls.try_iter().collect::<Vec<_>>(), [("first", 1), ("second", 2)]);
}

#[test]
fn a_listener_on_the_background_thread_may_shut_its_participant_down() {
    isolated!();
    each_transport(|config| {
        let home = start(config.clone());
        let (writer, reader) = connect(&start(config), &home, "stop");
        let (sender, stopped) = mpsc::channel();
        let stop = move |_| {
            home.shutdown();
            sender.send(()).unwrap();
        };
        reader.endpoint().set_listener(Status::DataAvailable, Some(Arc::new(stop))).unwrap();
        write(&writer, 7);
        stopped.recv_timeout(PATIENCE).unwrap();
        eventually("the goodbye", || writer.endpoint().matched_count().unwrap() == 0);
        eventually("the thread's end", || thread_status("petrel", "Name").len() == 1);
    });
}
