//! Diffie-Hellman with a key that serves one handshake.

use openssl::bn::{BigNum, BigNumContext};
use openssl::derive::Deriver;
use openssl::dh::Dh;
use openssl::ec::{EcGroup, EcKey, EcPoint, PointConversionForm};
use openssl::error::ErrorStack;
use openssl::hash::{Hasher, MessageDigest};
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private, Public};
use petrel_security_api::Secret;

const MODULUS_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Curve,
    /// Cyclone DDS writes its number as a DER integer, and Fast DDS writes it bare.
    Modular {
        is_der: bool,
    },
}

impl Method {
    /// What the initiator chose, in the dialect of its public key.
    pub fn of(name: &[u8], public: &[u8]) -> Option<Self> {
        let name = name.strip_suffix(b"\0").unwrap_or(name);
        let methods = [Self::Curve, Self::Modular { is_der: public.len() > MODULUS_BYTES }];
        methods.into_iter().find(|method| method.name().as_bytes() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Curve => "ECDH+prime256v1-CEUM",
            Self::Modular { .. } => "DH+MODP-2048-256",
        }
    }
}

fn curve() -> Result<EcGroup, ErrorStack> {
    EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)
}

pub(super) struct Agreement {
    pub method: Method,
    pub public: Vec<u8>,
    key: PKey<Private>,
}

impl Agreement {
    pub fn new(method: Method) -> Result<Self, ErrorStack> {
        let Method::Modular { is_der } = method else {
            let (curve, mut scratch) = (curve()?, BigNumContext::new()?);
            let key = EcKey::generate(&curve)?;
            let public = key.public_key().to_bytes(
                &curve,
                PointConversionForm::UNCOMPRESSED,
                &mut scratch,
            )?;
            return Ok(Self { method, public, key: PKey::from_ec_key(key)? });
        };
        loop {
            let key = Dh::get_2048_256()?.generate_key()?;
            let mut public = key.public_key().to_vec();
            // Only a number of full length has the DER header below.
            if public.len() == MODULUS_BYTES {
                let sign = public[0] >> 7;
                if is_der {
                    public = [&[2, 0x82, 1, sign, 0][..4 + usize::from(sign)], &public].concat();
                }
                return Ok(Self { method, public, key: PKey::from_dh(key)? });
            }
        }
    }

    fn peer_key(&self, public: &[u8]) -> Result<PKey<Public>, ErrorStack> {
        if self.method == Method::Curve {
            let (curve, mut scratch) = (curve()?, BigNumContext::new()?);
            let point = EcPoint::from_bytes(&curve, public, &mut scratch)?;
            return PKey::from_ec_key(EcKey::from_public_key(&curve, &point)?);
        }
        let number = match public {
            [2, 0x82, _, _, number @ ..] | [2, 0x81, _, number @ ..]
                if public.len() > MODULUS_BYTES =>
            {
                number
            }
            _ => public,
        };
        let number = &number[..number.len().min(2 * MODULUS_BYTES)];
        PKey::from_dh(Dh::get_2048_256()?.set_public_key(BigNum::from_slice(number)?)?)
    }

    /// The hash of the shared secret. OpenSSL checks that the peer's key is in the group.
    pub fn secret(&self, public: &[u8]) -> Result<Secret, ErrorStack> {
        let peer = self.peer_key(public)?;
        let mut deriver = Deriver::new(&self.key)?;
        deriver.set_peer(&peer)?;
        let mut hasher = Hasher::new(MessageDigest::sha256())?;
        hasher.update(&Secret::new(deriver.derive_to_vec()?))?;
        let mut digest = hasher.finish()?;
        let secret = Secret::new(digest.to_vec());
        digest.fill(0);
        std::hint::black_box(&digest);
        Ok(secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_get_one_secret_and_a_key_outside_the_group_gets_none() {
        let modular = |is_der| Method::Modular { is_der };
        for method in [Method::Curve, modular(false), modular(true)] {
            let [a, b] = [(); 2].map(|()| Agreement::new(method).unwrap());
            assert!(Method::of(method.name().as_bytes(), &a.public) == Some(method));
            assert_eq!(*a.secret(&b.public).unwrap(), *b.secret(&a.public).unwrap());
            for bad in [&[][..], &[0], &[1], &[4; 65]] {
                assert!(a.secret(bad).is_err());
            }
        }
    }
}
