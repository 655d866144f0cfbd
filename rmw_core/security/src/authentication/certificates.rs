//! Identities, and the authority that vouches for them.

use crate::because;
use openssl::asn1::{Asn1Time, Asn1TimeRef};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey, Private};
use openssl::rsa::Padding;
use openssl::sign::{RsaPssSaltlen, Signer, Verifier};
use openssl::stack::Stack;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::{X509VerifyFlags, X509VerifyParam};
use openssl::x509::{CrlStatus, X509Crl, X509Ref, X509StoreContext, X509};
use petrel_security_api::Result;

/// OpenSSL's level for 112 bits: RSA from 2048 bits, curves from 224, and no SHA-1.
const STRENGTH: i32 = 2;

/// At least one.
pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<X509>> {
    // OpenSSL would ask the terminal for the pass phrase, and a peer can send this.
    if String::from_utf8_lossy(pem).contains("Proc-Type") {
        return Err("holds an encrypted PEM block".into());
    }
    let all = X509::stack_from_pem(pem).map_err(because("holds a damaged certificate"))?;
    Some(all).filter(|all| !all.is_empty()).ok_or_else(|| "holds no PEM certificate".into())
}

/// Since the Unix epoch.
pub(crate) fn seconds(time: &Asn1TimeRef) -> Result<i64> {
    let since = Asn1Time::from_unix(0).and_then(|epoch| epoch.diff(time));
    let since = since.map_err(because("holds a bad date"))?;
    Ok(i64::from(since.days) * 86_400 + i64::from(since.secs))
}

pub(crate) fn check_dates(certificate: &X509Ref, now: i64) -> Result<()> {
    let (start, end) = (certificate.not_before(), certificate.not_after());
    if now < seconds(start)? {
        return Err(format!("the certificate is not valid before {start}"));
    }
    if now > seconds(end)? {
        return Err(format!("the certificate expired on {end}"));
    }
    Ok(())
}

/// A set bit, then 47 bits of the subject's hash (9.3.3).
pub(super) fn guid_start(certificate: &X509Ref) -> Result<[u8; 6]> {
    let subject = certificate.subject_name().to_der().map_err(because("bad subject name"))?;
    let [a, b, c, d, e, f, ..] = openssl::sha::sha256(&subject);
    let [start @ .., _, _] =
        (u64::from_be_bytes([a, b, c, d, e, f, 0, 0]) >> 1 | 1 << 63).to_be_bytes();
    Ok(start)
}

pub(crate) struct Authority {
    anchors: Vec<X509>,
    revocations: Vec<X509Crl>,
}

impl Authority {
    pub fn new(pem: &[u8], now: i64) -> Result<Self> {
        let anchors = certificates(pem)?;
        check_dates(&anchors[0], now)?;
        Ok(Self { anchors, revocations: Vec::new() })
    }

    /// Takes lists that the authority has signed, or an intermediate one in `chain`.
    pub fn add_revocations(&mut self, pem: &[u8], chain: &[X509], now: i64) -> Result<()> {
        const END: &str = "-----END X509 CRL-----";
        let text = String::from_utf8_lossy(pem);
        for pem in text.split_inclusive(END).filter(|part| part.ends_with(END)) {
            let list = X509Crl::from_pem(pem.as_bytes()).map_err(because("is damaged"))?;
            let has_signed = |issuer: &X509| {
                issuer.public_key().and_then(|key| list.verify(&key)).unwrap_or(false)
            };
            if !self.anchors.iter().chain(&chain[1..]).any(has_signed) {
                return Err("is not signed by the identity authority".into());
            }
            match list.next_update() {
                Some(end) if seconds(end)? < now => return Err(format!("expired on {end}")),
                _ => self.revocations.push(list),
            }
        }
        if self.revocations.is_empty() {
            return Err("holds no PEM revocation list".into());
        }
        Ok(())
    }

    /// Checks the first certificate, with the others as intermediates. Returns when it ends.
    pub fn verify(&self, chain: &[X509], now: i64) -> Result<i64> {
        check_dates(&chain[0], now)?;
        let path = self.path(chain, now).map_err(because("cannot check the certificate"))??;
        let mut end = i64::MAX;
        for certificate in &path {
            let revokes =
                |list: &X509Crl| matches!(list.get_by_cert(certificate), CrlStatus::Revoked(_));
            if self.revocations.iter().any(revokes) {
                return Err("the certificate has been revoked".into());
            }
            end = end.min(seconds(certificate.not_after())?);
        }
        Ok(end)
    }

