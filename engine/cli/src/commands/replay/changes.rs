//! Each request's old verdict beside its new one, and the differences by policy, user and object.

use std::collections::{BTreeMap, BTreeSet};

use celgate::{Decision, ReviewError, RuleResult};
use celgate_server::journal::{Entry, Summary, Time};

const MOST_UIDS: usize = 100;
const MOST_ASSUMPTIONS: usize = 100;
/// Stands for the policy where no one policy is the cause.
const NO_POLICY: &str = "(none)";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    Denied,
    Allowed,
    Undetermined,
    /// Still allowed, but with a warning or an audit finding that it did not have.
    Flagged,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    /// The resource, if the kind is not known.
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
    /// Of the first that was read.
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
    /// Those that no policy of the candidate matched.
    pub(crate) unmatched: usize,
    pub(crate) by_policy: BTreeMap<(Change, String), ByUser>,
    /// Each request once, however many policies it is under.
    counts: BTreeMap<Change, usize>,
    /// The group, resource and operation of every request.
    pub(crate) seen: BTreeSet<[String; 3]>,
    pub(crate) assumptions: BTreeSet<String>,
}

pub(super) struct Compared {
    time: Time,
    summary: Summary,
    is_matched: bool,
    changes: BTreeMap<(Change, String), Reason>,
    assumptions: Vec<String>,
}

impl Compared {
    pub(super) fn new(
        entry: &Entry,
        summary: Summary,
        judged: Result<(Decision<'_>, Vec<&str>), ReviewError>,
    ) -> Compared {
        let (changes, assumptions) = Default::default();
        let mut compared =
            Compared { time: entry.time(), summary, is_matched: true, changes, assumptions };
        match judged {
            Ok((decision, assumed)) => {
                compared.is_matched = !decision.results().is_empty();
                let assumed = assumed.into_iter().map(str::to_owned);
                compared.assumptions = assumed.chain(decision.assumptions().to_vec()).collect();
                compared.find_changes(entry, &decision);
            }
            Err(error) => {
                let reason = Reason { message: error.to_string(), fields: Vec::new() };
                compared.changes.insert((Change::Undetermined, NO_POLICY.to_owned()), reason);
            }
        }
        compared
    }

    /// One sure denial settles the verdict, whatever else is undetermined.
    fn find_changes(&mut self, entry: &Entry, decision: &Decision<'_>) {
        let violations = decision.results().iter().filter(|result| result.is_violation());
        let (open, sure): (Vec<_>, Vec<_>) = violations.partition(|it| it.is_undetermined());
        if sure.iter().any(|result| result.denies()) {
            let denials = sure.into_iter().filter(|result| result.denies() && entry.allowed());
            return denials.for_each(|result| self.note(Change::Denied, result));
        }
        if !entry.allowed() && decision.allowed() {
            let deniers = entry.violations().iter().filter(|earlier| earlier.action == "deny");
            let mut deniers = Vec::from_iter(deniers.map(|earlier| earlier.policy.as_str()));
            deniers.extend(deniers.is_empty().then_some(NO_POLICY));
            for policy in deniers {
                self.changes.insert((Change::Allowed, policy.to_owned()), Reason::default());
            }
        }
        open.into_iter().for_each(|result| self.note(Change::Undetermined, result));
        let is_new = |result: &&RuleResult<'_>| {
            entry.allowed() && entry.violations().iter().all(|it| it.policy != result.policy())
        };
        sure.into_iter().filter(is_new).for_each(|result| self.note(Change::Flagged, result));
    }

    fn note(&mut self, change: Change, result: &RuleResult<'_>) {
        self.changes.entry((change, result.policy().to_owned())).or_insert_with(|| Reason {
            message: result.message().to_owned(),
            fields: result.fields().iter().map(|field| field.path.clone()).collect(),
        });
    }
}

impl Changes {
    pub(super) fn add(&mut self, compared: Compared) {
        let Compared { time, summary, is_matched, changes, assumptions } = compared;
        self.requests += 1;
        self.unmatched += usize::from(!is_matched);
        let room = MOST_ASSUMPTIONS.saturating_sub(self.assumptions.len());
        self.assumptions.extend(assumptions.into_iter().take(room));
        for change in BTreeSet::from_iter(changes.keys().map(|(change, _)| *change)) {
            *self.counts.entry(change).or_default() += 1;
        }
        for (key, reason) in changes {
            let of_user = self.by_policy.entry(key).or_default().entry(summary.user.clone());
            let group = of_user.or_default().entry(Target::of(&summary)).or_insert_with(|| {
                let (operations, uids) = Default::default();
                Group { requests: 0, operations, first: time, last: time, uids, reason }
            });
            group.requests += 1;
            group.operations.insert(summary.operation.clone());
            (group.first, group.last) = (group.first.min(time), group.last.max(time));
            group.uids.extend((group.uids.len() < MOST_UIDS).then(|| summary.uid.clone()));
        }
        self.seen.insert([summary.group, summary.resource, summary.operation]);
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
