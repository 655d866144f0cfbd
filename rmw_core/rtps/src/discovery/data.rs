//! What participants and endpoints announce about themselves (RTPS 8.5).

use crate::{ContentFilter, Guid, GuidPrefix, Locator, Locators, Qos, VendorId};
use std::sync::Arc;
use std::time::Duration;

/// An announced parameter that the protocol does not interpret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub id: u16,
    /// Petrel announces in little-endian order, so its own parameters must be.
    pub little_endian: bool,
    pub value: Vec<u8>,
}

impl Parameter {
    /// The id of type information for Petrel alone, which reports it under the standard id.
    pub const PRIVATE_TYPE_INFORMATION: u16 = crate::wire::parameters::pid::PETREL_TYPE_INFORMATION;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParticipantData {
    pub prefix: GuidPrefix,
    pub vendor: VendorId,
    pub protocol_version: [u8; 2],
    pub domain: Option<u32>,
    pub domain_tag: String,
    pub name: String,
    /// The built-in endpoints that it has, as a mask (RTPS 9.3.2).
    pub builtin_endpoints: u32,
    pub lease_duration: Duration,
    pub locators: Locators,
    pub user_data: Vec<u8>,
    pub properties: Vec<(String, String)>,
    pub parameters: Vec<Parameter>,
}

/// A writer or a reader: `guid.entity` tells which, and whether its type has a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EndpointData {
    pub guid: Guid,
    pub topic: String,
    pub type_name: String,
    pub qos: Qos,
    /// Empty when it uses its participant's.
    pub locators: Vec<Locator>,
    pub filter: Option<ContentFilter>,
    pub parameters: Vec<Parameter>,
}

/// A change in what is known about remote entities. A participant is found before its endpoints,
/// and lost after them. `Found` comes again when an announcement changes.
#[derive(Clone, Debug)]
pub enum DiscoveryEvent {
    ParticipantFound(Arc<ParticipantData>),
    ParticipantLost(GuidPrefix),
    EndpointFound(Arc<EndpointData>),
    EndpointLost(Guid),
}
