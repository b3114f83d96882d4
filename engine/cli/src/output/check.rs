//! What a `check` found out about a repository, besides each object's results.

use serde_json::{Value, json};

use super::pluralize;
use crate::repository::baseline::Entry;

#[derive(Default)]
pub(crate) struct CheckSummary {
    /// The number of documents that were skipped, because they are not Kubernetes objects.
    pub(crate) non_objects: usize,
    /// The number of objects that a policy changed.
    pub(crate) mutated: usize,
    /// The number of objects that only an unknown value keeps from being allowed.
    pub(crate) undetermined: usize,
    /// Whether a rule that could fail the run read an unknown value.
    pub(crate) is_undecided: bool,
    /// The numbers of findings that were set aside.
    pub(crate) in_baseline: usize,
    pub(crate) ignored: usize,
    /// The entries of the baseline that no longer occur.
    pub(crate) stale: Vec<Entry>,
    pub(crate) unrendered: Unrendered,
}

#[derive(Default)]
pub(crate) struct Unrendered {
    pub(crate) kustomizations: usize,
    pub(crate) charts: usize,
    pub(crate) helm_releases: usize,
}

impl CheckSummary {
    /// Its part of the run's summary.
    pub(crate) fn clauses(&self) -> Vec<String> {
        let counts = [
            (self.mutated, "object was mutated first", "objects were mutated first"),
            (
                self.non_objects,
                "other document was passed over",
                "other documents were passed over",
            ),
            (self.in_baseline, "finding is in the baseline", "findings are in the baseline"),
            (
                self.stale.len(),
                "entry of the baseline no longer occurs",
                "entries of the baseline no longer occur",
            ),
            (
                self.ignored,
                "finding is ignored by a comment, which has no effect in the cluster",
                "findings are ignored by comments, which have no effect in the cluster",
            ),
        ];
        let counts = counts
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|(count, one, many)| pluralize(count, one, many));
        counts.chain(self.unrendered.describe()).collect()
    }

    /// `None` if there is nothing to say.
    pub(super) fn to_json(&self) -> Option<Value> {
        let Unrendered { kustomizations, charts, helm_releases } = self.unrendered;
        let total = self.in_baseline
            + self.ignored
            + self.stale.len()
            + kustomizations
            + charts
            + helm_releases;
        (total > 0).then(|| {
            json!({
                "inBaseline": self.in_baseline,
                "ignored": self.ignored,
                "stale": self.stale,
                "unrendered": {"kustomizations": kustomizations, "charts": charts, "helmReleases": helm_releases},
            })
        })
    }
}

impl Unrendered {
    pub(crate) fn describe(&self) -> Option<String> {
        let counts = [
            (self.kustomizations, "kustomization", "kustomizations"),
            (self.charts, "chart", "charts"),
            (self.helm_releases, "HelmRelease", "HelmReleases"),
        ];
        let verb = if counts.iter().map(|it| it.0).sum::<usize>() == 1 { "was" } else { "were" };
        let parts = counts
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|(count, one, many)| pluralize(count, one, many));
        let parts = Vec::from_iter(parts);
        (!parts.is_empty()).then(|| format!("{} {verb} not rendered", parts.join(" and ")))
    }
}
