//! Judging a local endpoint's type against another endpoint's.

use super::client::Progress;
use super::server::Offer;
use super::{announced, vendor_of, TypeLookup};
use petrel_buffer::View;
use petrel_cdr::{StructType, Version};
use petrel_rtps::{ContentFilter, EndpointData, KeyHash, Parameter, Representation};
use petrel_rtps::{SampleFilter, SampleType, TypeRelation, VendorId};
use petrel_xtypes::{check_assignable, resolve, Equivalence, Resolution, TypeInformation};
use std::sync::Arc;

/// The type of an endpoint that announces type information.
pub struct AnnouncedType {
    pub inner: Arc<dyn SampleType>,
    pub offer: Arc<Offer>,
    pub is_writer: bool,
    pub service: Arc<TypeLookup>,
}

impl AnnouncedType {
    /// The other endpoint's type, or the verdict if that is not needed or not to be had.
    fn type_of(
        &self,
        other: &EndpointData,
        TypeInformation { minimal, complete, objects }: TypeInformation,
    ) -> Result<Arc<StructType>, TypeRelation> {
        let own = self.offer.description.id(Equivalence::Minimal);
        if minimal.as_ref().is_some_and(|family| family.root.0 == own) {
            return Err(TypeRelation::Assignable);
        }
        // Fast DDS gives out complete objects even when it is asked for minimal ones.
        let family = if objects.is_some() { minimal } else { complete.or(minimal) };
        let family = family.ok_or(TypeRelation::ByName)?;
        let outcome = match objects {
            // Two Petrels must agree at once, since a link repeats nothing that came too early.
            Some(objects) => {
                let objects = objects.into_iter().map(|object| (object.id(), object)).collect();
                match resolve(family.root.0, &objects) {
                    Ok(Resolution::Done { ty, .. }) if self.offer.is_inline => Ok(ty),
                    Ok(_) => return Err(TypeRelation::ByName),
                    Err(unusable) => Err(unusable),
                }
            }
            None => match self.service.want(&family, other) {
                Progress::Known(outcome) => outcome,
                Progress::Pending => return Err(TypeRelation::Pending),
                Progress::Silent => return Err(TypeRelation::ByName),
            },
        };
        outcome.map_err(|unusable| {
            let EndpointData { topic, guid, .. } = other;
            self.service.note(format!("topic {topic:?}: {guid} is matched by name: {unusable}"));
            TypeRelation::ByName
        })
    }

    fn compare(
        &self,
        other: &StructType,
        writer: &EndpointData,
        reader: &EndpointData,
    ) -> TypeRelation {
        let own = &**self.offer.description.ty();
        let (written, read) = if self.is_writer { (own, other) } else { (other, own) };
        let version = match writer.qos.representations.first() {
            Some(&Representation::XCDR2) => Version::Xcdr2,
            _ => Version::Xcdr1,
        };
        let Err(mismatch) = check_assignable(read, written, version) else {
            return TypeRelation::Assignable;
        };
        let (topic, from, to) = (&writer.topic, writer.guid, reader.guid);
        self.service.note(format!("topic {topic:?}: {to} cannot read {from}: {mismatch}"));
        TypeRelation::NotAssignable
    }

    /// Cyclone accepts a nested final type only with the very hash that it gives that itself.
    fn is_doubtful_to_cyclone(&self, theirs: &TypeInformation) -> bool {
        let (own, Some(theirs)) = (&self.offer.description, &theirs.minimal) else { return false };
        let mut inner = own.closure(own.id(Equivalence::Minimal)).into_iter().skip(1);
        inner.any(|ours| {
            ours.is_fixed() && theirs.dependencies.iter().all(|(id, _)| *id != ours.id())
        })
    }
}

// A method that is left out here would silently lose the inner type's.
#[deny(clippy::missing_trait_methods)]
impl SampleType for AnnouncedType {
    fn key_hash(&self, payload: View<'_>, is_key_only: bool) -> Option<KeyHash> {
        self.inner.key_hash(payload, is_key_only)
    }

    fn key_of(&self, sample: View<'_>) -> Option<Vec<u8>> {
        self.inner.key_of(sample)
    }

    fn flatten_key(&self, key: View<'_>) -> Option<Vec<u8>> {
        self.inner.flatten_key(key)
    }

    fn compile_filter(&self, filter: &ContentFilter) -> Result<Arc<dyn SampleFilter>, String> {
        self.inner.compile_filter(filter)
    }

    /// Another bound on a key can decide between its padded bytes and their MD5.
    fn hashes_like(&self, writer: &EndpointData) -> bool {
        let own = self.offer.description.id(Equivalence::Minimal);
        announced(writer).and_then(|all| all.minimal).map_or(true, |family| family.root.0 == own)
    }

    fn relate(&self, writer: &EndpointData, reader: &EndpointData) -> TypeRelation {
        let other = if self.is_writer { reader } else { writer };
        let Some(information) = announced(other) else { return TypeRelation::ByName };
        let is_doubtful = self.is_doubtful_to_cyclone(&information);
        let verdict = match self.type_of(other, information) {
            Ok(ty) => self.compare(&ty, writer, reader),
            Err(verdict) => verdict,
        };
        let is_private = self.offer.parameter.id == Parameter::PRIVATE_TYPE_INFORMATION;
        match vendor_of(other.guid.prefix) {
            _ if verdict != TypeRelation::Assignable => verdict,
            VendorId::PETREL => verdict,
            // A peer that does not read our type goes by names, and a match takes both sides.
            vendor if is_private || vendor == VendorId::FAST_DDS => TypeRelation::ByName,
            VendorId::CYCLONE if is_doubtful => {
                self.service.note(format!(
                    "topic {:?}: Cyclone DDS may refuse to match {}, as it describes a nested \
                     final type differently. If so, make that appendable or set match_by_name",
                    other.topic, other.guid,
                ));
                verdict
            }
            _ => verdict,
        }
    }
}
