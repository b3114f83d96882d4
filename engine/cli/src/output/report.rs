//! The input of every format: each object's results, and then the run's totals.

use celgate::{Action, Diagnostic, Explanation, Location, Outcome, RuleResult, Subject};

use super::audit::{AuditSummary, OwnedObjects};
use super::check::CheckSummary;
use super::{pluralize, skipped_clause};
use crate::exit::Status;

/// The results for one object, from a file or from a cluster.
pub(crate) struct ObjectResults<'a, 'e> {
    pub(crate) subject: &'a Subject,
    pub(crate) results: &'a [RuleResult<'e>],
    pub(crate) explanations: &'a [Explanation<'e>],
    /// Where the document starts. `None` in a cluster.
    pub(crate) location: Option<&'a Location>,
    /// For an object that a template or a build gave, the command or the place in its output.
    pub(crate) rendered: Option<&'a str>,
    /// Set if the results are those of objects that the subject controls.
    pub(crate) owned: Option<OwnedObjects<'a>>,
}

#[derive(Default)]
pub(crate) struct Report<'a> {
    pub(crate) policy_count: usize,
    pub(crate) objects: usize,
    pub(crate) denied: usize,
    /// Whether some finding is as serious as `--fail-on` asks.
    pub(crate) fails: bool,
    /// The number of objects that no policy matched.
    pub(crate) unmatched: usize,
    /// What could not be read or judged.
    pub(crate) errors: &'a [Diagnostic],
    pub(crate) assumptions: Vec<&'a str>,
    /// The documents and rules that `--skip-unsupported` left out.
    pub(crate) skipped: Vec<&'a str>,
    pub(crate) check: Option<&'a CheckSummary>,
    pub(crate) audit: Option<&'a AuditSummary<'a>>,
}

/// A result's outcome, with failures told apart by their action. The most severe comes first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Deny,
    Error(Action),
    Warn,
    Audit,
    /// The result depends on the requesting user, whom an audit does not know.
    NotAuditable,
    Skip,
    Pass,
}

/// How many results had each verdict.
#[derive(Default)]
pub(super) struct VerdictCounts(Vec<(Verdict, usize)>);

impl<'e> ObjectResults<'_, 'e> {
    /// Such as `Deployment shop/web`.
    pub(super) fn title(&self) -> String {
        match self.location.filter(|_| self.subject.kind.is_empty()) {
            Some(location) => format!("the document at line {}", location.line),
            None => title(self.subject),
        }
    }

    /// Such as `its 7 Pods a, b and 5 more`.
    pub(super) fn owned(&self) -> Option<String> {
        let OwnedObjects { kind, names, count } = self.owned?;
        let more = count - names.len();
        let names = names.join(", ");
        Some(match (count, more) {
            (1, _) => format!("its {kind} {names}"),
            (_, 0) => format!("its {count} {kind}s {names}"),
            _ => format!("its {count} {kind}s {names} and {more} more"),
        })
    }

    pub(super) fn violations(&self) -> impl Iterator<Item = &RuleResult<'e>> {
        self.results.iter().filter(|result| Verdict::of(self, result).is_violation())
    }

    pub(super) fn full_title(&self) -> String {
        self.owned().into_iter().fold(self.title(), |title, owned| format!("{title}, in {owned}"))
    }
}

pub(super) fn title(Subject { kind, namespace, name, .. }: &Subject) -> String {
    if namespace.is_empty() {
        format!("{kind} {name}")
    } else {
        format!("{kind} {namespace}/{name}")
    }
}

impl Report<'_> {
    pub(crate) fn status(&self) -> Status {
        if !self.errors.is_empty() || self.check.is_some_and(|check| check.is_undecided) {
            Status::Incomplete
        } else if self.fails || self.denied > 0 {
            Status::Denied
        } else {
            Status::Clean
        }
    }

    /// The whole run in one sentence.
    pub(super) fn summary(&self, counts: &VerdictCounts) -> String {
        let (verb, run) =
            if self.audit.is_some() { ("Audited", "audit") } else { ("Judged", "check") };
        let undetermined = self.audit.map_or(0, |audit| audit.undetermined)
            + self.check.map_or(0, |check| check.undetermined);
        let mut text = format!(
            "{verb} {} against {}: {} allowed, {} denied",
            pluralize(self.objects, "object", "objects"),
            pluralize(self.policy_count, "policy", "policies"),
            self.objects - self.denied - undetermined,
            self.denied,
        );
        if undetermined > 0 {
            text += &format!(", {undetermined} undetermined");
        }
        let violations = |failure, action| counts.of(failure) + counts.of(Verdict::Error(action));
        let unauditable = self.audit.map_or(0, |audit| audit.not_auditable.len());
        let extras = [
            (violations(Verdict::Warn, Action::Warn), "warning", "warnings"),
            (violations(Verdict::Audit, Action::Audit), "audit finding", "audit findings"),
            (unauditable, "policy is not auditable", "policies are not auditable"),
            (self.unmatched, "object matched no policy", "objects matched no policy"),
        ];
        for (count, one, many) in extras.into_iter().filter(|extra| extra.0 > 0) {
            text += &format!("; {}", pluralize(count, one, many));
        }
        text.extend(
            self.check.iter().flat_map(|check| check.clauses()).map(|it| format!("; {it}")),
        );
        if let errors @ 1.. = self.errors.len() {
            text +=
                &format!("; {} left the {run} incomplete", pluralize(errors, "error", "errors"));
        }
        text + &skipped_clause(&self.skipped) + "."
    }
}

impl Verdict {
    /// A file's undetermined result is an error, since the file is at fault and can be mended.
    pub(super) fn of(object: &ObjectResults<'_, '_>, result: &RuleResult<'_>) -> Verdict {
        match (result.outcome(), result.action()) {
            _ if result.is_undetermined() && object.location.is_none() => Verdict::NotAuditable,
            (Outcome::Pass, _) => Verdict::Pass,
            (Outcome::Skip, _) => Verdict::Skip,
            (Outcome::Error, action) => Verdict::Error(action),
            (Outcome::Fail, Action::Deny) => Verdict::Deny,
            (Outcome::Fail, Action::Warn) => Verdict::Warn,
            (Outcome::Fail, Action::Audit) => Verdict::Audit,
        }
    }

    pub(super) fn is_violation(self) -> bool {
        matches!(self, Verdict::Deny | Verdict::Error(_) | Verdict::Warn | Verdict::Audit)
    }

    pub(super) fn outcome(self) -> &'static str {
        match self {
            Verdict::Deny | Verdict::Warn | Verdict::Audit => "fail",
            Verdict::Error(_) => "error",
            Verdict::NotAuditable => "not-auditable",
            Verdict::Skip => "skip",
            Verdict::Pass => "pass",
        }
    }
}

impl VerdictCounts {
    pub(super) fn add(&mut self, verdict: Verdict) {
        match self.0.iter_mut().find(|(counted, _)| *counted == verdict) {
            Some((_, count)) => *count += 1,
            None => self.0.push((verdict, 1)),
        }
    }

    pub(super) fn count(&self, predicate: impl Fn(Verdict) -> bool) -> usize {
        self.0.iter().filter(|(verdict, _)| predicate(*verdict)).map(|(_, count)| count).sum()
    }

    fn of(&self, verdict: Verdict) -> usize {
        self.count(|counted| counted == verdict)
    }
}
