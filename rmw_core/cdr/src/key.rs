//! Keys and their hashes (XTypes 1.3, 7.6.8), computed from serialized samples.

use crate::transcode::{Scope, Transcoder};
use crate::{ByteOrder, Cursor, Encoder, Error, Extensibility, Fault, Format};
use crate::{Member, StructType, Type};
use md5::{Digest, Md5};
use petrel_buffer::View;
use std::cell::RefCell;
use std::sync::Arc;

const HASH_LEN: usize = 16;

/// How key members are serialized for hashing. If no key can exceed 16 bytes, the hash is those
/// bytes padded with zeros; otherwise it is their MD5.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyEncoding {
    /// Big-endian XCDR2, as XTypes prescribes.
    #[default]
    Standard,
    /// XCDR1 in this machine's byte order, as `rmw_fastrtps_cpp` does it. What is unbounded
    /// counts as empty in the longest key, and a key that turns out longer gets its MD5. (Once
    /// that peer has seen such a key it uses MD5 for short ones too, which nothing can mirror.)
    NativeXcdr1,
}

impl KeyEncoding {
    fn format(self) -> Format {
        match self {
            Self::Standard => Format { order: ByteOrder::Big, ..Format::XCDR2 },
            Self::NativeXcdr1 => Format::XCDR1,
        }
    }
}

/// Finds the instance that a sample belongs to, and converts between samples and bare keys: the
/// samples with only the key members, which dispose or unregister an instance.
#[derive(Debug)]
pub struct KeyHasher {
    ty: Arc<StructType>,
    encoding: KeyEncoding,
    is_short: bool,
}

impl KeyHasher {
    /// `None` if the type has no key.
    pub fn new(ty: &Arc<StructType>, encoding: KeyEncoding) -> Option<Self> {
        ty.is_keyed().then(|| {
            let mut measure = Encoder::new(&mut [], encoding.format());
            let is_short = longest(&Type::Struct(ty.clone()), encoding, &mut measure).is_some();
            Self { ty: ty.clone(), encoding, is_short }
        })
    }

    /// Allocates only when a thread meets a longer key than ever before.
    pub fn hash(&self, sample: View) -> Result<[u8; HASH_LEN], Error> {
        self.hash_as(sample, Scope::Whole)
    }

    pub fn hash_key(&self, key: View) -> Result<[u8; HASH_LEN], Error> {
        self.hash_as(key, self.scope_of(key))
    }

    /// The bare key of a sample, in the sample's format.
    pub fn key_of(&self, sample: View) -> Result<Vec<u8>, Error> {
        self.convert(sample, Transcoder { from: Scope::Whole, to: Scope::Key })
    }

    /// A sample with this bare key, and with defaults for the other members.
    pub fn sample_of(&self, key: View) -> Result<Vec<u8>, Error> {
        self.convert(key, Transcoder { from: self.scope_of(key), to: Scope::Whole })
    }

    /// A bare key as Cyclone DDS before 0.11 has it: without the headers of appendable and mutable
    /// types, and in XCDR2 by rising member id. The other methods take both forms.
    pub fn flatten_key(&self, key: View) -> Result<Vec<u8>, Error> {
        let from = self.scope_of(key);
        let to = if Format::of(key)?.is_xcdr2() { Scope::FlatKey } else { from };
        self.convert(key, Transcoder { from, to })
    }

    /// A bare key has the standard form if that accounts for all of it.
    fn scope_of(&self, key: View) -> Scope {
        let is_standard = Cursor::open(key, self.ty.extensibility()).is_ok_and(|mut cursor| {
            let mut nowhere = Encoder::new(&mut [], cursor.format());
            let check = Transcoder { from: Scope::Key, to: Scope::Key };
            check.structure(&self.ty, false, &mut cursor, &mut nowhere).is_ok()
                && cursor.remaining() < 4
        });
        if is_standard {
            Scope::Key
        } else {
            Scope::FlatKey
        }
    }

    fn convert(&self, sample: View, transcoder: Transcoder) -> Result<Vec<u8>, Error> {
        let cursor = Cursor::open(sample, self.ty.extensibility())?;
        Encoder::sample_to_vec(cursor.format(), self.ty.extensibility(), |encoder| {
            transcoder.structure(&self.ty, true, &mut { cursor }, encoder)
        })
    }

    fn hash_as(&self, sample: View, from: Scope) -> Result<[u8; HASH_LEN], Error> {
        thread_local!(static LONG_KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let cursor = Cursor::open(sample, self.ty.extensibility())?;
        let write = |buffer: &mut [u8]| {
            let mut encoder = Encoder::new(buffer, self.encoding.format());
            let transcoder = Transcoder { from, to: Scope::FlatKey };
            transcoder.structure(&self.ty, true, &mut { cursor }, &mut encoder)?;
            Ok::<_, Error>(encoder.position())
        };
        let mut key = [0; 128];
        match write(&mut key)? {
            0..=HASH_LEN if self.is_short => Ok(std::array::from_fn(|index| key[index])),
            len if len <= key.len() => Ok(Md5::digest(&key[..len]).into()),
            len => LONG_KEY.with_borrow_mut(|key| {
                key.clear();
                key.try_reserve(len).map_err(|_| Fault::OutOfMemory)?;
                key.resize(len, 0);
                write(key).map(|_| Md5::digest(key).into())
            }),
        }
    }
}

/// Measures the longest key, or gives up once that no longer fits a hash.
fn longest(ty: &Type, encoding: KeyEncoding, encoder: &mut Encoder) -> Option<()> {
    let most = |bound: &Option<u32>| match bound {
        None if encoding == KeyEncoding::NativeXcdr1 => Some(0),
        _ => bound.map(|bound| bound as usize).filter(|bound| *bound <= HASH_LEN),
    };
    let too_long = || Error::from(Fault::TooLarge);
    let member = |member: &Member, encoder: &mut Encoder| {
        let value = |out: &mut Encoder| longest(&member.ty, encoding, out).ok_or_else(too_long);
        encoder.member(Extensibility::Final, member.into(), value).ok()
    };
    let elements = |(element, count): (&Type, usize), encoder: &mut Encoder| {
        (0..count).try_for_each(|_| longest(element, encoding, encoder)).ok_or_else(too_long)
    };
    match ty {
        Type::Primitive(_) | Type::Enum(_) => encoder.default_value(ty).ok()?,
        Type::String { bound } => {
            encoder.string([0; HASH_LEN][..most(bound)?].into(), None).ok()?;
        }
        Type::WString { bound } => encoder.wide_string(most(bound)?, None, || Ok(0)).ok()?,
        Type::Array { .. } => {
            encoder.collection(ty.form(), |encoder| elements(ty.flattened(), encoder)).ok()?;
        }
        Type::Sequence { element, bound } => {
            let count = most(bound)?;
            let body = |encoder: &mut Encoder| {
                encoder.length(count, None).and_then(|()| elements((element, count), encoder))
            };
            encoder.collection(ty.form(), body).ok()?;
        }
        Type::Struct(ty) => {
            let mut keys = ty.ordered(true).filter(|(_, each)| ty.is_in_key(each));
            keys.try_for_each(|(_, each)| member(each, encoder))?;
        }
        Type::Union(ty) => {
            encoder.label(ty.holder(), 0);
            let (start, mut end) = (encoder.position, 0);
            for case in ty.cases() {
                encoder.position = start;
                member(&case.member, encoder)?;
                end = end.max(encoder.position);
            }
            encoder.position = end;
        }
    }
    (encoder.position <= HASH_LEN).then_some(())
}
