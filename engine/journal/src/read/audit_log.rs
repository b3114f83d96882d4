//! A Kubernetes audit log, in the `json` format, as a source of requests.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use super::audit_event::Event;
use super::{Ending, Entry, ReadError, Source, read_line};
use crate::{Cause, Gap, Time};

/// Gives each request that reached admission to `each`. A denial counts as the earlier verdict if
/// it came from celgate or from one of `policies`. Any other refusal would stand whatever those say.
pub fn read_audit_log(
    name: &str,
    mut log: impl BufRead,
    policies: &[&str],
    each: &mut dyn FnMut(Entry),
) -> Result<Source, ReadError> {
    let (replica, gaps, registered) = Default::default();
    let (name, ending) = (name.to_owned(), Ending::Log);
    let mut source = Source { name, replica, span: None, ending, refused: 0, gaps, registered };
    let (mut unanswered, mut streaming) = (HashMap::new(), HashSet::new());
    let (mut line, mut is_damaged) = (Vec::new(), false);
    let unreadable = |name: &str, error| ReadError(format!("cannot read {name}: {error}"));
    while read_line(&mut log, &mut line).map_err(|error| unreadable(&source.name, error))? {
        let Some(event) = Event::parse(&line) else {
            is_damaged |= !line.trim_ascii().is_empty();
            continue;
        };
        if std::mem::take(&mut is_damaged) {
            source.add_damage(Some(event.stage_timestamp.plus(Time::TICK)));
        }
        source.widen(&event);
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
        let name = source.name;
        return Err(ReadError(format!(
            "{name} holds no audit.k8s.io/v1 event in JSON, one a line"
        )));
    } else if is_damaged {
        source.add_damage(None);
    }
    let mut unanswered = Vec::from_iter(unanswered.into_values());
    unanswered.sort_by_key(|event| event.request_received_timestamp);
    unanswered.into_iter().filter_map(|event| event.into_entry(policies)).for_each(each);
    Ok(source)
}

impl Source {
    /// A long watch is logged at its end, so when it began says nothing of the log.
    fn widen(&mut self, event: &Event) {
        let (from, to) = self.span.unwrap_or((event.stage_timestamp, event.stage_timestamp));
        self.span = Some((from.min(event.stage_timestamp), to.max(event.stage_timestamp)));
    }

    fn add_damage(&mut self, until: Option<Time>) {
        self.gaps.push(Gap::between(Cause::Damage, self.span.map(|(_, to)| to), until));
    }
}
