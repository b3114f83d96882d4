//! Maps as slices of entries: small ones are scanned, large ones sorted and searched.

use std::cmp::Ordering;

use bumpalo::Bump;

use super::compare::same_text;
use super::{Value, order};

/// Up to here a scan beats a search, since most keys differ in length.
const MAX_SCANNED_ENTRIES: usize = 24;

type Entry<'a> = (Value<'a>, Value<'a>);

/// A map with distinct keys. As in Kubernetes, the order of its entries means nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Map<'a>(&'a [Entry<'a>]);

impl<'a> Map<'a> {
    /// Copies `entries` into the arena. Of entries with one key, the last counts.
    #[inline]
    pub fn new(arena: &'a Bump, entries: &[Entry<'a>]) -> Self {
        Self::arrange(arena.alloc_slice_copy(entries))
    }

    /// A map from field names.
    pub fn of_fields<const N: usize>(arena: &'a Bump, fields: [(&'a str, Value<'a>); N]) -> Self {
        Self::arrange(arena.alloc(fields.map(|(name, value)| (Value::String(name), value))))
    }

    /// A map of `entries`, whose keys the caller knows to be distinct.
    #[doc(hidden)]
    pub fn of_distinct(entries: &'a mut [Entry<'a>]) -> Self {
        if entries.len() <= MAX_SCANNED_ENTRIES {
            Map(entries)
        } else {
            Self::without_repeats(entries)
        }
    }

    /// [`Map::new`], for entries that are in an arena already.
    #[doc(hidden)]
    #[inline]
    pub fn arrange(entries: &'a mut [Entry<'a>]) -> Self {
        match entries.len() {
            ..=1 => Map(entries),
            ..=MAX_SCANNED_ENTRIES if are_distinct_strings(entries) => Map(entries),
            _ => Self::without_repeats(entries),
        }
    }

    #[inline(never)]
    fn without_repeats(entries: &'a mut [Entry<'a>]) -> Self {
        if entries.len() > MAX_SCANNED_ENTRIES {
            entries.sort_by(|left, right| order_keys(&left.0, &right.0));
        }
        let mut kept: usize = 0;
        for index in 0..entries.len() {
            let entry = entries[index];
            let from = if entries.len() > MAX_SCANNED_ENTRIES { kept.saturating_sub(1) } else { 0 };
            match entries[from..kept].iter_mut().find(|other| same_key(&other.0, &entry.0)) {
                Some(earlier) => *earlier = entry,
                None => {
                    entries[kept] = entry;
                    kept += 1;
                }
            }
        }
        Map(&entries[..kept])
    }

    /// The entries, as key and value.
    #[inline]
    pub fn entries(self) -> &'a [Entry<'a>] {
        self.0
    }

    /// The value under a string key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn field(self, name: &str) -> Option<&'a Value<'a>> {
        if self.0.len() > MAX_SCANNED_ENTRIES {
            return self.search(&Value::String(name));
        }
        // `find` would not be inlined.
        for (key, value) in self.0 {
            if matches!(key, Value::String(key) if same_text(key, name)) {
                return Some(value);
            }
        }
        None
    }

    /// The value under any key. Numbers of different types are one key when they are equal.
    pub(crate) fn get(self, key: &Value<'_>) -> Option<&'a Value<'a>> {
        match key {
            Value::String(name) => self.field(name),
            _ if !Self::can_be_key(key) => None,
            _ if self.0.len() > MAX_SCANNED_ENTRIES => self.search(key),
            _ => self.0.iter().find(|entry| same_key(&entry.0, key)).map(|entry| &entry.1),
        }
    }

    pub(crate) fn can_be_key(value: &Value<'_>) -> bool {
        rank(value).is_some()
    }

    #[inline(never)]
    fn search(self, key: &Value<'_>) -> Option<&'a Value<'a>> {
        let index = self.0.binary_search_by(|entry| order_keys(&entry.0, key)).ok()?;
        Some(&self.0[index].1)
    }
}

/// A one-word Bloom filter spares most keys the comparison with those before them.
#[inline]
fn are_distinct_strings(entries: &[Entry<'_>]) -> bool {
    let mut seen: u64 = 0;
    entries.iter().enumerate().all(|(index, (key, _))| {
        let Value::String(key) = key else { return false };
        let last = key.as_bytes().last().copied().unwrap_or(0);
        let bit = 1 << ((key.len() * 5 + usize::from(last)) % 64);
        let is_new = seen & bit == 0;
        seen |= bit;
        is_new || Map(&entries[..index]).field(key).is_none()
    })
}

#[inline]
fn same_key(left: &Value<'_>, right: &Value<'_>) -> bool {
    match (left, right) {
        (Value::String(left), Value::String(right)) => left == right,
        _ => order_keys(left, right).is_eq(),
    }
}

fn rank(key: &Value<'_>) -> Option<u8> {
    match key {
        Value::Null => Some(0),
        Value::Bool(_) => Some(1),
        Value::Double(number) if number.is_nan() => None,
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => Some(2),
        Value::String(_) => Some(3),
        Value::Duration(_) => Some(4),
        Value::Timestamp(_) => Some(5),
        Value::Type(_) => Some(6),
        _ => None,
    }
}

fn order_keys(left: &Value<'_>, right: &Value<'_>) -> Ordering {
    // CEL rounds an integer that it compares with a double; a sort needs an exact order.
    let number = |key: &Value<'_>| match *key {
        Value::Int(number) => Some((i128::from(number), 0.0)),
        Value::Uint(number) => Some((i128::from(number), 0.0)),
        Value::Double(number) => Some((number as i128, number - (number as i128) as f64 + 0.0)),
        _ => None,
    };
    match (left, right) {
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Type(left), Value::Type(right)) => left.cmp(right),
        _ => match (number(left), number(right)) {
            (Some(left), Some(right)) => left.0.cmp(&right.0).then(left.1.total_cmp(&right.1)),
            _ => order(left, right).unwrap_or_else(|| rank(left).cmp(&rank(right))),
        },
    }
}
