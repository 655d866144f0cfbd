//! The codec. A [`StructType`] says what a sample holds and a [`StructLayout`] says where a program
//! keeps it in memory. A [`Plan`] compiles the two into a program that moves samples between memory
//! and XCDR1. Key hashes and [`Filter`]s read the serialized form, and need only the type.

mod cursor;
mod error;
mod extent;
mod filter;
mod key;
mod layout;
mod model;
mod plan;
mod skip;

pub use error::{Error, Fault, TypeError};
pub use filter::{Filter, FilterError};
pub use key::{KeyEncoding, KeyHasher};
pub use layout::{
    Access, AssignFn, Container, ExportFn, Layout, MemberLayout, ResizeFn, SpanFn, StructLayout,
};
pub use model::{Member, Primitive, StructType, Type};
pub use plan::Plan;
