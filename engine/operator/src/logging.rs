//! Keeps retry loops from logging the same error on every attempt.

use std::fmt::Display;

/// The message of the error that a retry loop saw last.
#[derive(Default)]
pub(crate) struct LastError(Option<String>);

impl LastError {
    /// Records `error`. Returns its message for the log, unless it repeats the previous error.
    pub(crate) fn if_new(&mut self, error: &impl Display) -> Option<&str> {
        let message = error.to_string();
        (self.0.as_ref() != Some(&message)).then(|| self.0.insert(message).as_str())
    }

    /// Like [`LastError::if_new`], but a success clears the record.
    pub(crate) fn track<T>(&mut self, outcome: &Result<T, impl Display>) -> Option<&str> {
        match outcome {
            Ok(_) => {
                self.clear();
                None
            }
            Err(error) => self.if_new(error),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.0 = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_logged_again_only_after_a_success_or_another_error() {
        let mut last = LastError::default();
        let outcomes = [Err("a"), Err("a"), Err("b"), Ok(()), Err("b")];
        let logged = outcomes.map(|outcome| last.track(&outcome).unwrap_or("-").to_owned());
        assert_eq!(logged, ["a", "-", "b", "-", "b"]);
    }
}
