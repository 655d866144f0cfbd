//! A report's bytes: a version, then the fields in order. They never leave the host.

use super::Report;
use crate::{Guid, GuidPrefix, Locator, Protocol, Traffic, Via};
use std::time::Duration;

const VERSION: u64 = 1;

pub(super) fn encode(report: &Report) -> Vec<u8> {
    let mut out = Vec::new();
    VERSION.put(&mut out);
    report.put(&mut out);
    out
}

pub(super) fn decode(mut bytes: &[u8]) -> Option<Report> {
    u64::get(&mut bytes).filter(|version| *version == VERSION)?;
    Report::get(&mut bytes).filter(|_| bytes.is_empty())
}

pub(super) trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);

    fn get(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! record {
    ($name:ident: $($field:ident),*) => {
        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn get(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::get(bytes)?),* })
            }
        }
    };
}
pub(super) use record;

/// A value that travels as another.
macro_rules! converted {
    ($name:ty, $to:expr, $from:expr) => {
        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let convert: fn(&Self) -> _ = $to;
                convert(self).put(out);
            }

            fn get(bytes: &mut &[u8]) -> Option<Self> {
                Field::get(bytes).and_then($from)
            }
        }
    };
}

record!(Traffic: samples, bytes, repairs, lost, dropped, overwritten);
converted!(u8, |byte| [*byte], |[byte]: [u8; 1]| Some(byte));
converted!(bool, |flag| u8::from(*flag), |byte: u8| Some(byte != 0));
converted!(u64, |number| number.to_ne_bytes(), |bytes| Some(u64::from_ne_bytes(bytes)));
converted!(Duration, |span| span.as_nanos() as u64, |nanos| Some(Duration::from_nanos(nanos)));
converted!(String, |text| text.as_bytes().to_vec(), |bytes| String::from_utf8(bytes).ok());
converted!(GuidPrefix, |prefix| prefix.0, |bytes| Some(GuidPrefix(bytes)));
converted!(Guid, |guid| guid.to_bytes(), |bytes| Some(Guid::from_bytes(bytes)));
converted!(Via, split_via, join_via);

fn split_via(via: &Via) -> (u8, String) {
    match via {
        Via::Direct => (0, String::new()),
        Via::Local => (1, String::new()),
        Via::Network(None) => (2, String::new()),
        Via::Network(Some(Locator { protocol: Protocol::Udp, address })) => {
            (3, address.to_string())
        }
        Via::Network(Some(Locator { protocol: Protocol::Tcp, address })) => {
            (4, address.to_string())
        }
    }
}

fn join_via((kind, address): (u8, String)) -> Option<Via> {
    let protocol = match kind {
        0 => return Some(Via::Direct),
        1 => return Some(Via::Local),
        2 => return Some(Via::Network(None)),
        3 => Protocol::Udp,
        4 => Protocol::Tcp,
        _ => return None,
    };
    Some(Via::Network(Some(Locator { protocol, address: address.parse().ok()? })))
}

impl<const N: usize> Field for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        let value = bytes.get(..N)?.try_into().ok()?;
        *bytes = &bytes[N..];
        Some(value)
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        (0..u64::get(bytes)?).map(|_| T::get(bytes)).collect()
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::get(bytes)?, B::get(bytes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::EndpointReport;

    #[test]
    fn a_report_comes_back_whole_or_not_at_all() {
        let address = "[fe80::1]:7411".parse().unwrap();
        let tcp = Via::Network(Some(Locator { protocol: Protocol::Tcp, address }));
        let guid = Guid::from_bytes([7; 16]);
        let endpoint = EndpointReport {
            guid,
            topic: "a\n\u{1b}é".into(),
            traffic: Traffic { samples: 1, overwritten: u64::MAX, ..Traffic::default() },
            matches: [Via::Direct, Via::Local, Via::Network(None), tcp].map(|v| (guid, v)).into(),
        };
        let report = Report { pid: 9, endpoints: vec![endpoint], ..Report::default() };
        let mut bytes = encode(&report);
        assert_eq!(decode(&bytes), Some(report));
        assert!((0..bytes.len()).all(|len| decode(&bytes[..len]).is_none()));
        bytes[0] ^= 2;
        assert_eq!(decode(&bytes), None);
    }
}
