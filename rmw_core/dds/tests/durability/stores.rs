use crate::fixture::*;
use crate::persistent::{open, scratch};
use petrel_dds::{Durability::*, History::*, *};
use std::path::Path;

const SAMPLES: [&str; 3] = ["1=305419896", "2=2", "2 disposed"];

fn filled(store: &Path) -> Vec<u8> {
    let writer = writer(&open(store).unwrap(), qos(Persistent, KeepAll));
    write(&writer, &[(1, 0x1234_5678), (2, 2)]);
    end(&writer, 2, ChangeKind::Dispose);
    drop(writer);
    std::fs::read(store).unwrap()
}

/// Opens a store that holds `bytes`. If that fails, the file must not have changed.
fn replay(store: &Path, bytes: &[u8]) -> std::result::Result<Vec<String>, StoreFault> {
    std::fs::write(store, bytes).unwrap();
    match open(store) {
        Ok(home) => {
            let _writer = writer(&home, qos(Persistent, KeepAll));
            Ok(history(&home))
        }
        Err(Error::Store(error)) => {
            assert!(error.to_string().contains("samples.db"), "{error}");
            assert!(std::fs::read(store).unwrap() == bytes, "changed after: {error}");
            Err(error.fault)
        }
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn a_foreign_or_newer_file_is_refused_and_left_alone() {
    let store = scratch("foreign");
    let good = filled(&store);
    let with =
        |at: usize, number: u32| [&good[..at], &number.to_be_bytes(), &good[at + 4..]].concat();
    assert_eq!(replay(&store, b"notes"), Err(StoreFault::Foreign));
    assert_eq!(replay(&store, &[7; 9000]), Err(StoreFault::Foreign));
    assert_eq!(replay(&store, &with(68, 0)), Err(StoreFault::Foreign));
    assert_eq!(replay(&store, &with(60, 2)), Err(StoreFault::Version(2)));
    assert_eq!(replay(&store, &good).unwrap(), SAMPLES);
    let error = open(&store.join("below")).err().unwrap().to_string();
    assert!(error.contains("Not a directory"), "{error}");
}

#[test]
fn damage_is_either_refused_or_harmless() {
    let store = scratch("damage");
    let good = filled(&store);
    let value = good.windows(4).position(|bytes| bytes == [0x78, 0x56, 0x34, 0x12]).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 0x10], &good[at + 1..]].concat();
    assert!(matches!(replay(&store, &flipped(value)), Err(StoreFault::Damaged(_))));
    for len in [100, 4096, good.len() - 9] {
        assert!(
            matches!(replay(&store, &good[..len]), Err(StoreFault::Damaged(_))),
            "cut at {len}"
        );
    }
    for at in (0..good.len()).filter(|at| good[*at] != 0) {
        if let Ok(samples) = replay(&store, &flipped(at)) {
            assert_eq!(samples, SAMPLES, "byte {at}");
        }
    }
}

#[test]
fn one_participant_has_a_store_at_a_time() {
    let store = scratch("shared");
    let first = open(&store).unwrap();
    for _ in 0..2 {
        assert!(open(&store).err().unwrap().to_string().contains("in use"));
    }
    drop(first);
    open(&store).unwrap();
}

#[test]
fn a_full_disk_refuses_the_write_and_harms_nothing() {
    // For a process of its own, as the limit would hit other tests.
    petrel_transport::isolated!();
    let store = scratch("full");
    let size = filled(&store).len() as libc::rlim_t;
    let home = open(&store).unwrap();
    let writer = writer(&home, qos(Persistent, KeepLast(2)));
    let present = reader(&home, &levels(), Volatile);
    // SAFETY: the kernel only reads the limit.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::setrlimit(
            libc::RLIMIT_FSIZE,
            &libc::rlimit { rlim_cur: 4 * size, rlim_max: 4 * size },
        );
    }
    let refusal = writer.write(&[level(2, 9), vec![0; 1 << 20]].concat());
    assert!(matches!(refusal, Err(Error::Store(StoreError { fault: StoreFault::System(_), .. }))));
    write(&writer, &[(3, 3)]);
    assert_eq!(taken(&present), ["3=3"]);
    home.shutdown();
    let expected = [&SAMPLES[..], &["3=3"]].concat();
    assert_eq!(replay(&store, &std::fs::read(&store).unwrap()).unwrap(), expected);
}
