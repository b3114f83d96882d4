//! A Kubernetes audit log, in the `json` format, as a source of requests.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use super::audit_event::Event;
use super::error::ReadErrorKind;
use super::{Ending, Entry, ReadError, Source, read_line};
use crate::{Cause, Gap, Time};

/// Calls `each` for every request in `log` that reached admission. `name` names the log in errors
/// and in the returned [`Source`].
///
/// A denial by celgate, or by one of `policies`, counts as the request's original verdict. A
/// request that anything else refused is left out, because no change of policies would admit it.
pub fn read_audit_log(
    name: &str,
    mut log: impl BufRead,
    policies: &[&str],
    each: &mut dyn FnMut(Entry),
) -> Result<Source, ReadError> {
    let mut source = Source::new(name.to_owned(), Ending::Log);
    // The events of requests that were received and have no response yet, by audit ID.
    let mut unanswered = HashMap::new();
    let mut streaming = HashSet::new();
    let mut line = Vec::new();
    let mut is_damaged = false;
    let unreadable =
        |cause| ReadError::new(ReadErrorKind::UnreadableAuditLog { name: name.to_owned(), cause });
    while read_line(&mut log, &mut line).map_err(unreadable)? {
        let Some(event) = Event::parse(&line) else {
            is_damaged |= !line.trim_ascii().is_empty();
            continue;
        };
        if std::mem::take(&mut is_damaged) {
            source.add_damage(Some(event.stage_timestamp.plus(Time::TICK)));
        }
        source.extend_span(&event);
        if event.operation().is_none() {
            continue;
        }
        let id = event.audit_id.clone();
        if event.stage == "RequestReceived" {
            unanswered.insert(id, event);
            continue;
        }
        unanswered.remove(&id);
        // A session such as `exec` is logged when it opens, and again when it closes.
        if streaming.remove(&id) {
            continue;
        } else if event.stage == "ResponseStarted" {
            streaming.insert(id);
        }
        match event.into_entry(policies) {
            Some(entry) => each(entry),
            None => source.refused += 1,
        }
    }
    if source.span.is_none() {
        return Err(ReadError::new(ReadErrorKind::NoAuditEvents { name: source.name }));
    } else if is_damaged {
        source.add_damage(None);
    }
    let mut unanswered = Vec::from_iter(unanswered.into_values());
    unanswered.sort_by_key(|event| event.request_received_timestamp);
    unanswered.into_iter().filter_map(|event| event.into_entry(policies)).for_each(each);
    Ok(source)
}

impl Source {
    /// Extends the span to the time at which `event` was logged. The time at which its request
    /// began is not used, because a long watch can have begun before the log did.
    fn extend_span(&mut self, event: &Event) {
        let (from, to) = self.span.unwrap_or((event.stage_timestamp, event.stage_timestamp));
        self.span = Some((from.min(event.stage_timestamp), to.max(event.stage_timestamp)));
    }

    /// Adds a gap for unreadable lines, from the last good event to `until`.
    fn add_damage(&mut self, until: Option<Time>) {
        self.gaps.push(Gap::between(Cause::Damage, self.span.map(|(_, to)| to), until));
    }
}
