//! Session keys and AES-GCM (9.5.3).

use openssl::cipher::Cipher as Algorithm;
use openssl::cipher_ctx::CipherCtx;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use openssl::sign::Signer;
use petrel_security_api::{Challenge, Cipher, KeyMaterial, Mac, Nonce, Secret};

fn hmac(key: &[u8], parts: &[&[u8]]) -> Result<Secret, ErrorStack> {
    let key = PKey::hmac(key)?;
    let mut signer = Signer::new(MessageDigest::sha256(), &key)?;
    parts.iter().try_for_each(|part| signer.update(part))?;
    signer.sign_to_vec().map(Secret::new)
}

/// The key that both sides derive from a handshake (9.5.2.1.2).
pub(crate) fn exchange_key(
    secret: &[u8],
    [first, second]: [&Challenge; 2],
) -> Result<KeyMaterial, ErrorStack> {
    let derive = |parts: [&[u8]; 3]| hmac(&sha256(&parts.concat()), &[secret]);
    Ok(KeyMaterial {
        encrypts: true,
        salt: derive([first, b"keyexchange salt", second])?,
        key: derive([second, b"key exchange key", first])?,
        ..KeyMaterial::default()
    })
}

/// OpenSSL keeps the key schedule between messages, and zeroes it at the end.
pub(crate) struct Session(CipherCtx);

impl Session {
    pub fn new(
        master: &[u8],
        salt: &[u8],
        id: u32,
        for_receiver: bool,
    ) -> Result<Self, ErrorStack> {
        let purpose: &[u8] = if for_receiver { b"SessionReceiverKey" } else { b"SessionKey" };
        let key = hmac(master, &[purpose, salt, &id.to_be_bytes()])?;
        let algorithm = match master.len() {
            16 => Algorithm::aes_128_gcm(),
            _ => Algorithm::aes_256_gcm(),
        };
        let mut context = CipherCtx::new()?;
        context.encrypt_init(Some(algorithm), Some(&key[..algorithm.key_length()]), None)?;
        Ok(Self(context))
    }

    fn run(&mut self, bytes: &mut [u8], encrypts: bool) -> Result<usize, ErrorStack> {
        match encrypts {
            true => self.0.cipher_update_inplace(bytes, bytes.len())?,
            false => self.0.cipher_update(bytes, None)?,
        };
        self.0.cipher_final(&mut [])
    }
}

impl Cipher for Session {
    fn seal(&mut self, nonce: &Nonce, bytes: &mut [u8], encrypts: bool) -> Option<Mac> {
        let mut mac = Mac::default();
        self.0.encrypt_init(None, None, Some(nonce)).ok()?;
        self.run(bytes, encrypts).ok()?;
        self.0.tag(&mut mac).ok().map(|()| mac)
    }

    fn open(&mut self, nonce: &Nonce, bytes: &mut [u8], encrypts: bool, mac: &Mac) -> bool {
        self.0.decrypt_init(None, None, Some(nonce)).is_ok()
            && self.0.set_tag(mac).is_ok()
            && self.run(bytes, encrypts).is_ok()
    }
}
