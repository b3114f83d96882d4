//! Each request's old verdict beside its new one, and the differences by policy, user and object.

use std::collections::{BTreeMap, BTreeSet};

use celgate::{Decision, ReviewError, RuleResult};
use celgate_journal::{Entry, Summary, Time};

const MAX_UIDS: usize = 100;
const MAX_ASSUMPTIONS: usize = 100;
/// Shown as the policy when a change has no single policy as its cause.
const NO_POLICY: &str = "(none)";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    Denied,
    Allowed,
    /// The object would come out of mutation with other fields or values.
    Mutated,
    Undetermined,
    /// The request is still allowed, but gets a new warning or audit finding.
    Flagged,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    /// The kind, or the resource if the kind is not known.
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

/// The requests of one user for one object that one policy changes in one way.
pub(crate) struct Group {
    pub(crate) requests: usize,
    pub(crate) operations: BTreeSet<String>,
    pub(crate) first: Time,
    pub(crate) last: Time,
    pub(crate) uids: Vec<String>,
    /// The reason for the group's first request.
    pub(crate) reason: Reason,
}

#[derive(Default)]
pub(crate) struct Reason {
    pub(crate) message: String,
    pub(crate) fields: Vec<String>,
}

pub(crate) type ByObject = BTreeMap<Target, Group>;
pub(crate) type ByUser = BTreeMap<String, ByObject>;

#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) requests: usize,
    /// The number of requests that none of the replayed policies matched.
    pub(crate) unmatched: usize,
    pub(crate) by_policy: BTreeMap<(Change, String), ByUser>,
    /// Requests by change. A request counts once, even if several policies change it.
    counts: BTreeMap<Change, usize>,
    /// The group, resource and operation of every request.
    pub(crate) seen: BTreeSet<[String; 3]>,
    /// The same for the calls of the mutating webhook, which `seen` leaves out.
    pub(crate) seen_mutating: BTreeSet<[String; 3]>,
    pub(crate) assumptions: BTreeSet<String>,
}

/// One request's recorded verdict, compared with its new one.
pub(crate) struct Comparison {
    time: Time,
    summary: Summary,
    is_matched: bool,
    is_mutating: bool,
    changes: BTreeMap<(Change, String), Reason>,
    assumptions: Vec<String>,
}

impl Comparison {
    pub(crate) fn new(
        entry: &Entry,
        summary: Summary,
        outcome: Result<(Decision<'_>, Vec<&str>), ReviewError>,
    ) -> Comparison {
        let mut comparison = Comparison {
            time: entry.time(),
            summary,
            is_matched: true,
            is_mutating: entry.is_mutating(),
            changes: BTreeMap::new(),
            assumptions: Vec::new(),
        };
        match outcome {
            Ok((decision, assumed)) => {
                comparison.is_matched = !decision.results().is_empty();
                let assumed = assumed.into_iter().map(str::to_owned);
                comparison.assumptions = assumed.chain(decision.assumptions().to_vec()).collect();
                comparison.find_changes(entry, &decision);
                comparison.compare_mutations(entry, &decision);
            }
            Err(error) => {
                let reason = Reason { message: error.to_string(), fields: Vec::new() };
                comparison.changes.insert((Change::Undetermined, NO_POLICY.to_owned()), reason);
            }
        }
        comparison
    }

    /// One definite denial settles the verdict, even if other results are undetermined.
    fn find_changes(&mut self, entry: &Entry, decision: &Decision<'_>) {
        let violations = decision.results().iter().filter(|result| result.is_violation());
        let (undetermined, definite): (Vec<_>, Vec<_>) =
            violations.partition(|result| result.is_undetermined());
        if definite.iter().any(|result| result.denies()) {
            let denials = definite.into_iter().filter(|result| result.denies() && entry.allowed());
            return denials.for_each(|result| self.record(Change::Denied, result));
        }
        if !entry.allowed() && decision.allowed() {
            let deniers = entry.violations().iter().filter(|earlier| earlier.action == "deny");
            let mut deniers = Vec::from_iter(deniers.map(|earlier| earlier.policy.as_str()));
            deniers.extend(deniers.is_empty().then_some(NO_POLICY));
            for policy in deniers {
                self.changes.insert((Change::Allowed, policy.to_owned()), Reason::default());
            }
        }
        undetermined.into_iter().for_each(|result| self.record(Change::Undetermined, result));
        let is_new = |result: &&RuleResult<'_>| {
            entry.allowed()
                && entry.violations().iter().all(|earlier| earlier.policy != result.policy())
        };
        definite.into_iter().filter(is_new).for_each(|result| self.record(Change::Flagged, result));
    }

    fn compare_mutations(&mut self, entry: &Entry, decision: &Decision<'_>) {
        if !entry.allowed()
            || !decision.allowed()
            || decision.results().iter().any(RuleResult::is_undetermined)
        {
            return;
        }
        let Some(compared) = entry.compare_mutations(decision) else {
            let message = "a patch does not apply to the request as it was recorded".to_owned();
            self.changes.insert(
                (Change::Undetermined, NO_POLICY.to_owned()),
                Reason { message, fields: Vec::new() },
            );
            return;
        };
        self.assumptions.extend(compared.assumption.map(str::to_owned));
        for (policy, path) in compared.fields {
            let policy = policy.unwrap_or_else(|| NO_POLICY.to_owned());
            self.changes.entry((Change::Mutated, policy)).or_default().fields.push(path);
        }
    }

    fn record(&mut self, change: Change, result: &RuleResult<'_>) {
        self.changes.entry((change, result.policy().to_owned())).or_insert_with(|| Reason {
            message: result.message().to_owned(),
            fields: result.fields().iter().map(|field| field.path.clone()).collect(),
        });
    }
}

impl Changes {
    pub(crate) fn add(&mut self, comparison: Comparison) {
        let Comparison { time, summary, is_matched, is_mutating, changes, assumptions } =
            comparison;
        self.requests += 1;
        self.unmatched += usize::from(!is_matched);
        let remaining = MAX_ASSUMPTIONS.saturating_sub(self.assumptions.len());
        self.assumptions.extend(assumptions.into_iter().take(remaining));
        for change in BTreeSet::from_iter(changes.keys().map(|(change, _)| *change)) {
            *self.counts.entry(change).or_default() += 1;
        }
        for (key, reason) in changes {
            let by_object = self.by_policy.entry(key).or_default().entry(summary.user.clone());
            let group =
                by_object.or_default().entry(Target::of(&summary)).or_insert_with(|| Group {
                    requests: 0,
                    operations: BTreeSet::new(),
                    first: time,
                    last: time,
                    uids: Vec::new(),
                    reason,
                });
            group.requests += 1;
            group.operations.insert(summary.operation.clone());
            group.first = group.first.min(time);
            group.last = group.last.max(time);
            group.uids.extend((group.uids.len() < MAX_UIDS).then(|| summary.uid.clone()));
        }
        let seen = if is_mutating { &mut self.seen_mutating } else { &mut self.seen };
        seen.insert([summary.group, summary.resource, summary.operation]);
    }

    pub(crate) fn count(&self, change: Change) -> usize {
        self.counts.get(&change).copied().unwrap_or_default()
    }
}

impl Target {
    fn of(summary: &Summary) -> Target {
        let Summary { kind, resource, namespace, name, .. } = summary;
        let is_namespace = summary.group.is_empty() && resource.starts_with("namespaces");
        Target {
            kind: if kind.is_empty() { resource } else { kind }.clone(),
            namespace: if is_namespace { String::new() } else { namespace.clone() },
            name: name.clone(),
        }
    }
}
