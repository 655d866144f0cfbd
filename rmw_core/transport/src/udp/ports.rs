//! The mapping from domains and participant indices to ports (RTPS 9.6.2.3).

use crate::{StartError, MAX_DOMAIN};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// Past these, a participant's ports would be the next domain's.
const INDICES: u16 = 120;

#[derive(Clone, Copy)]
pub(super) struct Ports {
    base: u16,
}

impl Ports {
    /// RTPS names none for IPv6. This is Cyclone's: ff02::ffff:239.255.0.1.
    pub const GROUP_V6: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0xffff, 0xefff, 1);

    pub fn of(domain: u32) -> Result<Self, StartError> {
        match domain {
            0..=MAX_DOMAIN => Ok(Self { base: 7400 + 250 * domain as u16 }),
            _ => Err(StartError::Domain(domain)),
        }
    }

    pub fn group(self) -> SocketAddr {
        (Ipv4Addr::new(239, 255, 0, 1), self.base).into()
    }

    /// The group of the same IP version as `address`.
    pub fn group_for(self, address: IpAddr) -> SocketAddr {
        match address {
            IpAddr::V4(_) => self.group(),
            IpAddr::V6(_) => (Self::GROUP_V6, self.base).into(),
        }
    }

    /// The discovery port of each index in turn. The port for user data is one higher.
    pub fn discovery(self) -> impl Iterator<Item = u16> {
        (0..INDICES).map_while(move |index| Some(self.base.checked_add(11 + 2 * index)? - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_stay_within_their_domain_and_within_sixteen_bits() {
        let ends = |domain| {
            let ports: Vec<_> = Ports::of(domain).unwrap().discovery().collect();
            (ports[0], ports[ports.len() - 1])
        };
        assert_eq!(ends(0), (7410, 7648));
        assert_eq!(ends(232), (65410, 65534));
        assert_eq!(Ports::of(1).unwrap().group(), "239.255.0.1:7650".parse().unwrap());
        assert!(Ports::of(233).err().unwrap().to_string().contains("domain id 233"));
    }
}
