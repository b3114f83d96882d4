//! Version 1 of the on-disk format, which every later release must be able to read.
//!
//! A segment is a sequence of lines. Each line is the CRC-32 of a record in hexadecimal, a space,
//! and the record in JSON. The names of fields and variants here are part of the format.

use celgate::{Change, Decision, Interest};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Time;
use super::question::Question;

pub(super) const VERSION: u64 = 1;
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;
const CHECKSUM_DIGITS: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Record {
    Segment(Header),
    Registered(RegistrationRecord),
    Request(RequestRecord),
    Gap(Gap),
    Watermark(Watermark),
}

/// A segment's first record.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) version: u64,
    /// The host name of the process that wrote the segment.
    pub(super) replica: String,
    /// When the run opened its journal.
    pub(super) started: Time,
    /// How many request and gap records the run wrote before this segment.
    pub(super) before: u64,
    /// Rotation has deleted segments that were last written at or before this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rotated: Option<Time>,
}

/// The requests that the webhook is registered for, from `time` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RegistrationRecord {
    pub(super) time: Time,
    pub(super) rules: Vec<WebhookRule>,
}

/// The parts of a ValidatingWebhookConfiguration's rule that replay needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WebhookRule {
    pub(super) groups: Vec<String>,
    pub(super) resources: Vec<String>,
    pub(super) operations: Vec<String>,
}

/// Promises that each request which the run evaluated up to `time` is in an earlier record, or
/// inside an earlier gap record.
#[derive(Serialize, Deserialize)]
pub(super) struct Watermark {
    pub(super) time: Time,
    /// How many request and gap records the run wrote before this one. A reader that has counted a
    /// different number knows that records are missing.
    pub(super) before: u64,
    /// Whether this is the last record of a run that shut down cleanly.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) last: bool,
}

/// One admission request, with its verdict and its lookups.
#[derive(Serialize, Deserialize)]
pub(super) struct RequestRecord {
    pub(super) time: Time,
    /// The current time as the rules saw it.
    pub(super) clock: Time,
    pub(super) allowed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) violations: Vec<Violation>,
    /// The policies that got the request in another version, and so in another record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) elsewhere: Vec<String>,
    pub(super) request: RedactedJson,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) lookups: Vec<Lookup>,
    /// Set for a call of the mutating webhook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) mutation: Option<MutationRecord>,
    /// Whether the mutating webhook had the request first, so that another record has its patch.
    #[serde(default, rename = "afterMutation", skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_after_mutation: bool,
}

/// What the mutating webhook changed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct MutationRecord {
    /// The operations of a JSON patch, with the placeholders that the mutated object would get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) patch: Vec<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) changes: Vec<ChangedField>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ChangedField {
    pub(super) policy: String,
    pub(super) path: String,
}

impl ChangedField {
    pub(super) fn all(decision: &Decision<'_>) -> Vec<ChangedField> {
        let field =
            |it: &Change<'_>| ChangedField { policy: it.policy.to_owned(), path: it.path.clone() };
        decision.changes().iter().map(field).collect()
    }
}

/// A policy that failed or ended in an error. Its message is not recorded, because a message can
/// quote any part of the request, including a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// The policy's name.
    pub policy: String,
    /// `fail` or `error`.
    pub outcome: String,
    /// `deny`, `warn` or `audit`.
    pub action: String,
}

/// JSON in which sensitive values are replaced by placeholders.
#[derive(Serialize, Deserialize)]
pub(super) struct RedactedJson {
    pub(super) value: Box<RawValue>,
    /// The paths of the placeholders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) redacted: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Lookup {
    pub(super) question: Question,
    pub(super) answer: RecordedAnswer<RedactedJson>,
}

/// The result of a lookup. An error's text is not recorded, because it can quote what was sent or
/// received.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum RecordedAnswer<V> {
    Values(Vec<V>),
    Failed,
    Unanswered,
}

/// A period from which requests are missing, or may be missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// Why the requests are missing.
    pub cause: Cause,
    /// The gap starts just after this time. `None` if its start is not known.
    pub from: Option<Time>,
    /// The gap ends just before this time. `None` if its end is not known.
    pub to: Option<Time>,
    /// How many requests are missing, if they were counted.
    pub lost: Option<u64>,
}

