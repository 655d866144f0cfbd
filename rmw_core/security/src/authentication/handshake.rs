//! The three tokens of a handshake: request, reply and final (9.3.2.5).

use super::agreement::{Agreement, Method};
use super::certificates::{certificates, check_signature, guid_start};
use crate::{because, Grant, Plugins};
use openssl::sha::sha256;
use openssl::x509::X509;
use petrel_security_api::*;
use std::sync::Arc;

const REQUEST: &str = "DDS:Auth:PKI-DH:1.0+Req";
const REPLY: &str = "DDS:Auth:PKI-DH:1.0+Reply";
const FINAL: &str = "DDS:Auth:PKI-DH:1.0+Final";
const CREDENTIALS: [&str; 5] = ["c.id", "c.perm", "c.pdata", "c.dsign_algo", "c.kagree_algo"];
/// The names of a [`Share`]'s parts.
const INITIATOR: [&str; 3] = ["hash_c1", "challenge1", "dh1"];
const REPLIER: [&str; 3] = ["hash_c2", "challenge2", "dh2"];

type Values<'a> = Vec<(&'static str, &'a [u8])>;

/// As big-endian CDR, which is what gets hashed and signed.
fn serialize(values: &Values) -> Vec<u8> {
    let mut out = (values.len() as u32).to_be_bytes().to_vec();
    for (name, value) in values {
        for bytes in [format!("{name}\0").as_bytes(), value] {
            out.resize(out.len().next_multiple_of(4), 0);
            out.extend((bytes.len() as u32).to_be_bytes());
            out.extend(bytes);
        }
    }
    out
}

fn required<'a>(token: &'a Token, name: &str) -> Result<&'a [u8]> {
    token.get(name).ok_or_else(|| format!("its handshake lacks {name}"))
}

/// What one side contributes to both signatures.
struct Share {
    names: [&'static str; 3],
    credentials_hash: [u8; 32],
    challenge: Challenge,
    public: Vec<u8>,
}

impl Share {
    fn values(&self) -> Values<'_> {
        let parts = [&self.credentials_hash[..], &self.challenge, &self.public];
        self.names.into_iter().zip(parts).collect()
    }

    /// What this side signs.
    fn transcript(&self, other: &Self) -> Vec<u8> {
        let mut values = other.values();
        values.rotate_left(1);
        serialize(&[self.values(), values].concat())
    }
}

/// The other side, whose credentials are good, but which has yet to prove that they are its own.
struct Claim {
    share: Share,
    certificate: X509,
    grant: Arc<Grant>,
    expires: i64,
    announcement: Vec<u8>,
}

struct Exchange {
    plugins: Arc<Plugins>,
    peer: [u8; 12],
    agreement: Agreement,
    own: Share,
    /// The replier has it from the request.
    claim: Option<Claim>,
}

impl Claim {
    fn read(
        plugins: &Plugins,
        peer: [u8; 12],
        token: &Token,
        names: [&'static str; 3],
        now: i64,
    ) -> Result<Self> {
        let get = |name| required(token, name);
        let credentials: Result<Values> =
            CREDENTIALS.into_iter().map(|name| Ok((name, get(name)?))).collect();
        let share = Share {
            names,
            credentials_hash: sha256(&serialize(&credentials?)),
            challenge: get(names[1])?.try_into().map_err(|_| "its challenge is not 32 bytes")?,
            public: get(names[2])?.to_vec(),
        };
        let mut chain =
            certificates(get("c.id")?).map_err(|cause| format!("its identity {cause}"))?;
        let certificate_end = plugins.authority.verify(&chain, now)?;
        let certificate = chain.swap_remove(0);
        if guid_start(&certificate)? != peer[..6] {
            return Err("its GUID does not belong to its certificate".into());
        }
        let grant = plugins.signers.grant(get("c.perm")?, &certificate, &plugins.governance, now);
        let grant = Arc::new(grant.map_err(|cause| format!("its permissions: {cause}"))?);
        let expires = certificate_end.min(grant.end());
        Ok(Self { share, certificate, grant, expires, announcement: get("c.pdata")?.to_vec() })
    }
}

impl Exchange {
    fn open(
        plugins: Arc<Plugins>,
        opening: Opening,
        method: Method,
        claim: Option<Claim>,
    ) -> Result<(Box<dyn Handshake>, Token)> {
        let agreement = Agreement::new(method).map_err(because("cannot make a key"))?;
        let identity = &plugins.identity;
        let (signing, agreeing) = (identity.algorithm.as_bytes(), method.name().as_bytes());
        let parts =
            [&identity.pem[..], &plugins.credential, opening.announcement, signing, agreeing];
        let credentials: Values = CREDENTIALS.into_iter().zip(parts).collect();
        let own = Share {
            names: if claim.is_some() { REPLIER } else { INITIATOR },
            credentials_hash: sha256(&serialize(&credentials)),
            challenge: opening.challenge,
            public: agreement.public.clone(),
        };
        let token = match &claim {
            None => Token::new(REQUEST, &[credentials, own.values()].concat()),
            Some(claim) => signed(identity, REPLY, credentials, &own, &claim.share)?,
        };
        Ok((Box::new(Self { plugins, peer: opening.peer, agreement, own, claim }), token))
    }

    fn prove(&self, claim: &Claim, token: &Token) -> Result<Proof> {
        let transcript = claim.share.transcript(&self.own);
        check_signature(&claim.certificate, &transcript, required(token, "signature")?)?;
        let mut challenges = [&self.own.challenge, &claim.share.challenge];
        if self.own.names == REPLIER {
            challenges.reverse();
        }
        let secret = self.agreement.secret(&claim.share.public);
        let key = secret.and_then(|secret| crate::cipher::exchange_key(&secret, challenges));
        Ok(Proof {
            announcement: claim.announcement.clone(),
            permissions: claim.grant.clone(),
            expires: claim.expires,
            challenge: claim.share.challenge,
            exchange_key: key.map_err(because("cannot agree on a key"))?,
        })
    }
}

fn signed(
    identity: &super::Identity,
    class: &str,
    first: Values,
    own: &Share,
    other: &Share,
) -> Result<Token> {
    let signature = identity.sign(&own.transcript(other))?;
    let last = vec![("signature", &signature[..])];
    Ok(Token::new(class, &[first, own.values(), other.values(), last].concat()))
}

impl Handshake for Exchange {
    fn finish(&self, token: &Token, now: i64) -> Result<(Proof, Option<Token>)> {
        if let Some(claim) = &self.claim {
            return Ok((self.prove(claim, token)?, None));
        }
        let claim = Claim::read(&self.plugins, self.peer, token, REPLIER, now)?;
        let proof = self.prove(&claim, token)?;
        let last = signed(&self.plugins.identity, FINAL, Vec::new(), &self.own, &claim.share)?;
        Ok((proof, Some(last)))
    }
}

pub(crate) fn request(
    plugins: Arc<Plugins>,
    opening: Opening,
) -> Result<(Box<dyn Handshake>, Token)> {
    Exchange::open(plugins, opening, Method::Curve, None)
}

pub(crate) fn reply(
    plugins: Arc<Plugins>,
    opening: Opening,
    request: &Token,
    now: i64,
) -> Result<(Box<dyn Handshake>, Token)> {
    let claim = Claim::read(&plugins, opening.peer, request, INITIATOR, now)?;
    let method = Method::of(required(request, "c.kagree_algo")?, &claim.share.public);
    Exchange::open(plugins, opening, method.ok_or("its key agreement is unknown")?, Some(claim))
}
