//! Key hashes (XTypes 1.3, 7.6.8), computed from serialized samples.

use crate::cursor::{limit, Cursor};
use crate::extent::{padding, XCDR1_ALIGN, XCDR2_ALIGN};
use crate::skip::Skip;
use crate::{Error, Fault, Member, Primitive, StructType, Type};
use md5::{Digest, Md5};
use petrel_buffer::View;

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

/// Finds the instance that a sample belongs to, without allocating.
#[derive(Debug)]
pub struct KeyHasher {
    steps: Vec<Step>,
    encoding: KeyEncoding,
    is_short: bool,
}

#[derive(Debug)]
enum Step {
    Skip(Skip),
    Primitive(Primitive),
    String(usize),
    WString(usize),
    Array(u32, Vec<Step>),
    Sequence(usize, Vec<Step>),
    /// A collection of anything but primitives, before which XCDR2 puts its length in bytes.
    Delimited(Box<[Step; 1]>),
}

impl KeyHasher {
    /// `None` if the type has no key.
    pub fn new(ty: &StructType, encoding: KeyEncoding) -> Option<Self> {
        let last_key = ty.members().iter().rposition(|member| member.is_key)?;
        let mut steps = Vec::new();
        compile_members(&ty.members()[..=last_key], &mut steps);
        let is_short = Sink::measuring(encoding).put_longest(&steps).is_some();
        Some(Self { steps, encoding, is_short })
    }

    pub fn hash(&self, sample: View) -> Result<[u8; HASH_LEN], Error> {
        let mut sink = Sink::new(self.encoding, (!self.is_short).then(Md5::new));
        sink.put_key(&self.steps, &mut Cursor::open(sample)?)?;
        Ok(sink.digest.map_or(sink.short, |digest| digest.finalize().into()))
    }
}

/// A nested struct without keys of its own is a key as a whole.
fn compile_members(members: &[Member], steps: &mut Vec<Step>) {
    let all = !members.iter().any(|member| member.is_key);
    for member in members {
        match steps.last_mut() {
            _ if all || member.is_key => compile(&member.ty, steps),
            Some(Step::Skip(skip)) => skip.push(&member.ty),
            _ => steps.push(Step::Skip(Skip::of(&member.ty))),
        }
    }
}

fn compile(ty: &Type, steps: &mut Vec<Step>) {
    let steps_of = |element| {
        let mut steps = Vec::new();
        compile(element, &mut steps);
        steps
    };
    match ty {
        Type::Primitive(primitive) => steps.push(Step::Primitive(*primitive)),
        Type::String { bound } => steps.push(Step::String(limit(*bound))),
        Type::WString { bound } => steps.push(Step::WString(limit(*bound))),
        Type::Array { element, len } => match &**element {
            // XTypes sees an array of arrays as one array with several dimensions.
            Type::Array { element, len: inner } => {
                compile(&element.clone().array(len.saturating_mul(*inner)), steps);
            }
            _ => steps.push(collection(element, Step::Array(*len, steps_of(element)))),
        },
        Type::Sequence { element, bound } => {
            steps.push(collection(element, Step::Sequence(limit(*bound), steps_of(element))));
        }
        Type::Struct(ty) => compile_members(ty.members(), steps),
    }
}

fn collection(element: &Type, step: Step) -> Step {
    match element {
        Type::Primitive(_) => step,
        _ => Step::Delimited(Box::new([step])),
    }
}

/// Takes a serialized key.
struct Sink {
    encoding: KeyEncoding,
    position: usize,
    short: [u8; HASH_LEN],
    digest: Option<Md5>,
    /// Only the position matters.
    is_measuring: bool,
}

impl Sink {
    fn new(encoding: KeyEncoding, digest: Option<Md5>) -> Self {
        Self { encoding, position: 0, short: [0; HASH_LEN], digest, is_measuring: false }
    }

    fn measuring(encoding: KeyEncoding) -> Self {
        Self { is_measuring: true, ..Self::new(encoding, None) }
    }

    fn put(&mut self, bytes: &[u8]) {
        let end = self.position + bytes.len();
        if let Some(digest) = &mut self.digest {
            digest.update(bytes);
        } else if let Some(target) = self.short.get_mut(self.position..end) {
            target.copy_from_slice(bytes);
        } else if !self.is_measuring {
            self.digest =
                Some(Md5::new_with_prefix(&self.short[..self.position]).chain_update(bytes));
        }
        self.position = end;
    }

    /// Aligns and orders a primitive, given in this machine's byte order.
    fn put_primitive(&mut self, bytes: &mut [u8]) {
        let is_standard = self.encoding == KeyEncoding::Standard;
        let max_align = if is_standard { XCDR2_ALIGN } else { XCDR1_ALIGN };
        self.put(&[0; XCDR1_ALIGN][..padding(self.position, bytes.len().min(max_align))]);
        if is_standard && cfg!(target_endian = "little") {
            bytes.reverse();
        }
        self.put(bytes);
    }

