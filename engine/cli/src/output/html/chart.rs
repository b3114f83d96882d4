//! A bar for each policy, divided by outcome.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{OUTCOMES, label, outcome, text};
use crate::output::{Out, Tally, Verdict};

/// How many of [`OUTCOMES`] are findings.
const FINDINGS: usize = 5;

#[derive(Default)]
pub(super) struct Chart(BTreeMap<String, Tally>);

impl Chart {
    pub(super) fn add(&mut self, policy: &str, verdict: Verdict) {
        self.0.entry(policy.to_owned()).or_default().add(verdict);
    }

    pub(super) fn policies(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn write(&self, out: &mut Out, all: &Tally) -> io::Result<()> {
        writeln!(out, r#"<h2>Results by policy</h2><p class="legend">"#)?;
        for (outcome, count) in present(counts(all)) {
            writeln!(out, r#"<span class="{outcome}"><b>{count}</b> {}</span>"#, label(outcome))?;
        }
        let mut bars = Vec::from_iter(self.0.iter().map(|(name, tally)| (name, counts(tally))));
        bars.sort_by_key(|(_, counts)| Reverse(counts[..FINDINGS].to_vec()));
        let longest = bars.iter().map(|(_, counts)| counts.iter().sum()).max().unwrap_or(1usize);
        writeln!(out, r#"</p><div id="chart">"#)?;
        for (policy, counts) in bars {
            let policy = text(policy);
            write!(out, r#"<button value="{policy}"><span>{policy}</span><span class="bar">"#)?;
            for (outcome, count) in present(counts) {
                let (width, name) = (100.0 * count as f64 / longest as f64, label(outcome));
                write!(
                    out,
                    r#"<i class="{outcome}" style="width:{width:.2}%" title="{count} {name}"></i>"#
                )?;
            }
            let words = present(counts).map(|(it, count)| format!("{count} {}", label(it)));
            let words = Vec::from_iter(words).join(", ");
            writeln!(out, r#"</span><span class="quiet">{words}</span></button>"#)?;
        }
        writeln!(out, "</div>")
    }
}

fn counts(tally: &Tally) -> [usize; OUTCOMES.len()] {
    OUTCOMES.map(|name| tally.count(|verdict| outcome(verdict) == name))
}

fn present(counts: [usize; OUTCOMES.len()]) -> impl Iterator<Item = (&'static str, usize)> {
    OUTCOMES.into_iter().zip(counts).filter(|(_, count)| *count > 0)
}
