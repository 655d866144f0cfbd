//! The types of a participant's own endpoints, and the answers that peers get about them.

use super::client::MAX_OBJECT_BYTES;
use petrel_cdr::StructType;
use petrel_rtps::Parameter;
use petrel_xtypes::lookup::{Operation, Request};
use petrel_xtypes::{Description, Equivalence, TypeId, TypeInformation, TypeObject};
use std::collections::HashSet;
use std::sync::{Arc, Weak};

/// The minimal objects that an announcement has room for.
const MAX_INLINE_BYTES: usize = 24 << 10;

/// A type that a local endpoint has.
pub struct Offer {
    pub description: Description,
    pub parameter: Parameter,
    /// Whether the announcement holds the minimal objects.
    pub is_inline: bool,
}

impl Offer {
    fn new(ty: &Arc<StructType>) -> Result<Self, petrel_cdr::Error> {
        let description = Description::new(ty)?;
        let minimal = description.closure(description.id(Equivalence::Minimal));
        let size: usize = minimal.iter().map(|object| object.bytes().len() + 20).sum();
        let is_inline = size <= MAX_INLINE_BYTES;
        let objects = Some(minimal.into_iter().filter(|_| is_inline).cloned().collect());
        let value = TypeInformation { objects, ..description.information() }.to_bytes()?;
        let id = match description.is_portable() {
            true => TypeInformation::PARAMETER,
            false => Parameter::PRIVATE_TYPE_INFORMATION,
        };
        let parameter = Parameter { id, little_endian: true, value };
        Ok(Self { description, parameter, is_inline })
    }
}

#[derive(Default)]
pub struct Server {
    offers: Vec<Weak<Offer>>,
}

impl Server {
    /// The type is served for as long as the offer is held.
    pub fn offer(&mut self, ty: &Arc<StructType>) -> Result<Arc<Offer>, petrel_cdr::Error> {
        self.offers.retain(|offer| offer.strong_count() > 0);
        if let Some(offer) = self.offers().find(|offer| offer.description.ty() == ty) {
            return Ok(offer);
        }
        let offer = Arc::new(Offer::new(ty)?);
        self.offers.push(Arc::downgrade(&offer));
        Ok(offer)
    }

    fn offers(&self) -> impl Iterator<Item = Arc<Offer>> + '_ {
        self.offers.iter().filter_map(Weak::upgrade)
    }

    pub fn find(&self, complete: TypeId) -> Option<Arc<StructType>> {
        let is_it = |offer: &Arc<Offer>| offer.description.id(Equivalence::Complete) == complete;
        self.offers().find(is_it).map(|offer| offer.description.ty().clone())
    }

    /// Cyclone sends each request to everyone, so one for another server is answered only if that
    /// is of use. What does not fit a reply is left for the next request.
    pub fn answer(&self, request: &Request, own_name: &str) -> Option<Vec<u8>> {
        let offers: Vec<_> = self.offers().collect();
        let (mut asked, mut listed, mut size) = (HashSet::new(), HashSet::new(), 0);
        let mut objects: Vec<&TypeObject> = Vec::new();
        for id in request.types.iter().filter(|id| asked.insert(**id)) {
            let mut descriptions = offers.iter().map(|offer| &offer.description);
            let Some(owner) = descriptions.find(|each| each.objects().contains_key(id)) else {
                continue;
            };
            match request.operation {
                Operation::GetTypes if size < MAX_OBJECT_BYTES => {
                    size += owner.objects()[id].bytes().len();
                    objects.push(&owner.objects()[id]);
                }
                Operation::GetTypes => break,
                Operation::GetDependencies if listed.contains(id) => {}
                Operation::GetDependencies => {
                    let inner = owner.closure(*id).into_iter().skip(1);
                    objects.extend(inner.filter(|object| listed.insert(object.id())));
                }
            }
        }
        let is_of_use = !objects.is_empty() || request.server == own_name;
        is_of_use.then(|| request.reply(&objects).ok())?
    }
}
