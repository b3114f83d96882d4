//! Combines several sources into one list of the periods from which requests may be missing.

use std::time::Duration;

use super::{Ending, Source};
use crate::format::WebhookRule;
use crate::{Cause, Gap, Time};

/// Gaps with the same cause that are at most this far apart are reported as one.
const GAP_MERGE_DISTANCE: Duration = Duration::from_secs(1);
/// A pause of up to this length between two audit logs is taken for log rotation, and a longer one
/// for a missing file.
const MAX_LOG_ROTATION_PAUSE: Duration = Duration::from_secs(60);

/// A period of time that includes both of its ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// The start, or `None` for no lower bound.
    pub since: Option<Time>,
    /// The end, or `None` for no upper bound.
    pub until: Option<Time>,
}

/// How completely some sources cover a [`Window`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Coverage {
    /// The requested window, with an unbounded end replaced by the first or last watermark.
    pub window: Window,
    /// The sources, ordered by their start.
    pub sources: Vec<Source>,
    /// The gaps that overlap the window, ordered by their start.
    pub gaps: Vec<Gap>,
}

/// For how much of a window the webhook was registered for one resource and operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Registration {
    /// The API server never sent such requests to the webhook.
    Never,
    /// The webhook was registered for only part of the window.
    Partly,
    /// The sources do not say. Only `serve --cluster` records its registration.
    Unknown,
    /// The webhook was registered for the whole window.
    Always,
}

impl Window {
    /// Returns whether `time` is within the window.
    pub fn contains(self, time: Time) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    /// Returns whether the window has a moment after `from` and before `to`. `None` is unbounded.
    fn overlaps(self, from: Option<Time>, to: Option<Time>) -> bool {
        from.zip(self.until).is_none_or(|(from, until)| from < until)
            && to.zip(self.since).is_none_or(|(to, since)| since < to)
    }
}

impl Coverage {
    /// Works out how completely `sources` cover the `requested` window.
    ///
    /// A loss at one replica is a gap whatever the others recorded, because each request goes to
    /// only one. Downtime is a gap only while no replica was serving.
    pub fn of(mut sources: Vec<Source>, requested: Window) -> Coverage {
        sources.sort_by_key(|source| source.span);
        let mut gaps = Vec::from_iter(sources.iter().flat_map(|source| source.gaps.clone()));
        let running = sources.iter().filter(|source| source.ending == Ending::Running);
        let written = running.filter_map(|source| source.span).map(|(_, to)| to).min();
        let spans = || sources.iter().filter_map(|source| source.span);
        let first = spans().map(|(from, _)| from).min();
        let last = spans().map(|(_, to)| to).max();
        let first = first.or_else(|| gaps.iter().filter_map(|gap| gap.from).min());
        let since = requested.since.or(first.filter(|first| requested.contains(*first)));
        let until = requested.until.or(written.or(last).filter(|last| Some(*last) >= since));
        let window = Window { since, until };
        if written.is_some() && window.overlaps(written, None) {
            gaps.push(Gap::between(Cause::Unwritten, written, None));
        }
        gaps.extend(downtime(&sources, &gaps, window));
        gaps.retain(|gap| requested.overlaps(gap.from, gap.to));
        Coverage { window, sources, gaps: merged(gaps) }
    }

    /// Returns for how much of the window the webhook was registered for these requests. `resource`
    /// is written as in a policy's rule, such as `pods`, `pods/exec` or `*`.
    pub fn registration(&self, group: &str, resource: &str, operation: &str) -> Registration {
        let mut ever_sent = false;
        let mut always_sent = true;
        for source in &self.sources {
            let Some((from, to)) = source.span else { continue };
            if !self.window.overlaps(Some(from), Some(to)) {
                continue;
            } else if source.registered.is_empty() {
                return Registration::Unknown;
            }
            for (index, registered) in source.registered.iter().enumerate() {
                let until = source.registered.get(index + 1).map(|next| next.time);
                if until.is_none_or(|until| until > from)
                    && self.window.overlaps(Some(registered.time), until)
                {
                    let covers = |rule: &WebhookRule| rule.covers(group, resource, operation);
                    let is_sent = registered.rules.iter().any(covers);
                    ever_sent |= is_sent;
                    always_sent &= is_sent;
                }
            }
        }
        match (ever_sent, always_sent) {
            (true, true) => Registration::Always,
            (true, false) => Registration::Partly,
            (false, false) => Registration::Never,
            (false, true) => Registration::Unknown,
        }
    }
}

/// Returns the parts of the window that are in no source's span, and in none of `gaps`.
fn downtime(sources: &[Source], gaps: &[Gap], window: Window) -> Vec<Gap> {
    let logs = || {
        sources
            .iter()
            .filter(|source| source.ending == Ending::Log)
            .filter_map(|source| source.span)
    };
    let rotations = logs().filter_map(|(_, to)| {
        let next =
            logs().find(|(from, _)| to < *from && *from <= to.plus(MAX_LOG_ROTATION_PAUSE))?;
        Some((to, next.0))
    });
    let spans = sources.iter().filter_map(|source| source.span).chain(rotations);
    let spans = spans.map(|(from, to)| (Some(from), Some(to)));
    let mut explained = Vec::from_iter(spans.chain(gaps.iter().map(|gap| (gap.from, gap.to))));
    explained.sort();

    let mut found = Vec::new();
    let mut reached = None;
    for (from, to) in explained {
        if from > reached {
            found.push(Gap::between(Cause::Downtime, reached, from));
        }
        reached = to.map(|to| reached.map_or(to, |reached: Time| reached.max(to)));
        if reached.is_none() {
            return within(found, window);
        }
    }
    found.push(Gap::between(Cause::Downtime, reached, None));
    within(found, window)
}

fn within(mut gaps: Vec<Gap>, window: Window) -> Vec<Gap> {
    gaps.retain(|gap| window.overlaps(gap.from, gap.to));
    gaps
}

fn merged(mut gaps: Vec<Gap>) -> Vec<Gap> {
    gaps.sort_by_key(|gap| (gap.cause as u8, gap.from));
    gaps.dedup_by(|later, earlier| {
        let is_near = earlier.to.is_none_or(|to| later.from <= Some(to.plus(GAP_MERGE_DISTANCE)));
        let is_same = is_near && later.cause == earlier.cause;
        if is_same {
            earlier.merge(later);
        }
        is_same
    });
    gaps.sort_by_key(|gap| gap.from);
    gaps
}
