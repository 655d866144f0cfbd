//! What is wrong with a keystore is said at once.

use crate::store::*;
use petrel_security::{load_at, Files};
use std::path::{Path, PathBuf};

#[track_caller]
fn assert_refused(files: &Files, culprit: &Path, cause: &str) {
    let error = load_at(files, 0, NOW).err().expect("an error");
    assert!(error.contains(text(culprit)) && error.contains(cause), "{error}");
}

#[test]
fn each_missing_unreadable_empty_or_oversized_file_is_named() {
    let store = Store::new(&[]);
    store.enclave("gone", &[]);
    let files = Files { revocation_list: store.revoke("gone"), ..store.enclave("node", &[]) };
    let Files {
        identity_ca,
        certificate,
        private_key,
        permissions_ca,
        governance,
        permissions,
        ..
    } = &files;
    let list = files.revocation_list.as_ref().unwrap();
    for path in
        [identity_ca, certificate, private_key, permissions_ca, governance, permissions, list]
    {
        let good = std::fs::read(path).unwrap();
        std::fs::remove_file(path).unwrap();
        assert_refused(&files, path, "No such file");
        std::fs::create_dir(path).unwrap();
        assert_refused(&files, path, "cannot be read");
        std::fs::remove_dir(path).unwrap();
        for (bad, cause) in
            [(&[][..], ""), (&good[..good.len() / 2], ""), (&vec![b' '; 1 << 20], "limit")]
        {
            std::fs::write(path, bad).unwrap();
            assert_refused(&files, path, cause);
        }
        std::fs::write(path, good).unwrap();
    }
    load(&files);
}

#[test]
fn expired_revoked_and_wrongly_signed_files_are_named() {
    let (store, other) = (Store::new(&[]), Store::new(&[]));
    let files = store.enclave("old", &["until=20210101000000Z"]);
    assert_refused(&files, &files.certificate, "expired on Jan  1 00:00:00 2021");
    let files = store.enclave("lapsed", &["granted=2021-01-01T00:00:00"]);
    assert_refused(&files, &files.permissions, "expired on \"2021-01-01T00:00:00\"");
    let revoked = store.enclave("revoked", &[]);
    let revoked = Files { revocation_list: store.revoke("revoked"), ..revoked };
    assert_refused(&revoked, &revoked.certificate, "revoked");

    let (good, foreign) = (store.enclave("node", &[]), other.enclave("node", &[]));
    let files = Files { certificate: foreign.certificate.clone(), ..good.clone() };
    assert_refused(&files, &foreign.certificate, "does not vouch");
    let files = Files { private_key: foreign.private_key.clone(), ..good.clone() };
    assert_refused(&files, &foreign.private_key, "does not belong");
    let files = Files { governance: foreign.governance.clone(), ..good.clone() };
    assert_refused(&files, &foreign.governance, "not signed by the permissions authority");
    let files = Files { permissions: revoked.permissions.clone(), ..good.clone() };
    assert_refused(&files, &revoked.permissions, "no grant for \"CN=/node\"");
    let files = Files { revocation_list: other.revoke("node"), ..good.clone() };
    assert_refused(&files, &other.0.join("crl.pem"), "not signed by the identity authority");
    assert!(load_at(&good, 3, NOW).err().unwrap().contains("no rule for domain 3"));
    let changed = std::fs::read_to_string(&good.permissions).unwrap().replace("DENY", "ALLOW");
    std::fs::write(&good.permissions, changed).unwrap();
    assert_refused(&good, &good.permissions, "has been changed");
}

#[test]
fn files_saved_on_windows_work() {
    let store = Store::new(&[]);
    let files = store.enclave("node", &[]);
    let convert = |path: &PathBuf| {
        let text = std::fs::read_to_string(path).unwrap();
        format!("\u{feff}{}", text.replace("\r\n", "\n").replace('\n', "\r\n"))
    };
    let xml = convert(&files.permissions.with_extension("xml"));
    std::fs::write(&files.permissions, store.sign(xml.as_bytes())).unwrap();
    for entry in std::fs::read_dir(files.certificate.parent().unwrap()).unwrap() {
        let path = entry.unwrap().path();
        std::fs::write(&path, convert(&path)).unwrap();
    }
    let enclave = load(&files);
    let mut world = world_of(0, CALM, &[&enclave; 2]);
    let qos = || crate::world::topic(Default::default());
    world.connect(1, qos(), qos());
}
