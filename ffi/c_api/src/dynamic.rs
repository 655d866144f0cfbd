//! Types that are fetched from peers, and the values of their samples.

use crate::error::*;
use crate::pointer::{borrow, create, delete, slice};
use crate::values::{c_string, duration, petrel_guid_t, Strings};
use crate::{petrel_participant_t, petrel_topic_t};
use petrel_cdr::StructType;
use petrel_dds::xtypes::{decode, idl, LookupError, Value};
use petrel_dds::{EndpointData, Error, Guid, Topic};
use std::collections::HashMap;
use std::ffi::{c_char, c_void, CString};
use std::ptr::null;
use std::sync::Arc;

/// The type of a remote writer or reader. Immutable, so any number of threads can use it.
pub struct petrel_dynamic_type_t {
    ty: Arc<StructType>,
    endpoint: Arc<EndpointData>,
    idl: CString,
}

/// Says which fields of a `petrel_value_t` are set. The others are zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum petrel_value_kind_t {
    /// An optional member that is not set, or a member that the writer's type lacks.
    PETREL_VALUE_ABSENT = 0,
    /// `unsigned_integer` is 0 or 1.
    PETREL_VALUE_BOOL = 1,
    /// `integer`.
    PETREL_VALUE_INT = 2,
    /// `unsigned_integer`.
    PETREL_VALUE_UINT = 3,
    /// `real`.
    PETREL_VALUE_FLOAT = 4,
    /// `unsigned_integer` is a Unicode code point.
    PETREL_VALUE_CHAR = 5,
    /// `text`.
    PETREL_VALUE_STRING = 6,
    /// `len` of `bytes`: a collection of octets, or a long double.
    PETREL_VALUE_BYTES = 7,
    /// `integer`, and `text` if the type has a literal of that value.
    PETREL_VALUE_ENUM = 8,
    /// `len` of `items`: a sequence, or one dimension of an array.
    PETREL_VALUE_LIST = 9,
    /// `len` of `items`, each with a `name`. A union has `_d`, and any member that this selects.
    PETREL_VALUE_STRUCT = 10,
}

/// A node of a decoded sample.
#[repr(C)]
pub struct petrel_value_t {
    pub kind: petrel_value_kind_t,
    /// Null unless this is a member.
    pub name: *const c_char,
    pub integer: i64,
    pub unsigned_integer: u64,
    pub real: f64,
    pub text: *const c_char,
    pub bytes: *const u8,
    pub items: *const petrel_value_t,
    pub len: usize,
}

pub type petrel_value_visitor_t =
    Option<unsafe extern "C" fn(context: *mut c_void, value: *const petrel_value_t)>;

/// Owns what converted values point to, other than the values' own bytes.
#[derive(Default)]
struct Arena<'t> {
    names: HashMap<&'t str, CString>,
    texts: Strings,
    lists: Vec<Vec<petrel_value_t>>,
}

impl<'t> Arena<'t> {
    fn name(&mut self, name: Option<&'t str>) -> *const c_char {
        name.map_or(null(), |name| {
            self.names.entry(name).or_insert_with(|| c_string(name)).as_ptr()
        })
    }

    fn convert(&mut self, name: Option<&'t str>, value: &Value<'t>) -> petrel_value_t {
        use petrel_value_kind_t::*;
        let mut node = petrel_value_t {
            kind: PETREL_VALUE_ABSENT,
            name: self.name(name),
            integer: 0,
            unsigned_integer: 0,
            real: 0.0,
            text: null(),
            bytes: null(),
            items: null(),
            len: 0,
        };
        let petrel_value_t { kind, integer, unsigned_integer, real, text, .. } = &mut node;
        let mut items = Vec::new();
        match value {
            Value::Absent => {}
            Value::Bool(value) => (*kind, *unsigned_integer) = (PETREL_VALUE_BOOL, (*value).into()),
            Value::Int(value) => (*kind, *integer) = (PETREL_VALUE_INT, *value),
            Value::UInt(value) => (*kind, *unsigned_integer) = (PETREL_VALUE_UINT, *value),
            Value::F32(value) => (*kind, *real) = (PETREL_VALUE_FLOAT, (*value).into()),
            Value::F64(value) => (*kind, *real) = (PETREL_VALUE_FLOAT, *value),
            Value::Char(value) => (*kind, *unsigned_integer) = (PETREL_VALUE_CHAR, (*value).into()),
            Value::String(value) => (*kind, *text) = (PETREL_VALUE_STRING, self.texts.one(value)),
            Value::Bytes(bytes) => {
                (*kind, node.bytes, node.len) = (PETREL_VALUE_BYTES, bytes.as_ptr(), bytes.len());
            }
            Value::Enum { value, name } => {
                (*kind, *integer, *text) = (PETREL_VALUE_ENUM, (*value).into(), self.name(*name));
            }
            Value::List(values) => {
                *kind = PETREL_VALUE_LIST;
                items.extend(values.iter().map(|value| self.convert(None, value)));
            }
            Value::Struct(members) => {
                *kind = PETREL_VALUE_STRUCT;
                items.extend(members.iter().map(|(name, value)| self.convert(Some(name), value)));
            }
        }
        if !items.is_empty() {
            (node.items, node.len) = (items.as_ptr(), items.len());
            self.lists.push(items);
        }
        node
    }
}

