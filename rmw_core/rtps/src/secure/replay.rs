//! Telling new nonces from replayed ones. The specification leaves their choice to the sender.

use crate::VendorId;
use petrel_security_api::Nonce;
use std::collections::VecDeque;

/// How far a counted packet may be overtaken.
const WINDOW: u64 = 4096;
/// How many nonces are remembered where they are random.
const MEMORY: usize = 256;

pub(super) enum Replays {
    /// The session and a count rise, with a label between them that names the handshake. So a
    /// packet for another receiver, or from before the handshake, does not fit.
    Petrel { label: [u8; 4], window: Window },
    /// The last eight bytes count up.
    Cyclone(Window),
    /// Fast DDS's are random, but its sessions count up, so one that has left the memory is over.
    Random { recent: VecDeque<Nonce>, counts_sessions: bool, oldest_session: Option<u32> },
}

impl Replays {
    pub fn new(vendor: VendorId, label: [u8; 4]) -> Self {
        match vendor {
            VendorId::PETREL => Self::Petrel { label, window: Window::default() },
            VendorId::CYCLONE => Self::Cyclone(Window::default()),
            _ => Self::Random {
                recent: VecDeque::new(),
                counts_sessions: vendor == VendorId::FAST_DDS,
                oldest_session: None,
            },
        }
    }

    /// Answers whether an authentic packet is new, and remembers it.
    pub fn admit(&mut self, nonce: Nonce) -> bool {
        let [a, b, c, d, e, f, g, h, i, j, k, l] = nonce;
        match self {
            Self::Petrel { label, window } => {
                *label == [e, f, g, h] && window.admit(u64::from_be_bytes([a, b, c, d, i, j, k, l]))
            }
            Self::Cyclone(window) => window.admit(u64::from_be_bytes([e, f, g, h, i, j, k, l])),
            Self::Random { recent, counts_sessions, oldest_session } => {
                let session = |[a, b, c, d, ..]: Nonce| u32::from_le_bytes([a, b, c, d]);
                let is_over = |oldest| (session(nonce).wrapping_sub(oldest) as i32) < 0;
                if oldest_session.is_some_and(is_over) || recent.contains(&nonce) {
                    return false;
                }
                recent.push_back(nonce);
                // A forgotten nonce's session is short, and has long been left for a later one.
                if let Some(old) = (recent.len() > MEMORY).then(|| recent.pop_front()).flatten() {
                    let is_left = session(old) != session(nonce);
                    *oldest_session =
                        counts_sessions.then(|| session(old).wrapping_add(is_left.into()));
                }
                true
            }
        }
    }
}

/// The numbers seen just below the highest, as a ring of bits.
#[derive(Default)]
pub(super) struct Window {
    highest: u64,
    /// Empty until the first packet.
    seen: Vec<u64>,
}

impl Window {
    fn admit(&mut self, number: u64) -> bool {
        const WORDS: u64 = WINDOW / 64 * 2;
        let word = |number: u64| (number / 64 % WORDS) as usize;
        if self.seen.is_empty() {
            (self.highest, self.seen) = (number, vec![0; WORDS as usize]);
        }
        let ahead = number.wrapping_sub(self.highest) as i64;
        if ahead <= -(WINDOW as i64) {
            return false;
        }
        if ahead > 0 {
            for step in 1..=((self.highest % 64 + ahead as u64) / 64).min(WORDS) {
                self.seen[word(self.highest.wrapping_add(64 * step))] = 0;
            }
            self.highest = number;
        }
        let (word, bit) = (&mut self.seen[word(number)], 1 << (number % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn a_window_admits_each_number_once_and_all_that_are_recent() {
        let mut random = fastrand::Rng::with_seed(3);
        for start in [0, u64::MAX - 50_000] {
            let (mut window, mut seen, mut highest) = (Window::default(), HashSet::new(), 0_u64);
            for _ in 0..50_000 {
                let number = match random.u16(..500) {
                    _ if seen.is_empty() => 0,
                    0 => highest + random.u64(..3 * WINDOW),
                    1..=250 => highest + random.u64(..9),
                    _ => highest.saturating_sub(random.u64(..2 * WINDOW)),
                };
                let is_new = number + WINDOW > highest && seen.insert(number);
                assert_eq!(window.admit(start.wrapping_add(number)), is_new);
                highest = highest.max(number);
            }
        }
    }

    #[test]
    fn no_nonce_of_fast_dds_is_admitted_twice() {
        let mut random = fastrand::Rng::with_seed(4);
        let nonce = |index: u32| {
            let session = (u32::MAX - 9).wrapping_add(index / 32).to_le_bytes();
            [&session[..], &random.u64(..).to_le_bytes()].concat().try_into().unwrap()
        };
        let nonces: Vec<Nonce> = (0..1000).map(nonce).collect();
        let mut replays = Replays::new(VendorId::FAST_DDS, [0; 4]);
        assert!(nonces.iter().all(|nonce| replays.admit(*nonce)));
        assert!(!nonces.iter().any(|nonce| replays.admit(*nonce)));
    }
}
