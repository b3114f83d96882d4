//! The decisions of a `check`: what is set aside, what is printed, and the exit code.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use celgate::{Diagnostic, Engine, RuleResult};

use super::GateArgs;
use crate::commands::manifests::{CheckedDocument, Run};
use crate::exit::{Failure, Status};
use crate::output::{Format, ObjectResults, Report, pluralize, terminal};
use crate::repository::File;
use crate::repository::baseline::{Baseline, Judged, Key, object_name};

/// The most entries of a baseline that are named on stderr.
const MAX_STALE_NOTES: usize = 20;

impl CheckedDocument<'_> {
    /// The object and its file, as a baseline has them.
    pub(super) fn identity(&self) -> (String, String) {
        let file = self.location.file.replace(std::path::MAIN_SEPARATOR, "/");
        (object_name(self.decision.subject(), &file), file.trim_start_matches("./").to_owned())
    }
}

impl Run<'_> {
    pub(super) fn apply_comments(&mut self) {
        for CheckedDocument { decision, file, location, .. } in &mut self.checked {
            let comments = &mut self.files[*file].comments;
            decision.set_aside(|result, field| {
                let line = field.and_then(|field| field.location.as_ref()).unwrap_or(location).line;
                let reason = comments.reason_for(result.policy(), line)?;
                self.summary.ignored += 1;
                Some(format!("ignored by a comment ({reason})"))
            });
        }
        for file in &mut self.files {
            self.errors.append(&mut file.comments.errors);
            terminal::report(&Vec::from_iter(std::mem::take(&mut file.comments).into_warnings()));
        }
    }

    /// Writes every finding to a baseline, unless some may be missing.
    pub(super) fn write_baseline(&self, path: &Path) -> Result<Baseline, Failure> {
        if !self.errors.is_empty() {
            let refusal = Diagnostic::error(format!(
                "{} is not written, since findings may be missing",
                path.display()
            ));
            return Err(Failure(self.errors.iter().cloned().chain([refusal]).collect()));
        }
        let mut baseline = Baseline::default();
        for checked in &self.checked {
            let (object, file) = checked.identity();
            for result in checked.decision.results().iter().filter(|result| result.is_violation()) {
                let fields = result.fields();
                for field in fields.iter().map(Some).chain(fields.is_empty().then_some(None)) {
                    baseline.add(Key::of(&object, &checked.manifest, result, field), &file, 1);
                }
            }
        }
        baseline.write(path)?;
        Ok(baseline)
    }

    /// The findings that are where they were go first, so that it is the new one that fails.
    pub(super) fn apply_baseline(&mut self, mut baseline: Baseline) {
        let judged: Judged = self.checked.iter().map(CheckedDocument::identity).collect();
        for has_moved in [false, true] {
            for checked in &mut self.checked {
                let (object, file) = checked.identity();
                checked.decision.set_aside(|result, field| {
                    let key = Key::of(&object, &checked.manifest, result, field);
                    let is_known = if has_moved {
                        baseline.take_moved(&key, &judged)
                    } else {
                        baseline.take(&key, &file)
                    };
                    self.summary.in_baseline += usize::from(is_known);
                    is_known.then(|| "in the baseline".to_owned())
                });
            }
        }
        self.summary.stale = baseline.entries().collect();
    }

    fn refuse_guesses(&mut self) {
        let guesses =
            HashSet::<&str>::from_iter(self.checked.iter().flat_map(CheckedDocument::guesses))
                .len();
        let guesses = (guesses > 0)
            .then(|| format!("the verdicts rest on {}", pluralize(guesses, "guess", "guesses")));
        for cause in guesses.into_iter().chain(self.summary.unrendered.describe()) {
            self.errors.push(Diagnostic::error(format!("{cause}, which --strict does not allow")));
        }
    }

    pub(super) fn print(
        &mut self,
        engine: &Engine,
        format: Format,
        gate: &GateArgs,
    ) -> io::Result<Status> {
        if gate.strict {
            self.refuse_guesses();
        }
        let mut printer = format.printer();
        let fail_on = gate.fail_on.unwrap_or_default();
        let (mut denied, mut fails) = (0, false);
        for CheckedDocument { decision, .. } in &self.checked {
            let (undetermined, decided): (Vec<_>, Vec<_>) =
                decision.results().iter().partition(|it| it.is_undetermined());
            let is_denied = decided.iter().copied().any(RuleResult::denies);
            denied += usize::from(is_denied);
            self.summary.mutated += usize::from(decision.patch().is_some());
            fails |= decided.iter().any(|result| fail_on.covers(result));
            self.summary.undetermined += usize::from(!is_denied && !decision.allowed());
            self.summary.is_undecided |= undetermined.iter().any(|result| fail_on.covers(result));
        }
        let notes = self.notes();
        notes.iter().for_each(|note| terminal::note(note));
        for entry in self.summary.stale.iter().take(MAX_STALE_NOTES) {
            terminal::note(&format!("the baseline has a finding that no longer occurs: {entry}"));
        }
        terminal::report(&self.errors);
        for CheckedDocument { location, decision, file, .. } in &mut self.checked {
            let File { templates, built_by, .. } = &self.files[*file];
            let output = format!("{}:{}", location.file, location.line);
            decision.locations_mut().for_each(|location| _ = templates.relocate(location));
            let rendered = match (templates.relocate(location), built_by) {
                (_, Some(command)) => Some(format!("`{command}`")),
                (is_from_template, None) => is_from_template.then_some(output),
            };
            printer.add(&ObjectResults {
                subject: decision.subject(),
                results: decision.results(),
                explanations: decision.explanations(),
                location: Some(location),
                rendered: rendered.as_deref(),
                owned: None,
            });
        }
        let report = Report {
            policy_count: engine.policy_names().count(),
            objects: self.object_count(),
            denied,
            fails,
            unmatched: self.checked.iter().filter(|it| it.decision.results().is_empty()).count()
                + self.passed.unmatched,
            errors: &self.errors,
            assumptions: notes.iter().map(String::as_str).collect(),
            skipped: engine.skipped().collect(),
            check: Some(&self.summary),
            audit: None,
        };
        printer.finish(&report).map(|()| report.status())
    }
}
