use std::collections::VecDeque;

/// Items in the order of their rising numbers. Cheap at both ends; removing from the middle leaves
/// a hole, so that it costs a search and no shifting.
pub(crate) struct Ledger<T> {
    /// The first slot is never a hole.
    slots: VecDeque<(i64, Option<T>)>,
    len: usize,
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), len: 0 }
    }
}

impl<T> Ledger<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn push(&mut self, number: i64, item: T) {
        debug_assert!(self.slots.back().map_or(true, |last| last.0 < number));
        self.slots.push_back((number, Some(item)));
        self.len += 1;
    }

    #[inline]
    pub fn first(&self) -> Option<(i64, &T)> {
        let (number, item) = self.slots.front()?;
        Some((*number, item.as_ref()?))
    }

    /// The item a few places from the front, which is soon to be first.
    #[inline]
    pub fn upcoming(&self) -> Option<&T> {
        self.slots.get(4)?.1.as_ref()
    }

    #[inline]
    fn position(&self, number: i64) -> Option<usize> {
        // Numbers mostly have no gaps, and then there is no need to search.
        let guess = usize::try_from(number.checked_sub(self.slots.front()?.0)?).ok()?;
        if self.slots.get(guess).is_some_and(|slot| slot.0 == number) {
            return Some(guess);
        }
        self.slots.binary_search_by_key(&number, |slot| slot.0).ok()
    }

    pub fn get(&self, number: i64) -> Option<&T> {
        self.slots[self.position(number)?].1.as_ref()
    }

    #[inline]
    pub fn remove(&mut self, number: i64) -> Option<T> {
        let position = self.position(number)?;
        let item = self.slots[position].1.take()?;
        self.len -= 1;
        while self.slots.front().is_some_and(|slot| slot.1.is_none()) {
            self.slots.pop_front();
        }
        if self.slots.len() > 2 * self.len + 16 {
            self.slots.retain(|slot| slot.1.is_some());
        }
        Some(item)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|slot| slot.1.as_ref())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(|slot| slot.1.as_mut())
    }

    /// Gives back the memory of a burst that has passed.
    pub fn shrink(&mut self) {
        if self.slots.capacity() > 4096 && self.slots.is_empty() {
            self.slots.shrink_to(64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn behaves_as_an_ordered_map() {
        let mut random = fastrand::Rng::with_seed(2);
        let (mut ledger, mut model) = (Ledger::default(), BTreeMap::new());
        for number in 0..5000 {
            ledger.push(number, number);
            model.insert(number, number);
            for _ in 0..random.u8(..6) {
                let victim = number - random.i64(0..40);
                assert_eq!(ledger.get(victim), model.get(&victim));
                assert_eq!(ledger.remove(victim), model.remove(&victim));
            }
            assert_eq!(ledger.first().map(|first| first.0), model.keys().next().copied());
            assert!(ledger.slots.len() <= 2 * model.len() + 17);
        }
        assert!(ledger.iter().eq(model.values()));
    }
}
