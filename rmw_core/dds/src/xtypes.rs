//! Reading samples of a type that the program has never seen.
//!
//! ```no_run
//! use petrel_dds::{xtypes, GroupConfig, Participant, ParticipantConfig, Qos, Status, Topic};
//! use std::time::Duration;
//!
//! let participant = Participant::new(ParticipantConfig::default())?;
//! let writers = participant.discovery().publications()?;
//! std::thread::sleep(Duration::from_secs(1));
//! let writer = writers.read()?.pop().ok_or("no writer was found")?;
//!
//! let ty = participant.fetch_type(&writer, Duration::from_secs(2))?;
//! println!("{}", xtypes::idl(&ty));
//! let topic = Topic::dynamic(&writer.topic, &writer.type_name, ty.clone())?;
//! let subscriber = participant.subscriber(GroupConfig::default());
//! let reader = subscriber.reader(&topic, Qos::default().into())?;
//! reader.endpoint().condition().wait_for(Status::DataAvailable, None)?;
//! while let Some(sample) = reader.take()? {
//!     println!("{}", xtypes::decode(&ty, sample.payload.view())?);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use crate::type_lookup::LookupError;
pub use petrel_xtypes::{check_assignable, decode, idl, Mismatch, Unusable, Value};

/// The id of an announced type among an endpoint's [`parameters`](crate::EndpointData::parameters).
pub const TYPE_INFORMATION: u16 = petrel_xtypes::TypeInformation::PARAMETER;
