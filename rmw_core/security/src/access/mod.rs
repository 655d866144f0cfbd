//! Access control: DDS:Access:Permissions (9.4).

mod governance;
mod grant;
mod subject;
mod xml;

pub use governance::Governance;
pub use grant::Grant;

use crate::authentication::{certificates, check_dates};
use crate::because;
use openssl::pkcs7::{Pkcs7, Pkcs7Flags};
use openssl::stack::Stack;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509Ref, X509};
use petrel_security_api::Result;

/// The permissions authority. It must sign documents itself: SROS2 uses one authority for
/// identities too, so to follow a chain would let every node sign its own permissions.
pub(crate) struct Signers(Stack<X509>);

impl Signers {
    pub fn new(pem: &[u8], now: i64) -> Result<Self> {
        let all = certificates(pem)?;
        check_dates(&all[0], now)?;
        let mut stack = Stack::new().map_err(because("out of memory"))?;
        for certificate in all.into_iter().filter(|one| check_dates(one, now).is_ok()) {
            stack.push(certificate).map_err(because("out of memory"))?;
        }
        Ok(Self(stack))
    }

    /// The XML in a signed document.
    pub fn open(&self, signed: &[u8]) -> Result<String> {
        let (signature, content) =
            Pkcs7::from_smime(signed).map_err(because("is not a signed S/MIME document"))?;
        let mut text = Vec::new();
        let flags = Pkcs7Flags::NOINTERN | Pkcs7Flags::NOVERIFY;
        X509StoreBuilder::new()
            .and_then(|store| {
                signature.verify(
                    &self.0,
                    &store.build(),
                    content.as_deref(),
                    Some(&mut text),
                    flags,
                )
            })
            .map_err(because("is not signed by the permissions authority, or has been changed"))?;
        let text = String::from_utf8(text).map_err(|_| "is not UTF-8")?;
        // A MIME header and a byte-order mark may come first.
        Ok(text[text.find('<').unwrap_or(0)..].to_owned())
    }

    /// The grant of a certificate's holder, if that may join the domain.
    pub fn grant(
        &self,
        signed: &[u8],
        holder: &X509Ref,
        governance: &Governance,
        now: i64,
    ) -> Result<Grant> {
        let subject = subject::of(holder);
        let grant = Grant::parse(&self.open(signed)?, &subject, governance.domain, now)?;
        if governance.rules.controls_joining {
            grant.check_joining(governance.domain)?;
        }
        Ok(grant)
    }
}
