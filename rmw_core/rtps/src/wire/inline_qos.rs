use super::parameters::{self, pid};
use super::{Cursor, Put};
use crate::{ChangeKind, GuidPrefix, KeyHash, RequestId, VendorId};
use std::time::Duration;

/// What travels beside a sample (RTPS 9.6.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct InlineQos {
    pub key: Option<KeyHash>,
    pub kind: ChangeKind,
    pub related: Option<RequestId>,
    /// What is left of the sample's lifespan, which spares the reader from comparing wall clocks.
    pub lifespan: Option<Duration>,
}

impl InlineQos {
    pub(super) fn parse(cursor: &mut Cursor, vendor: VendorId) -> Option<Self> {
        let mut qos = Self::default();
        let knows_vendor_form = [VendorId::FAST_DDS, VendorId::CONNEXT].contains(&vendor);
        parameters::read(cursor, |id, mut value| {
            match id {
                pid::KEY_HASH => qos.key = Some(KeyHash(value.array()?)),
                pid::STATUS_INFO => qos.kind = ChangeKind::from_bits(value.array::<4>()?[3]),
                pid::LIFESPAN => qos.lifespan = Some(value.duration()?),
                pid::VENDOR_RELATED_SAMPLE if !knows_vendor_form => {}
                pid::RELATED_SAMPLE | pid::VENDOR_RELATED_SAMPLE => {
                    let related = RequestId { client: value.guid()?, sequence: value.sequence()? };
                    qos.related = (related.client.prefix != GuidPrefix::UNKNOWN).then_some(related);
                }
                _ => {}
            }
            Some(())
        })?;
        Some(qos)
    }

    /// The bytes that `emit` writes; 0 when there is nothing to say.
    #[inline]
    pub fn len(&self) -> usize {
        let values = 20 * usize::from(self.key.is_some())
            + 8 * usize::from(self.kind != ChangeKind::Write)
            + 56 * usize::from(self.related.is_some())
            + 12 * usize::from(self.lifespan.is_some());
        values + 4 * usize::from(values != 0)
    }

    pub(super) fn emit(&self, out: &mut impl Put) {
        fn begin(out: &mut impl Put, id: u16, len: u16) {
            out.put_u16(id);
            out.put_u16(len);
        }
        if let Some(key) = self.key {
            begin(out, pid::KEY_HASH, 16);
            out.put(&key.0);
        }
        if self.kind != ChangeKind::Write {
            begin(out, pid::STATUS_INFO, 4);
            out.put(&[0, 0, 0, self.kind as u8]);
        }
        if let Some(related) = self.related {
            for id in [pid::RELATED_SAMPLE, pid::VENDOR_RELATED_SAMPLE] {
                begin(out, id, 24);
                out.put(&related.client.to_bytes());
                out.put_sequence(related.sequence);
            }
        }
        if let Some(lifespan) = self.lifespan {
            begin(out, pid::LIFESPAN, 8);
            out.put_duration(lifespan);
        }
        begin(out, pid::SENTINEL, 0);
    }
}
