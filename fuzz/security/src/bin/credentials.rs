//! The real plugins: governance and permissions as XML, and each value of a handshake's request.
//!
//! The first byte of the input chooses among them.
#![no_main]

use libfuzzer_sys::fuzz_target;
use petrel_fuzz_security::seeds;
use petrel_security::{Governance, Grant};
use petrel_security_api::*;
use std::process::Command;
use std::sync::{Arc, OnceLock};

const NOW: i64 = 1_700_000_000;
const DOCUMENT: u8 = 128;

static PEER: OnceLock<(Arc<dyn Enclave>, Token)> = OnceLock::new();

fn opening(enclave: &dyn Enclave) -> Opening<'static> {
    let mut peer = [0; 12];
    peer[..6].copy_from_slice(&enclave.guid_start());
    Opening { peer, challenge: [1; 32], announcement: &[] }
}

fn plant() {
    let store = std::env::temp_dir().join(format!("petrel-fuzz-{}", std::process::id()));
    let denial = "rules=<deny_rule><domains><id_range><max>3</max></id_range></domains><publish>\
        <topics><topic>[a-c]*</topic></topics><partitions><partition>p?</partition></partitions>\
        </publish></deny_rule>";
    for (action, settings) in [("authority", &[][..]), ("enclave", &["a", denial])] {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../test/security/keystore");
        assert!(Command::new(script)
            .arg(action)
            .arg(&store)
            .args(settings)
            .status()
            .unwrap()
            .success());
    }
    let file = |name| store.join("enclaves/a").join(name);
    let files = Files {
        identity_ca: file("identity_ca.cert.pem"),
        certificate: file("cert.pem"),
        private_key: file("key.pem"),
        permissions_ca: file("permissions_ca.cert.pem"),
        governance: file("governance.p7s"),
        permissions: file("permissions.p7s"),
        revocation_list: None,
    };
    let enclave = petrel_security::load(&files, 0).unwrap();
    let (_, request) = enclave.clone().handshake(opening(&*enclave), None, NOW).unwrap();
    let documents = [&files.governance, &files.permissions].map(|path| {
        let text = std::fs::read_to_string(path).unwrap();
        [&[DOCUMENT], &text.as_bytes()[text.find('<').unwrap()..=text.rfind('>').unwrap()]].concat()
    });
    let values =
        request.values.iter().zip(0..).map(|((_, value), index)| [&[index], &value[..]].concat());
    seeds::plant(values.chain(documents));
    std::fs::remove_dir_all(store).unwrap();
    PEER.get_or_init(|| (enclave, request));
}

fn read_document(xml: &str) {
    if let Ok(governance) = Governance::parse(xml, 0) {
        let _ = governance.topic_rules("rt/a");
    }
    if let Ok(grant) = Grant::parse(xml, "CN=/a", 0, NOW) {
        for (is_writer, partitions) in [(true, &["p1".to_owned()][..]), (false, &[])] {
            let _ = grant.check(Access { is_writer, topic: "abc", partitions }, NOW);
        }
    }
}

fuzz_target!(init: plant(), |input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    if *choice >= DOCUMENT {
        return read_document(&String::from_utf8_lossy(bytes));
    }
    let (enclave, mut token) = PEER.get().unwrap().clone();
    let index = usize::from(*choice) % token.values.len();
    token.values[index].1 = bytes.to_vec().into();
    if let Ok((exchange, _)) = enclave.clone().handshake(opening(&*enclave), Some(&token), NOW) {
        let last = Token::new("", &[("signature", bytes)]);
        assert!(exchange.finish(&last, NOW).is_err(), "a made-up signature is accepted");
    }
});
