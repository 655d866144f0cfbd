//! Keystores, and participants that use them.

use crate::world::*;
use petrel_security::{Enclave, Files};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::Arc;

/// The pretend network's wall clock at the start: 2023-11-14T22:31:39.
pub const NOW: i64 = 1_700_001_099;

pub fn keystore(arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../test/security/keystore");
    let mut command = Command::new(script);
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "keystore {arguments:?}");
    output.stdout
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub struct Store(pub PathBuf);

impl Store {
    pub fn new(settings: &[&str]) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name =
            format!("keystore-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        keystore(&[&["authority", text(&folder)], settings].concat(), b"");
        Self(folder)
    }

    pub fn enclave(&self, name: &str, settings: &[&str]) -> Files {
        keystore(&[&["enclave", text(&self.0), name], settings].concat(), b"");
        let file = |file| self.0.join("enclaves").join(name).join(file);
        Files {
            identity_ca: file("identity_ca.cert.pem"),
            certificate: file("cert.pem"),
            private_key: file("key.pem"),
            permissions_ca: file("permissions_ca.cert.pem"),
            governance: file("governance.p7s"),
            permissions: file("permissions.p7s"),
            revocation_list: None,
        }
    }

    pub fn load(&self, name: &str, settings: &[&str]) -> Arc<dyn Enclave> {
        load(&self.enclave(name, settings))
    }

    pub fn sign(&self, document: &[u8]) -> Vec<u8> {
        keystore(&["sign", text(&self.0.join("cert.pem")), text(&self.0.join("key.pem"))], document)
    }

    pub fn revoke(&self, name: &str) -> Option<PathBuf> {
        keystore(&["revoke", text(&self.0), name], b"");
        Some(self.0.join("crl.pem"))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

#[track_caller]
pub fn load(files: &Files) -> Arc<dyn Enclave> {
    petrel_security::load_at(files, 0, NOW).unwrap()
}

pub fn join(world: &mut World, enclave: &Arc<dyn Enclave>) -> usize {
    world.add_with(&[0], |config| {
        config.prefix.0[..6].copy_from_slice(&enclave.guid_start());
        config.security = Some(enclave.clone());
    })
}

pub fn world_of(seed: u64, weather: Weather, enclaves: &[&Arc<dyn Enclave>]) -> World {
    let mut world = World::new(seed, weather);
    world.network.lock().capture = Some(Vec::new());
    enclaves.iter().for_each(|enclave| _ = join(&mut world, enclave));
    world
}

pub const CALM: Weather = Weather::lossy(0.0);

pub fn take_capture(world: &World) -> Vec<Vec<u8>> {
    world.network.lock().capture.replace(Vec::new()).unwrap()
}

pub fn holds(datagrams: &[Vec<u8>], text: &[u8]) -> bool {
    datagrams.iter().any(|datagram| datagram.windows(text.len()).any(|window| window == text))
}
