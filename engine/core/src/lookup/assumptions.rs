//! What had to be guessed while one request was judged.

use std::cell::RefCell;

/// Distinct sentences, in the order in which they came up.
#[derive(Default)]
pub(crate) struct Assumptions(RefCell<Vec<String>>);

impl Assumptions {
    pub(crate) fn add(&self, assumption: String) {
        let mut all = self.0.borrow_mut();
        if !all.contains(&assumption) {
            all.push(assumption);
        }
    }

    pub(crate) fn into_vec(self) -> Vec<String> {
        self.0.into_inner()
    }
}
