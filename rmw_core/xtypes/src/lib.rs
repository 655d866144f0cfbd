//! DDS-XTypes 1.3: types as data.
//!
//! A [`Description`] turns a type into type objects, and [`resolve`] turns a peer's objects back
//! into a type. [`check_assignable`] decides whether one type can read another, and [`decode`]
//! reads a sample of any type. [`lookup`] has the messages that carry type objects.
//!
//! ```
//! use petrel_cdr::{Member, Primitive, StructType};
//!
//! let ty = StructType::new("Celsius", vec![Member::new("degrees", Primitive::I16)])?;
//! let value = petrel_xtypes::decode(&ty, [0, 1, 0, 0, 21, 0][..].into())?;
//! assert_eq!(value.to_string(), r#"{"degrees":21}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod assignable;
mod describe;
mod dynamic;
mod idl;
mod information;
pub mod lookup;
mod object;
mod resolve;
mod value;
mod wire;

pub use assignable::{check_assignable, Mismatch};
pub use describe::Description;
pub use dynamic::decode;
pub use idl::idl;
pub use information::{Family, TypeInformation};
pub use object::{Equivalence, Objects, TypeId, TypeObject};
pub use resolve::{resolve, Resolution, Unusable};
pub use value::Value;
