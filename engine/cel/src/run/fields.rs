//! The usual chain, such as `c.?securityContext.?privileged`: named fields, from map to map.

use crate::tree::Mode;
use crate::{Map, Value};

pub(super) struct Fields {
    names: Box<[Box<str>]>,
    /// How many of the first must be there. With fewer than all, the chain gives an optional.
    required: usize,
    is_test: bool,
}

impl Fields {
    pub(super) fn of<'n>(links: impl Iterator<Item = Option<(&'n str, Mode)>>) -> Option<Fields> {
        let links: Vec<_> = links.collect::<Option<_>>()?;
        Some(Fields {
            is_test: links.last()?.1 == Mode::Test,
            required: links.iter().take_while(|(_, mode)| *mode == Mode::Required).count(),
            names: links.iter().map(|(name, _)| (*name).into()).collect(),
        })
    }

    #[inline]
    pub(super) fn is_optional(&self) -> bool {
        self.required < self.names.len()
    }

    /// What stands at the end, and the cost of getting there. `None` if the way leads through
    /// something that is no map, or to an error.
    #[inline(always)]
    pub(super) fn find<'a>(&self, mut map: Map<'a>) -> Option<(Option<&'a Value<'a>>, usize)> {
        for (passed, name) in self.names.iter().enumerate() {
            let is_last = passed + 1 == self.names.len();
            match map.field(name) {
                Some(value) if is_last => return Some((Some(value), passed + 1)),
                Some(Value::Map(inner)) => map = *inner,
                None if passed >= self.required => {
                    return Some((None, passed + usize::from(is_last && self.is_test)));
                }
                _ => break,
            }
        }
        None
    }
}
