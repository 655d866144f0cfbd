//! The parameters that DDS-RPC adds to the announcement of an endpoint (DDS-RPC 1.0, 7.6.2.1).

use petrel_cdr::{Bounds, ByteOrder, Cursor, DdsType, Encoder, Format};
use petrel_rtps::{EndpointData, Guid, Parameter};

const SERVICE_INSTANCE_NAME: u16 = 0x0080;
const RELATED_ENTITY: u16 = 0x0081;
const TOPIC_ALIASES: u16 = 0x0082;

/// What an endpoint says about its part in a service. Petrel announces and reports these; they do
/// not change which endpoints match.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RpcParameters {
    pub service_instance_name: String,
    /// The endpoint for the other direction.
    pub related_entity: Option<Guid>,
    pub topic_aliases: Vec<String>,
}

impl RpcParameters {
    /// One that is missing or malformed is left empty.
    pub fn of(endpoint: &EndpointData) -> Self {
        Self {
            service_instance_name: read(endpoint, SERVICE_INSTANCE_NAME).unwrap_or_default(),
            related_entity: read(endpoint, RELATED_ENTITY).map(Guid::from_bytes),
            topic_aliases: read(endpoint, TOPIC_ALIASES).unwrap_or_default(),
        }
    }

    pub(crate) fn announce(&self, parameters: &mut Vec<Parameter>) -> crate::Result {
        if !self.service_instance_name.is_empty() {
            parameters.push(write(SERVICE_INSTANCE_NAME, &self.service_instance_name)?);
        }
        if let Some(guid) = self.related_entity {
            parameters.push(write(RELATED_ENTITY, &guid.to_bytes())?);
        }
        if !self.topic_aliases.is_empty() {
            parameters.push(write(TOPIC_ALIASES, &self.topic_aliases)?);
        }
        Ok(())
    }
}

fn read<T: DdsType>(endpoint: &EndpointData, id: u16) -> Option<T> {
    let parameter = endpoint.parameters.iter().find(|parameter| parameter.id == id)?;
    let order = if parameter.little_endian { ByteOrder::Little } else { ByteOrder::Big };
    let mut cursor = Cursor::new(parameter.value[..].into(), Format { order, ..Format::XCDR1 });
    let mut value = T::default_value();
    value.read(&mut cursor, Bounds::NONE).ok().map(|()| value)
}

fn write(id: u16, value: &impl DdsType) -> crate::Result<Parameter> {
    let format = Format { order: ByteOrder::Little, ..Format::XCDR1 };
    let body = |encoder: &mut Encoder| value.write(encoder, Bounds::NONE);
    let sample = Encoder::sample_to_vec(format, Default::default(), body)?;
    Ok(Parameter { id, little_endian: true, value: sample[petrel_buffer::HEADER_LEN..].into() })
}