/// Why there is a [`Gap`]. The writer records the first five causes. The reader infers the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Cause {
    /// Requests arrived faster than the writer could write them.
    QueueFull,
    /// The disk, a quota or the file size limit was exhausted.
    DiskFull,
    /// A write failed for another reason.
    WriteFailed,
    /// One request was too large to record.
    TooLarge,
    /// The webhook answered with a 5xx status, so the API server applied its `failurePolicy`.
    NoVerdict,
    /// A run has no final watermark: it was killed, ran out of disk, or was copied while running.
    Crash,
    /// None of the runs that were read was serving.
    Downtime,
    /// The oldest segments were deleted to stay within the size cap.
    Rotation,
    /// A line fails its checksum, or records or segments are missing.
    Damage,
    /// The period is later than the last watermark of a journal that is still being written.
    Unwritten,
}

impl Cause {
    /// Describes the cause in words, for logs and reports.
    pub fn describe(self) -> &'static str {
        match self {
            Cause::QueueFull => "the queue was full",
            Cause::DiskFull => "the disk was full",
            Cause::WriteFailed => "writing failed",
            Cause::TooLarge => "a request was too large to record",
            Cause::NoVerdict => "the webhook reached no verdict",
            Cause::Crash => {
                "the run ends with no stop: a crash, a full disk, or a copy made while it ran"
            }
            Cause::Downtime => "nothing was recording",
            Cause::Rotation => "rotation deleted the oldest segments",
            Cause::Damage => "records are damaged or missing",
            Cause::Unwritten => "no watermark has been written for this time yet",
        }
    }
}

impl Gap {
    pub(super) fn between(cause: Cause, from: Option<Time>, to: Option<Time>) -> Gap {
        Gap { cause, from, to, lost: None }
    }

    /// Creates the gap that one lost request at `time` leaves.
    pub(super) fn of_request(cause: Cause, time: Time) -> Gap {
        let from = Some(time.minus(Time::TICK));
        let to = Some(time.plus(Time::TICK));
        Gap { cause, from, to, lost: Some(1) }
    }

    /// Widens this gap to include `other`, and adds up their lost requests.
    pub(super) fn merge(&mut self, other: &Gap) {
        self.from = self.from.min(other.from);
        self.to = self.to.zip(other.to).map(|(own, other)| own.max(other));
        self.lost = self.lost.zip(other.lost).map(|(own, other)| own.saturating_add(other));
    }
}

impl WebhookRule {
    pub(super) fn new(interest: Interest) -> WebhookRule {
        let operations = interest.operations.iter().map(ToString::to_string).collect();
        WebhookRule { groups: interest.groups, resources: interest.resources, operations }
    }

    pub(super) fn covers(&self, group: &str, resource: &str, operation: &str) -> bool {
        let in_group = |own_group: &String| {
            self.resources.iter().any(|own| covers((own_group, own), (group, resource)))
        };
        self.operations.iter().any(|own| own == operation) && self.groups.iter().any(in_group)
    }
}

/// Returns whether `wide` matches everything that `narrow` matches. Each is an API group and a
/// resource as in a policy's rule, such as `("apps", "*")` or `("", "pods/exec")`.
pub fn covers(wide: (&str, &str), narrow: (&str, &str)) -> bool {
    fn parts<'a>((group, resource): (&'a str, &'a str)) -> [&'a str; 3] {
        let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        [group, plural, subresource]
    }
    parts(wide).into_iter().zip(parts(narrow)).all(|(wide, narrow)| wide == "*" || wide == narrow)
}

impl Record {
    /// Encodes the record as one line of a segment, including the checksum and the line break.
    pub(super) fn to_line(&self) -> Vec<u8> {
        let mut line = vec![b' '; CHECKSUM_DIGITS + 1];
        // Strings and numbers cannot fail to serialise.
        let _ = serde_json::to_writer(&mut line, self);
        let checksum = checksum(&line[CHECKSUM_DIGITS + 1..]);
        line[..CHECKSUM_DIGITS].copy_from_slice(checksum.as_bytes());
        line.push(b'\n');
        line
    }

    /// Returns whether this record is included in the `before` counts of headers and watermarks.
    pub(super) fn is_counted(&self) -> bool {
        matches!(self, Record::Request(_) | Record::Gap(_))
    }
}

/// Returns the JSON part of `line` if its checksum is correct. `line` must have no line break.
pub(super) fn verify_checksum(line: &[u8]) -> Option<&[u8]> {
    let (digits, rest) = line.split_at_checked(CHECKSUM_DIGITS)?;
    rest.strip_prefix(b" ").filter(|json| checksum(json).as_bytes() == digits)
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(json))
}