    fn path(&self, chain: &[X509], now: i64) -> std::result::Result<Result<Vec<X509>>, ErrorStack> {
        let mut settings = X509VerifyParam::new()?;
        settings.set_time(now as _);
        settings.set_auth_level(STRENGTH);
        // The authority may itself be an intermediate one.
        settings.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        let mut store = X509StoreBuilder::new()?;
        store.set_param(&settings)?;
        self.anchors.iter().try_for_each(|anchor| store.add_cert(anchor.clone()))?;
        let mut intermediates = Stack::new()?;
        chain[1..].iter().try_for_each(|certificate| intermediates.push(certificate.clone()))?;
        X509StoreContext::new()?.init(&store.build(), &chain[0], &intermediates, |context| {
            Ok(match (context.verify_cert()?, context.chain()) {
                (true, Some(path)) => Ok(path.iter().map(X509Ref::to_owned).collect()),
                _ => Err(format!(
                    "the identity authority does not vouch for the certificate ({})",
                    context.error().error_string()
                )),
            })
        })
    }
}

pub(crate) struct Identity {
    chain: Vec<X509>,
    key: PKey<Private>,
    pub guid_start: [u8; 6],
    /// The chain as peers are shown it: written anew, since its file might also hold the key.
    pub(super) pem: Vec<u8>,
    pub(super) algorithm: &'static str,
}

impl Identity {
    pub fn new(chain: Vec<X509>, key: &[u8]) -> Result<Self> {
        // Without a passphrase of ours, OpenSSL would ask the terminal for one.
        let key = PKey::private_key_from_pem_passphrase(key, b"")
            .map_err(because("holds no unencrypted PEM private key"))?;
        if !chain[0].public_key().is_ok_and(|public| public.public_eq(&key)) {
            return Err("the key does not belong to the certificate".into());
        }
        let algorithm = match key.id() {
            Id::EC => "ECDSA-SHA256",
            Id::RSA => "RSASSA-PSS-SHA256",
            _ => return Err("the key is neither an ECDSA nor an RSA key".into()),
        };
        let pem: std::result::Result<Vec<_>, _> = chain.iter().map(|link| link.to_pem()).collect();
        let pem = pem.map_err(because("cannot write the certificate"))?.concat();
        Ok(Self { guid_start: guid_start(&chain[0])?, chain, key, pem, algorithm })
    }

    pub fn certificate(&self) -> &X509Ref {
        &self.chain[0]
    }

    pub(super) fn sign(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let sign = || {
            let mut signer = Signer::new(MessageDigest::sha256(), &self.key)?;
            if self.key.id() == Id::RSA {
                signer.set_rsa_padding(Padding::PKCS1_PSS)?;
                signer.set_rsa_pss_saltlen(RsaPssSaltlen::DIGEST_LENGTH)?;
            }
            signer.sign_oneshot_to_vec(bytes)
        };
        sign().map_err(because("cannot sign"))
    }
}

pub(super) fn check_signature(signer: &X509Ref, bytes: &[u8], signature: &[u8]) -> Result<()> {
    let verify = || {
        let key = signer.public_key()?;
        let mut verifier = Verifier::new(MessageDigest::sha256(), &key)?;
        if key.id() == Id::RSA {
            verifier.set_rsa_padding(Padding::PKCS1_PSS)?;
        }
        verifier.verify_oneshot(signature, bytes)
    };
    match verify() {
        Ok(true) => Ok(()),
        _ => Err("the handshake is not signed with the certificate's key".into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_encrypted_certificate_is_refused_without_a_prompt() {
        let pem = "-----BEGIN CERTIFICATE-----\nProc-Type: 4,ENCRYPTED\n\
                   DEK-Info: AES-128-CBC,00000000000000000000000000000000\n\n\
                   AAAAAAAAAAAAAAAAAAAAAA==\n-----END CERTIFICATE-----\n";
        assert_eq!(
            super::certificates(pem.as_bytes()).unwrap_err(),
            "holds an encrypted PEM block"
        );
    }
}
