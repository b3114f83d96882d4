//! Turns a queued request into a record: redacts it, and keeps the lookups that are safe to store.

use celgate::{Cluster, Decision, Object};
use celgate_cel::{Arena, Value, json};

use super::Settings;
use super::patch::PendingMutation;
use super::recording_cluster::{PendingLookup, RecordingCluster};
use super::redact::{Redactor, kind_of};
use crate::format::{Lookup, RecordedAnswer, RedactedJson, RequestRecord};
use crate::{Time, Violation};

const MAX_LOOKUP_BYTES: usize = 4 << 20;
/// The memory that the queue assumes for a request beyond its body, for each lookup, and for each
/// object that a lookup returned.
const OVERHEAD_BYTES: usize = 1024;

/// A request in the queue, not yet redacted.
pub(super) struct PendingRequest {
    pub(super) body: Vec<u8>,
    pub(super) clock: Time,
    pub(super) allowed: bool,
    pub(super) violations: Vec<Violation>,
    pub(super) elsewhere: Vec<String>,
    pub(super) lookups: Vec<PendingLookup>,
    pub(super) mutation: Option<PendingMutation>,
    pub(super) is_after_mutation: bool,
}

impl PendingRequest {
    pub(super) fn new(body: &[u8], decision: &Decision<'_>, cluster: RecordingCluster<'_>) -> Self {
        let violations = decision.results().iter().filter(|result| result.is_violation());
        let mut violations = Vec::from_iter(violations.map(|result| Violation {
            policy: result.policy().to_owned(),
            outcome: result.outcome().to_string(),
            action: result.action().to_string(),
        }));
        violations.dedup();
        PendingRequest {
            body: body.to_vec(),
            clock: cluster.now().into(),
            allowed: decision.allowed(),
            violations,
            elsewhere: decision.in_other_version().iter().map(|name| (*name).to_owned()).collect(),
            lookups: cluster.into_lookups(),
            mutation: None,
            is_after_mutation: false,
        }
    }

    pub(super) fn estimated_bytes(&self) -> usize {
        let parts = self.lookups.iter().map(|lookup| match &lookup.answer {
            Some(RecordedAnswer::Values(values)) => 1 + values.len(),
            _ => 1,
        });
        let patch = self.mutation.as_ref().map_or(0, PendingMutation::estimated_bytes);
        self.body.len() + patch + (1 + parts.sum::<usize>()) * OVERHEAD_BYTES
    }

    /// Returns `None` if the request is too large to record.
    pub(super) fn encode(self, time: Time, settings: &Settings) -> Option<RequestRecord> {
        let PendingRequest {
            body,
            clock,
            allowed,
            violations,
            elsewhere,
            lookups,
            mutation,
            is_after_mutation,
        } = self;
        let arena = Arena::new();
        let mut redactor = Redactor::new(settings);
        let request = json::parse(str::from_utf8(&body).ok()?, &arena).ok()?.field("request")?;
        let namespace = request.field("namespace").and_then(Value::as_str).unwrap_or_default();
        let mutation = match mutation {
            Some(mutation) => Some(mutation.encode(request, settings)?),
            None => None,
        };
        let request = redactor.request(request)?;
        let mut encoder = LookupEncoder { redactor, namespace, bytes: 0 };
        let lookups = lookups.into_iter().filter_map(|lookup| encoder.encode(lookup)).collect();
        Some(RequestRecord {
            time,
            clock,
            allowed,
            violations,
            elsewhere,
            request,
            lookups,
            mutation,
            is_after_mutation,
        })
    }
}

/// Redacts the lookups of one request. It must get them in the order in which they were made,
/// because whether a lookup is safe depends on whether a Secret was read before it.
struct LookupEncoder<'a> {
    redactor: Redactor,
    namespace: &'a str,
    bytes: usize,
}

impl LookupEncoder<'_> {
    /// Returns `None` if the lookup must be left out of the record.
    fn encode(&mut self, PendingLookup { question, answer }: PendingLookup) -> Option<Lookup> {
        let words = question.words();
        if self.redactor.saw_secret && !self.cannot_leak_secret(&words, answer.as_ref()?) {
            return None;
        }
        let kind = match words[..] {
            ["get" | "list" | "create", "v1", plural, ..] => kind_of(plural),
            _ => None,
        };
        self.bytes += words.iter().map(|word| word.len()).sum::<usize>();
        let answer = answer.filter(|_| self.bytes <= MAX_LOOKUP_BYTES);
        let answer = answer.and_then(|answer| match answer {
            RecordedAnswer::Values(values) => {
                let values = values.iter().map(|object| self.redact(object, kind));
                values.collect::<Option<_>>().map(RecordedAnswer::Values)
            }
            RecordedAnswer::Failed => Some(RecordedAnswer::Failed),
            RecordedAnswer::Unanswered => Some(RecordedAnswer::Unanswered),
        });
        // An answer that was not examined in full may have held a Secret.
        self.redactor.saw_secret |= answer.is_none();
        Some(Lookup { question, answer: answer? })
    }

    /// Returns whether a lookup is safe to record after a Secret has been read.
    ///
    /// A rule can put a Secret's values into a name, a URL or a body, and the answer can repeat
    /// them. The lookups accepted here have no argument that could carry such a value.
    fn cannot_leak_secret(&self, words: &[&str], answer: &RecordedAnswer<Object>) -> bool {
        match (words, answer) {
            (["get", "v1", "namespaces", "", name], _) => *name == self.namespace,
            (["resource", ..], RecordedAnswer::Values(found)) => !found.is_empty(),
            (["list", _, _, namespace], RecordedAnswer::Values(_)) => {
                ["", self.namespace].contains(namespace)
            }
            _ => false,
        }
    }

    fn redact(&mut self, object: &Object, kind: Option<&'static str>) -> Option<RedactedJson> {
        let value = object.as_cel_value();
        // The limit is on the size of the JSON text before redaction.
        self.bytes += object.to_json().len();
        (self.bytes <= MAX_LOOKUP_BYTES).then(|| self.redactor.object(value, kind))?
    }
}
