//! What every format is told: each object's results, and then how the run went.

use celgate::{Action, Diagnostic, Explanation, Location, Outcome, RuleResult, Subject};
use celgate_server::cluster::audit::{Coverage, Owned};

use super::text::counted;
use crate::commands::Status;

/// One object, from a file or from a cluster.
pub(crate) struct Judged<'a, 'e> {
    pub(crate) subject: &'a Subject,
    pub(crate) results: &'a [RuleResult<'e>],
    pub(crate) explanations: &'a [Explanation<'e>],
    /// Where the document starts. `None` in a cluster.
    pub(crate) location: Option<&'a Location>,
    /// Set if the results are those of objects that the subject controls.
    pub(crate) owned: Option<&'a Owned>,
}

#[derive(Default)]
pub(crate) struct Report<'a> {
    pub(crate) policy_count: usize,
    pub(crate) objects: usize,
    pub(crate) denied: usize,
    /// The number of objects that no policy matched.
    pub(crate) unmatched: usize,
    /// The number of documents that are no Kubernetes objects.
    pub(crate) passed_over: usize,
    /// What could not be read or judged.
    pub(crate) faults: &'a [Diagnostic],
    pub(crate) assumptions: Vec<&'a str>,
    pub(crate) audit: Option<Audit<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Audit<'a> {
    /// The API server's host and port.
    pub(crate) cluster: &'a str,
    pub(crate) started: jiff::Timestamp,
    pub(crate) coverage: &'a Coverage,
}

/// A result's outcome, with failures told apart by their action. The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Deny,
    Error(Action),
    Warn,
    Audit,
    /// It depends on who asked.
    NotAuditable,
    Skip,
    Pass,
}

/// How many results had each verdict.
#[derive(Default)]
pub(super) struct Tally(Vec<(Verdict, usize)>);

impl Judged<'_, '_> {
    /// Such as `Deployment shop/web`.
    pub(super) fn title(&self) -> String {
        let Subject { kind, namespace, name, .. } = self.subject;
        match (kind.as_str(), namespace.as_str(), self.location) {
            ("", _, Some(location)) => format!("the document at line {}", location.line),
            (kind, "", _) => format!("{kind} {name}"),
            (kind, namespace, _) => format!("{kind} {namespace}/{name}"),
        }
    }

    /// Such as `its 7 Pods a, b and 5 more`.
    pub(super) fn owned(&self) -> Option<String> {
        let Owned { kind, names, count, .. } = self.owned?;
        let (more, names) = (count - names.len(), names.join(", "));
        Some(match (count, more) {
            (1, _) => format!("its {kind} {names}"),
            (_, 0) => format!("its {count} {kind}s {names}"),
            _ => format!("its {count} {kind}s {names} and {more} more"),
        })
    }

    pub(super) fn full_title(&self) -> String {
        self.owned().into_iter().fold(self.title(), |title, owned| format!("{title}, in {owned}"))
    }
}

impl Report<'_> {
    pub(crate) fn status(&self) -> Status {
        match (self.faults.is_empty(), self.denied) {
            (false, _) => Status::Incomplete,
            (true, 1..) => Status::Denied,
            (true, 0) => Status::Clean,
        }
    }

    /// The whole run in one sentence.
    pub(super) fn summary(&self, tally: &Tally) -> String {
        let (verb, run) =
            if self.audit.is_some() { ("Audited", "audit") } else { ("Judged", "check") };
        let undetermined = self.audit.map_or(0, |audit| audit.coverage.undetermined);
        let mut text = format!(
            "{verb} {} against {}: {} allowed, {} denied",
            counted(self.objects, "object", "objects"),
            counted(self.policy_count, "policy", "policies"),
            self.objects - self.denied - undetermined,
            self.denied,
        );
        if undetermined > 0 {
            text += &format!(", {undetermined} undetermined");
        }
        let violations = |failure, action| tally.of(failure) + tally.of(Verdict::Error(action));
        let unauditable = self.audit.map_or(0, |audit| audit.coverage.not_auditable.len());
        let extras = [
            (violations(Verdict::Warn, Action::Warn), "warning", "warnings"),
            (violations(Verdict::Audit, Action::Audit), "audit finding", "audit findings"),
            (unauditable, "policy is not auditable", "policies are not auditable"),
            (self.unmatched, "object matched no policy", "objects matched no policy"),
            (
                self.passed_over,
                "other document was passed over",
                "other documents were passed over",
            ),
        ];
        for (count, one, many) in extras.into_iter().filter(|extra| extra.0 > 0) {
            text += &format!("; {}", counted(count, one, many));
        }
        if let errors @ 1.. = self.faults.len() {
            text += &format!("; {} left the {run} incomplete", counted(errors, "error", "errors"));
        }
        text + "."
    }
}

impl Verdict {
    pub(super) fn of(result: &RuleResult<'_>) -> Verdict {
        match (result.outcome(), result.action()) {
            _ if result.is_undetermined() => Verdict::NotAuditable,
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

impl Tally {
    pub(super) fn add(&mut self, verdict: Verdict) {
        match self.0.iter_mut().find(|(counted, _)| *counted == verdict) {
            Some((_, count)) => *count += 1,
            None => self.0.push((verdict, 1)),
        }
    }

    pub(super) fn count(&self, is_meant: impl Fn(Verdict) -> bool) -> usize {
        self.0.iter().filter(|(verdict, _)| is_meant(*verdict)).map(|(_, count)| count).sum()
    }

    fn of(&self, verdict: Verdict) -> usize {
        self.count(|counted| counted == verdict)
    }
}
