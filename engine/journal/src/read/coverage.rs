//! What several sources together can vouch for.

use std::time::Duration;

use super::{Ending, Source};
use crate::format::Rule;
use crate::{Cause, Gap, Time};

/// Gaps of one cause that are no further apart are reported as one.
const NEARBY: Duration = Duration::from_secs(1);
/// The silence between an audit log and the next that is taken for rotation, not a missing file.
const LOG_SEAM: Duration = Duration::from_secs(60);

/// A stretch of time, with both ends. One that is `None` is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Window {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// What is known of a [`Window`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Coverage {
    /// As it was asked for, with an open end moved in to the first or last watermark.
    pub window: Window,
    /// In the order in which they start.
    pub sources: Vec<Source>,
    /// Those that reach into the window, in order.
    pub gaps: Vec<Gap>,
}

/// For how much of a window the webhook was registered for some requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Registration {
    Never,
    Partly,
    /// Only `serve --cluster` knows its registration.
    Unknown,
    Always,
}

impl Window {
    /// Whether `time` is within it.
    pub fn contains(self, time: Time) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    /// Whether it has a moment after `from` and before `to`.
    fn meets(self, from: Option<Time>, to: Option<Time>) -> bool {
        from.zip(self.until).is_none_or(|(from, until)| from < until)
            && to.zip(self.since).is_none_or(|(to, since)| since < to)
    }
}

impl Coverage {
    /// One replica's loss is a gap whatever the others did. Downtime is when none was up.
    pub fn of(mut sources: Vec<Source>, asked: Window) -> Coverage {
        sources.sort_by_key(|source| source.span);
        let mut gaps = Vec::from_iter(sources.iter().flat_map(|source| source.gaps.clone()));
        let running = sources.iter().filter(|source| source.ending == Ending::Running);
        let written = running.filter_map(|source| source.span).map(|(_, to)| to).min();
        let spans = || sources.iter().filter_map(|source| source.span);
        let (first, last) = (spans().map(|span| span.0).min(), spans().map(|span| span.1).max());
        let first = first.or_else(|| gaps.iter().filter_map(|gap| gap.from).min());
        let since = asked.since.or(first.filter(|first| asked.contains(*first)));
        let until = asked.until.or(written.or(last).filter(|last| Some(*last) >= since));
        let window = Window { since, until };
        if written.is_some() && window.meets(written, None) {
            gaps.push(Gap::between(Cause::Unwritten, written, None));
        }
        gaps.extend(downtime(&sources, &gaps, window));
        gaps.retain(|gap| asked.meets(gap.from, gap.to));
        Coverage { window, sources, gaps: merged(gaps) }
    }

    /// `resource` is as in a policy's rule, such as `pods`, `pods/exec` or `*`.
    pub fn registration(&self, group: &str, resource: &str, operation: &str) -> Registration {
        let (mut some, mut all) = (false, true);
        for source in &self.sources {
            let Some((from, to)) = source.span else { continue };
            if !self.window.meets(Some(from), Some(to)) {
                continue;
            } else if source.registered.is_empty() {
                return Registration::Unknown;
            }
            for (index, registered) in source.registered.iter().enumerate() {
                let until = source.registered.get(index + 1).map(|next| next.time);
                if until.is_none_or(|until| until > from)
                    && self.window.meets(Some(registered.time), until)
                {
                    let covers = |rule: &Rule| rule.covers(group, resource, operation);
                    let is_sent = registered.rules.iter().any(covers);
                    (some, all) = (some || is_sent, all && is_sent);
                }
            }
        }
        match (some, all) {
            (true, true) => Registration::Always,
            (true, false) => Registration::Partly,
            (false, false) => Registration::Never,
            (false, true) => Registration::Unknown,
        }
    }
}

/// The parts of the window that are in no source's span, and in no gap that has another cause.
fn downtime(sources: &[Source], gaps: &[Gap], window: Window) -> Vec<Gap> {
    let logs = || sources.iter().filter(|it| it.ending == Ending::Log).filter_map(|it| it.span);
    let seams = logs().filter_map(|(_, to)| {
        let next = logs().find(|(from, _)| to < *from && *from <= to.plus(LOG_SEAM))?;
        Some((to, next.0))
    });
    let spans = sources.iter().filter_map(|source| source.span).chain(seams);
    let spans = spans.map(|(from, to)| (Some(from), Some(to)));
    let mut explained = Vec::from_iter(spans.chain(gaps.iter().map(|gap| (gap.from, gap.to))));
    explained.sort();

    let (mut found, mut reached) = (Vec::new(), None);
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
    gaps.retain(|gap| window.meets(gap.from, gap.to));
    gaps
}

fn merged(mut gaps: Vec<Gap>) -> Vec<Gap> {
    gaps.sort_by_key(|gap| (gap.cause as u8, gap.from));
    gaps.dedup_by(|later, earlier| {
        let is_near = earlier.to.is_none_or(|to| later.from <= Some(to.plus(NEARBY)));
        let is_same = is_near && later.cause == earlier.cause;
        if is_same {
            earlier.absorb(later);
        }
        is_same
    });
    gaps.sort_by_key(|gap| gap.from);
    gaps
}
