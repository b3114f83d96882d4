//! Policy exceptions.

use std::sync::Arc;

use celgate_cel::Value;

use super::activation::Trial;
use super::rules::Run;
use crate::decision::Outcome;
use crate::model::Exception;

impl<'e> Run<'_, 'e> {
    /// The trial to go on with, or `None` once a result has been recorded.
    ///
    /// An exception's conditions see the objects as they were sent, not as Pods.
    pub(super) fn apply_exceptions<'a, 'r>(
        &mut self,
        trial: Trial<'a, 'r>,
        exceptions: &'a [Arc<Exception>],
    ) -> Option<Trial<'a, 'r>> {
        let as_sent = Trial {
            object: trial.admission.object,
            old_object: trial.admission.old_object,
            ..trial
        };
        let mut matching: Vec<&Exception> = Vec::new();
        let mut unknown = None;
        for exception in exceptions {
            if exception.expires.is_some_and(|expires| trial.outside.now() >= expires) {
                self.note(|| format!("the exception {} has expired", exception.name));
                continue;
            }
            match self.all_hold(
                as_sent,
                &exception.conditions,
                &format!("exception {}: condition", exception.name),
            ) {
                Ok(None) => matching.push(exception),
                Err(error) if error.is_unknown() => unknown = unknown.or(Some(error)),
                Err(error) if !self.policy.ignores_errors => {
                    self.error(
                        format!("the exception {} failed: {error}", exception.name),
                        self.binding.actions,
                    );
                    return None;
                }
                Ok(Some(_)) | Err(_) => {}
            }
        }
        let exempting = matching
            .iter()
            .filter(|exception| exception.images.is_empty() && exception.values.is_empty());
        // Of several with the highest priority, the first decides.
        if let Some(deciding) = exempting.clone().rev().max_by_key(|exception| exception.priority) {
            let names = exempting.map(|exception| match &exception.reason {
                Some(reason) => format!("{} ({})", exception.name, reason.trim()),
                None => exception.name.clone(),
            });
            let (outcome, verb) = if deciding.reports_pass {
                (Outcome::Pass, "passed")
            } else {
                (Outcome::Skip, "skipped")
            };
            self.conclude(
                outcome,
                format!(
                    "rule is {verb} due to policy exception: {}",
                    Vec::from_iter(names).join(", ")
                ),
            );
            return None;
        } else if let Some(unknown) = unknown {
            self.leave_open(&unknown);
            return None;
        }
        let gather = |list: fn(&Exception) -> &[String]| -> &'a [Value<'a>] {
            let values = matching
                .iter()
                .flat_map(|exception| list(exception))
                .map(|text| Value::String(text));
            trial.arena.alloc_slice_copy(&Vec::from_iter(values))
        };
        Some(Trial {
            allowed_images: gather(|exception| &exception.images),
            allowed_values: gather(|exception| &exception.values),
            ..trial
        })
    }
}
