//! Which of several truth values to blame for their combination.

use std::rc::Rc;

use super::origin::{Origin, Traced};
use crate::run::truth;

/// The terms of `&&` or `||`, or the iterations of `all` or `exists`, sorted by what they came to.
#[derive(Default)]
pub(super) struct TermResults<'a> {
    deciding: Vec<Origin<'a>>,
    others: Vec<Origin<'a>>,
    errors: Vec<Traced<'a>>,
}

impl<'a> TermResults<'a> {
    pub(super) fn is_decided(&self) -> bool {
        !self.deciding.is_empty()
    }

    /// Counts one term, and says whether it decides.
    pub(super) fn count(&mut self, term: Traced<'a>, decided_by: bool) -> bool {
        let outcome = truth(term.value);
        match &outcome {
            Ok(value) if *value == decided_by => self.deciding.push(term.origin),
            Ok(_) => self.others.push(term.origin),
            Err(error) => self.errors.push(Traced { value: Err(error.clone()), ..term }),
        }
        outcome == Ok(decided_by)
    }

    /// If no term decides, all count; `undecided` may restate them.
    pub(super) fn result(
        mut self,
        decided_by: bool,
        undecided: impl FnOnce(Origin<'a>) -> Origin<'a>,
    ) -> Traced<'a> {
        let errors = Origin::from(self.errors.iter().map(|error| error.origin.clone()));
        if self.is_decided() {
            let deciding = Origin::from(self.deciding);
            let origin = if errors.is_somewhere() {
                Origin::Refined(Rc::new([deciding, errors]))
            } else {
                deciding
            };
            Traced::truth(decided_by, origin)
        } else if self.errors.is_empty() {
            Traced::truth(!decided_by, undecided(Origin::from(self.others)))
        } else {
            Traced { origin: errors, ..self.errors.swap_remove(0) }
        }
    }
}
