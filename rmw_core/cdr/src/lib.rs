//! The codec: XCDR1 and XCDR2, in both byte orders.
//!
//! A [`StructType`] says what a sample holds. A [`Cursor`] reads serialized values and an [`Encoder`]
//! writes them. A Rust type drives those two by itself, as a [`DdsType`]. For any other program, a
//! [`StructLayout`] says where it keeps a sample in memory, and a [`Plan`] moves samples to and from
//! there. Key hashes and [`Filter`]s read the serialized form, and need only the type.

mod cursor;
mod encoder;
mod error;
mod extent;
mod filter;
mod format;
mod key;
mod layout;
mod members;
mod model;
mod plan;
mod skip;
mod transcode;
mod typed;

pub use cursor::Cursor;
pub use encoder::Encoder;
pub use error::{Error, Fault, TypeError};
pub use filter::{Filter, FilterError};
pub use format::{ByteOrder, Form, Format, Tag, Version};
pub use key::{KeyEncoding, KeyHasher};
pub use layout::{
    Access, AssignFn, Container, ExportFn, Layout, MemberLayout, ResizeFn, SpanFn, StructLayout,
};
pub use members::Members;
pub use model::{Case, EnumType, Extensibility, Member, Primitive, StructType, Type, UnionType};
pub use plan::Plan;
pub use typed::{describe_nested, unused_label, Bounds, DdsType};
