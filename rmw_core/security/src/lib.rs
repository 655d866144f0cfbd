//! The built-in plugins of DDS-Security 1.1 (chapter 9), on the system's OpenSSL.
//!
//! A Rust program passes what [`load`] returns in its participant's configuration. The C library
//! opens this crate's shared library when a participant asks for security.

mod access;
mod authentication;
mod cipher;

pub use access::{Governance, Grant};
pub use petrel_security_api::{Enclave, Files};

use access::Signers;
use authentication::{Authority, Identity};
use petrel_security_api::*;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

/// A handshake carries the certificate and the permissions, and must fit the protocol's limit.
const MAX_FILE_BYTES: u64 = 960 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

struct Plugins {
    domain: u32,
    authority: Authority,
    identity: Identity,
    signers: Signers,
    governance: Governance,
    grant: Grant,
    /// The signed permissions, as peers are shown them.
    credential: Vec<u8>,
}

/// Reads and checks an enclave's files.
///
/// # Errors
/// A message that names the file and what is wrong with it.
pub fn load(files: &Files, domain: u32) -> Result<Arc<dyn Enclave>> {
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64);
    load_at(files, domain, now)
}

/// As [`load`], at a time in seconds since the Unix epoch.
pub fn load_at(files: &Files, domain: u32, now: i64) -> Result<Arc<dyn Enclave>> {
    let mut authority = read(&files.identity_ca, |pem| Authority::new(pem, now))?;
    let chain = read(&files.certificate, authentication::certificates)?;
    if let Some(path) = &files.revocation_list {
        read(path, |pem| authority.add_revocations(pem, &chain, now))?;
    }
    authority.verify(&chain, now).map_err(blame(&files.certificate))?;
    let identity = read(&files.private_key, |pem| Identity::new(chain, pem))?;
    let signers = read(&files.permissions_ca, |pem| Signers::new(pem, now))?;
    let governance =
        read(&files.governance, |signed| Governance::parse(&signers.open(signed)?, domain))?;
    let (grant, credential) = read(&files.permissions, |signed| {
        let grant = signers.grant(signed, identity.certificate(), &governance, now)?;
        Ok((grant, signed.to_vec()))
    })?;
    Ok(Arc::new(Plugins { domain, authority, identity, signers, governance, grant, credential }))
}

fn blame(path: &Path) -> impl Fn(String) -> String + '_ {
    move |cause| format!("security file {path:?}: {cause}")
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    // With room for any private key, so that growing leaves no copy of one behind.
    let mut bytes = Secret::new(Vec::with_capacity(1 << 15));
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}"))
        .and_then(|len| match len as u64 {
            0..=MAX_FILE_BYTES => parse(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes)),
            _ => Err(format!("is larger than the limit of {MAX_FILE_BYTES} bytes")),
        })
        .map_err(blame(path))
}

/// Puts OpenSSL's reason after what went wrong.
fn because(what: &str) -> impl Fn(openssl::error::ErrorStack) -> String + '_ {
    move |stack| match stack.errors().iter().find_map(|error| error.reason()) {
        Some(reason) => format!("{what} ({reason})"),
        None => what.to_owned(),
    }
}

impl Enclave for Plugins {
    fn domain(&self) -> u32 {
        self.domain
    }

    fn guid_start(&self) -> [u8; 6] {
        self.identity.guid_start
    }

    fn domain_rules(&self) -> DomainRules {
        self.governance.rules
    }

    fn topic_rules(&self, topic: &str) -> Result<TopicRules> {
        self.governance.topic_rules(topic)
    }

    fn permissions(&self) -> &dyn Permissions {
        &self.grant
    }

    fn handshake(
        self: Arc<Self>,
        opening: Opening,
        request: Option<&Token>,
        now: i64,
    ) -> Result<(Box<dyn Handshake>, Token)> {
        match request {
            None => authentication::request(self, opening),
            Some(request) => authentication::reply(self, opening, request, now),
        }
    }

    fn random(&self, len: usize) -> Option<Secret> {
        let mut bytes = Secret::new(vec![0; len]);
        openssl::rand::rand_bytes(&mut bytes).ok().map(|()| bytes)
    }

    fn cipher(
        &self,
        master: &[u8],
        salt: &[u8],
        session: u32,
        for_receiver: bool,
    ) -> Option<Box<dyn Cipher>> {
        Some(Box::new(cipher::Session::new(master, salt, session, for_receiver).ok()?))
    }
}

/// The shared library's entry: a [`Load`], or null for a caller from another build.
#[no_mangle]
pub extern "C" fn petrel_security_entry(caller: u64) -> *const () {
    if caller == fingerprint() {
        load as Load as *const ()
    } else {
        std::ptr::null()
    }
}
