use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use petrel_transport::testing::{open_descriptors, shell};
use std::io::{Read, Write};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::time::Duration;

/// Runs `work` in a forked child, which then exits as a C program does. Returns a check that it
/// has ended well.
fn in_child(work: impl FnOnce()) -> Box<dyn FnOnce()> {
    // SAFETY: the C library keeps its allocator usable in the child, which never returns.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: takes no pointer.
        unsafe { libc::alarm(60) };
        let status = catch_unwind(AssertUnwindSafe(work)).map_or(1, |()| 0);
        // SAFETY: no other thread of this process exits.
        unsafe { libc::exit(status) };
    }
    Box::new(move || {
        let mut status = -1;
        // SAFETY: `status` is a place for the result.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
    })
}

#[test]
fn the_one_thread_is_named_takes_no_signals_and_leaves_nothing_behind() {
    isolated!();
    let before = open_descriptors();
    each_transport(|config| {
        let (writer, reader) = connect(&start(config.clone()), &start(config), "cycle");
        warm_up(&writer, &reader);
        let masks = thread_status("petrel", "SigBlk");
        assert_eq!(masks.len(), 2);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGALRM] {
            assert_eq!(u64::from_str_radix(&masks[0], 16).unwrap() >> (signal - 1) & 1, 1);
        }
        drop((writer, reader));
        assert_eq!(open_descriptors(), before);
        eventually("no thread", || thread_status("petrel", "Name").is_empty());
    });
}

#[test]
fn a_process_that_exits_without_shutdown_delivers_and_says_goodbye() {
    isolated!();
    each_transport(|config| {
        let publish = || {
            let writer = writer(&start(config.clone()), "last");
            await_match(writer.endpoint());
            (0..2000).for_each(|number| write(&writer, number));
            std::mem::forget(writer);
        };
        let ended_well = in_child(publish);
        let home = start(config.clone());
        let reader = reader(&home, "last");
        (0..2000).for_each(|expected| assert_eq!(receive(&home.wait_set(), &reader), expected));
        ended_well();
        // Far less than its lease.
        let condition = reader.endpoint().condition();
        while reader.endpoint().take_status(Status::Matched).unwrap().current > 0 {
            assert!(condition.wait_for(Status::Matched, Some(Duration::from_secs(5))).unwrap());
        }
    });
}

#[test]
fn shutdown_gives_up_on_a_reader_that_cannot_be_reached() {
    isolated!();
    let config = ParticipantConfig { shared_memory: false, ..ParticipantConfig::default() };
    let home = start(config.clone());
    let (writer, reader) = connect(&home, &start(config), "cut");
    shell("ip link set lo down");
    write(&writer, 7);
    home.shutdown();
    eventually("the thread's end", || thread_status("petrel", "Name").len() == 1);
    assert!(reader.take().unwrap().is_none());
}

#[test]
fn a_forked_child_gets_errors_starts_anew_and_leaves_its_parent_alone() {
    isolated!();
    each_transport(|config| {
        let (home, guard) = (start(config.clone()), Guard::new());
        let (inherited, reader) = connect(&start(config.clone()), &home, "fork");
        warm_up(&inherited, &reader);
        let (mut inherited, wait_set) = (Some(inherited), home.wait_set());
        let ended_well = in_child(|| {
            assert!(inherited.take().unwrap().write(&[0, 1, 0, 0]).is_err());
            assert!(reader.take().is_err());
            assert!(matches!(wait_set.wait(&mut [], None), Err(WaitError::Forked)));
            guard.trigger();
            home.shutdown();
            let writer = writer(&start(config), "fork");
            await_match(writer.endpoint());
            write(&writer, 1);
        });
        assert_eq!(receive(&wait_set, &reader), 1);
        ended_well();
        write(&inherited.unwrap(), 2);
        assert_eq!(receive(&wait_set, &reader), 2);
    });
}

#[test]
fn a_forked_child_holds_none_of_its_parents_ports() {
    isolated!();
    let home = participant();
    let first = home.locators().unwrap();
    let (mut parent_end, mut child_end) = std::os::unix::net::UnixStream::pair().unwrap();
    let ended_well = in_child(|| {
        child_end.write_all(b"x").unwrap();
        child_end.read_exact(&mut [0]).unwrap();
    });
    parent_end.read_exact(&mut [0]).unwrap();
    drop(home);
    assert_eq!(participant().locators().unwrap(), first);
    parent_end.write_all(b"x").unwrap();
    ended_well();
}
