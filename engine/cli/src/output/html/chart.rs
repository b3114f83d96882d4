//! A bar for each policy, divided by outcome.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use celgate::RuleResult;
use maud::{Markup, html};

use super::{OUTCOMES, label, outcome};
use crate::output::terminal::sanitize;
use crate::output::{ObjectResults, Verdict, VerdictCounts};

/// How many of the first [`OUTCOMES`] are findings. The bars are sorted by those.
const FINDING_OUTCOMES: usize = 5;

/// A count for each of [`OUTCOMES`].
type OutcomeCounts = [usize; OUTCOMES.len()];

#[derive(Default)]
pub(super) struct Chart(BTreeMap<String, VerdictCounts>);

impl Chart {
    pub(super) fn add(&mut self, object: &ObjectResults<'_, '_>, result: &RuleResult<'_>) {
        self.0.entry(result.policy().to_owned()).or_default().add(Verdict::of(object, result));
    }

    pub(super) fn policies(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn render(&self, totals: &VerdictCounts) -> Markup {
        let mut bars =
            Vec::from_iter(self.0.iter().map(|(name, counts)| (name, by_outcome(counts))));
        bars.sort_by_key(|(_, counts)| Reverse(counts[..FINDING_OUTCOMES].to_vec()));
        let longest = bars.iter().map(|(_, counts)| counts.iter().sum()).max().unwrap_or(1);
        html! {
            h2 { "Results by policy" }
            p class="legend" {
                @for (outcome, count) in nonzero(by_outcome(totals)) {
                    span class=(outcome) { b { (count) } " " (label(outcome)) }
                }
            }
            div id="chart" {
                @for (policy, counts) in bars { (bar(&sanitize(policy), counts, longest)) }
            }
        }
    }
}

fn bar(policy: &str, counts: OutcomeCounts, longest: usize) -> Markup {
    let caption = |(outcome, count)| format!("{count} {}", label(outcome));
    let width = |count| format!("width:{:.2}%", 100.0 * count as f64 / longest as f64);
    html! {
        button value=(policy) {
            span { (policy) }
            span class="bar" {
                @for (outcome, count) in nonzero(counts) {
                    i class=(outcome) style=(width(count)) title=(caption((outcome, count))) {}
                }
            }
            span class="quiet" { (Vec::from_iter(nonzero(counts).map(caption)).join(", ")) }
        }
    }
}

fn by_outcome(counts: &VerdictCounts) -> OutcomeCounts {
    OUTCOMES.map(|name| counts.count(|verdict| outcome(verdict) == name))
}

fn nonzero(counts: OutcomeCounts) -> impl Iterator<Item = (&'static str, usize)> {
    OUTCOMES.into_iter().zip(counts).filter(|(_, count)| *count > 0)
}
