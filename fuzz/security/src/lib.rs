//! Plugins that believe everything, so that the fuzzer gets past MACs and signatures.

#[path = "../../seeds.rs"]
pub mod seeds;
#[path = "../../../rmw_core/rtps/tests/simulation/world.rs"]
pub mod world;

use petrel_security_api::*;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::Arc;

pub struct Gullible {
    /// Of messages, of submessages and of payloads.
    layers: [Protection; 3],
    count: AtomicU8,
}

impl Gullible {
    pub const GOVERNANCES: u8 = 4;

    pub fn new(governance: u8) -> Self {
        let (none, sign, encrypt) = (Protection::default(), Protection::SIGN, Protection::ENCRYPT);
        let origin = Protection { proves_origin: true, ..encrypt };
        let all = [
            [sign, encrypt, encrypt],
            [origin, origin, none],
            [none, sign, none],
            [none, none, sign],
        ];
        Self { layers: all[usize::from(governance % Self::GOVERNANCES)], count: AtomicU8::new(1) }
    }
}

struct Anything;

impl Permissions for Anything {
    fn check(&self, _: Access, _: i64) -> Result<()> {
        Ok(())
    }
}

impl Cipher for Anything {
    fn seal(&mut self, _: &Nonce, _: &mut [u8], _: bool) -> Option<Mac> {
        Some(Mac::default())
    }

    fn open(&mut self, _: &Nonce, _: &mut [u8], _: bool, mac: &Mac) -> bool {
        mac[0] == 0
    }
}

/// The replier's holds the request.
struct Exchange(Option<Token>);

fn value<'a>(token: &'a Token, name: &str) -> Result<&'a [u8]> {
    token.get(name).ok_or_else(|| format!("no {name}"))
}

impl Handshake for Exchange {
    fn finish(&self, token: &Token, _: i64) -> Result<(Proof, Option<Token>)> {
        let (claim, name) =
            self.0.as_ref().map_or((token, "challenge2"), |own| (own, "challenge1"));
        let key = || Secret::new(vec![1; 32]);
        let proof = Proof {
            announcement: value(claim, "c.pdata")?.to_vec(),
            permissions: Arc::new(Anything),
            expires: i64::MAX,
            challenge: value(claim, name)?.try_into().map_err(|_| "bad challenge")?,
            exchange_key: KeyMaterial { encrypts: true, salt: key(), key: key(), ..<_>::default() },
        };
        let last = Token { class: "+Final".into(), values: token.values.clone() };
        Ok((proof, self.0.is_none().then_some(last)))
    }
}

impl Enclave for Gullible {
    fn domain(&self) -> u32 {
        0
    }

    fn guid_start(&self) -> [u8; 6] {
        [0x80; 6]
    }

    fn domain_rules(&self) -> DomainRules {
        let [message, discovery, _] = self.layers;
        let allows_unauthenticated = !message.signs;
        DomainRules {
            message,
            discovery,
            liveliness: discovery,
            allows_unauthenticated,
            ..<_>::default()
        }
    }

    fn topic_rules(&self, _: &str) -> Result<TopicRules> {
        let [_, submessage, payload] = self.layers;
        Ok(TopicRules {
            submessage,
            payload,
            protects_discovery: submessage.signs,
            ..<_>::default()
        })
    }

    fn permissions(&self) -> &dyn Permissions {
        &Anything
    }

    fn handshake(
        self: Arc<Self>,
        opening: Opening,
        request: Option<&Token>,
        _: i64,
    ) -> Result<(Box<dyn Handshake>, Token)> {
        let (data, own) = (("c.pdata", opening.announcement), &opening.challenge[..]);
        let token = match request.map(|request| value(request, "challenge1")).transpose()? {
            None => Token::new("+Req", &[data, ("challenge1", own), ("c.perm", &[0; 1500])]),
            Some(theirs) => {
                Token::new("+Reply", &[data, ("challenge1", theirs), ("challenge2", own)])
            }
        };
        Ok((Box::new(Exchange(request.cloned())), token))
    }

    fn random(&self, len: usize) -> Option<Secret> {
        Some(vec![self.count.fetch_add(1, Ordering::Relaxed); len].into())
    }

    fn cipher(&self, _: &[u8], _: &[u8], _: u32, _: bool) -> Option<Box<dyn Cipher>> {
        Some(Box::new(Anything))
    }
}