    fn put_length(&mut self, len: usize) {
        self.put_primitive(&mut (len as u32).to_ne_bytes());
    }

    /// XCDR2 counts the bytes of two-byte units; XCDR1 counts four-byte units.
    fn put_wide(&mut self, len: usize, mut next: impl FnMut() -> Result<u16, Fault>) -> Outcome {
        let is_standard = self.encoding == KeyEncoding::Standard;
        self.put_length(if is_standard { len.wrapping_mul(2) } else { len });
        for _ in 0..len {
            match next()? {
                unit if is_standard => self.put_primitive(&mut unit.to_ne_bytes()),
                unit => self.put_primitive(&mut u32::from(unit).to_ne_bytes()),
            }
        }
        Ok(())
    }

    fn put_key(&mut self, steps: &[Step], cursor: &mut Cursor) -> Outcome {
        for step in steps {
            match step {
                Step::Skip(skip) => skip.once(cursor)?,
                Step::Primitive(Primitive::Bool) => {
                    self.put(&[u8::from(cursor.primitive()? != [0])]);
                }
                Step::Primitive(primitive) => match primitive.size() {
                    1 => self.put(&cursor.primitive::<1>()?),
                    2 => self.put_primitive(&mut cursor.primitive::<2>()?),
                    4 => self.put_primitive(&mut cursor.primitive::<4>()?),
                    8 => self.put_primitive(&mut cursor.primitive::<8>()?),
                    _ => self.put_primitive(&mut cursor.primitive::<16>()?),
                },
                Step::String(bound) => self.put_string(cursor.string(*bound)?),
                Step::WString(bound) => {
                    let len = cursor.length(*bound, 4)?;
                    self.put_wide(len, || cursor.code_unit())?;
                }
                Step::Array(len, element) => {
                    (0..*len).try_for_each(|_| self.put_key(element, cursor))?;
                }
                Step::Sequence(bound, element) => {
                    let len = cursor.length(*bound, 1)?;
                    self.put_length(len);
                    (0..len).try_for_each(|_| self.put_key(element, cursor))?;
                }
                Step::Delimited(inner) => {
                    self.put_delimiter(&**inner, *cursor)?;
                    self.put_key(&**inner, cursor)?;
                }
            }
        }
        Ok(())
    }

    fn put_delimiter(&mut self, steps: &[Step], mut cursor: Cursor) -> Outcome {
        if self.encoding == KeyEncoding::Standard {
            let mut measure = Self::measuring(self.encoding);
            if !self.is_measuring {
                measure.put_key(steps, &mut cursor)?;
            }
            self.put_length(measure.position);
        }
        Ok(())
    }

    fn put_string(&mut self, mut text: View) {
        self.put_length(text.len() + 1);
        let mut chunk = [0; 64];
        while !text.is_empty() {
            let len = text.len().min(chunk.len());
            let (Some(head), Some(tail)) = (text.get(0..len), text.get(len..text.len())) else {
                break;
            };
            head.copy_to(&mut chunk[..len]);
            self.put(&chunk[..len]);
            text = tail;
        }
        self.put(&[0]);
    }

    /// Takes the longest key, or gives up once that no longer fits a hash.
    fn put_longest(&mut self, steps: &[Step]) -> Option<()> {
        let small = |len: usize| (len <= HASH_LEN).then_some(len);
        let ignores_unbounded = self.encoding == KeyEncoding::NativeXcdr1;
        let most =
            |bound| if ignores_unbounded && bound == limit(None) { Some(0) } else { small(bound) };
        for step in steps {
            match step {
                Step::Skip(_) => {}
                Step::Primitive(primitive) => self.put_primitive(&mut [0; 16][..primitive.size()]),
                Step::String(bound) => self.put_string([0; HASH_LEN][..most(*bound)?].into()),
                Step::WString(bound) => self.put_wide(most(*bound)?, || Ok(0)).ok()?,
                Step::Array(len, element) => {
                    (0..*len).try_for_each(|_| self.put_longest(element))?
                }
                Step::Sequence(bound, element) => {
                    self.put_length(0);
                    (0..most(*bound)?).try_for_each(|_| self.put_longest(element))?;
                }
                Step::Delimited(inner) => {
                    if self.encoding == KeyEncoding::Standard {
                        self.put_length(0);
                    }
                    self.put_longest(&**inner)?;
                }
            }
            small(self.position)?;
        }
        Some(())
    }
}

type Outcome = Result<(), Fault>;