/// Asks a discovered writer or reader for its type. The participant needs `type_lookup`.
///
/// Gives `PETREL_TIMEOUT` without an answer, and `PETREL_UNSUPPORTED` if the endpoint announces no
/// type or one that Petrel cannot decode. Asking goes on for at least two seconds and the answer is
/// kept, so a `timeout` of zero polls. A callback must only poll.
#[no_mangle]
pub unsafe extern "C" fn petrel_dynamic_type_new(
    participant: *const petrel_participant_t,
    endpoint: *const petrel_guid_t,
    timeout: u64,
    out: *mut *mut petrel_dynamic_type_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || {
            let participant = borrow(participant, "participant")?;
            let guid = Guid::from_bytes(borrow(endpoint, "endpoint")?.bytes);
            let side = match guid.entity.is_writer() {
                true => participant.discovery().publications(),
                false => participant.discovery().subscriptions(),
            };
            let endpoint = side?.read()?.into_iter().find(|each| each.guid == guid);
            let unknown = || Failure::invalid(format_args!("no known endpoint is {guid}"));
            let endpoint = endpoint.ok_or_else(unknown)?;
            let ty = match participant.fetch_type(&endpoint, duration(timeout)) {
                Err(Error::Lookup(LookupError::NoAnswer)) => return Err(Failure::TIMEOUT),
                other => other?,
            };
            Ok(petrel_dynamic_type_t { idl: c_string(&idl(&ty)), ty, endpoint })
        })
    })
}

#[no_mangle]
pub unsafe extern "C" fn petrel_dynamic_type_delete(ty: *mut petrel_dynamic_type_t) {
    // SAFETY: the contract.
    unsafe { delete(ty) }
}

/// The type as IDL text, borrowed from it.
#[no_mangle]
pub unsafe extern "C" fn petrel_dynamic_type_idl(
    ty: *const petrel_dynamic_type_t,
) -> *const c_char {
    // SAFETY: the contract.
    unsafe { ty.as_ref() }.map_or(null(), |ty| ty.idl.as_ptr())
}

/// Makes the topic of the endpoint that the type came from. Its samples are taken serialized.
#[no_mangle]
pub unsafe extern "C" fn petrel_dynamic_topic_new(
    ty: *const petrel_dynamic_type_t,
    out: *mut *mut petrel_topic_t,
) -> petrel_result_t {
    // SAFETY: the contract.
    boundary(|| unsafe {
        create(out, || {
            let petrel_dynamic_type_t { ty, endpoint, .. } = borrow(ty, "type")?;
            Ok(Topic::dynamic(&endpoint.topic, &endpoint.type_name, ty.clone())?)
        })
    })
}

/// Decodes a serialized sample, header included, and calls `visitor` once with the whole of it.
#[no_mangle]
pub unsafe extern "C" fn petrel_dynamic_decode(
    ty: *const petrel_dynamic_type_t,
    sample: *const u8,
    size: usize,
    visitor: petrel_value_visitor_t,
    context: *mut c_void,
) -> petrel_result_t {
    // SAFETY: the contract; `value` and `arena` outlive the call of the visitor.
    boundary(|| unsafe {
        let visitor = visitor.ok_or_else(|| Failure::null("visitor"))?;
        let value = decode(&borrow(ty, "type")?.ty, slice(sample, size, "sample")?.into())?;
        let mut arena = Arena::default();
        visitor(context, &arena.convert(None, &value));
        Ok(())
    })
}
