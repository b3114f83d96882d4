//! A judged request as a record: redacted, and with the lookups that are safe to keep.

use celgate::Object;
use celgate_cel::{Arena, json};

use super::Settings;
use super::redact::{Redactor, kind_of};
use super::witness::Asked;
use crate::format::{Answer, Judged, Lookup, Partial};
use crate::{Time, Violation};

const MOST_LOOKUP_BYTES: usize = 4 << 20;
/// What the queue is charged for a request beyond its body, and for each thing that it looked up.
const NOMINAL_BYTES: usize = 1024;

pub(super) struct Pending {
    pub(super) body: Vec<u8>,
    pub(super) clock: Time,
    pub(super) allowed: bool,
    pub(super) violations: Vec<Violation>,
    pub(super) lookups: Vec<Asked>,
}

impl Pending {
    pub(super) fn weight(&self) -> usize {
        let parts = self.lookups.iter().map(|asked| match &asked.answer {
            Some(Answer::Values(values)) => 1 + values.len(),
            _ => 1,
        });
        self.body.len() + (1 + parts.sum::<usize>()) * NOMINAL_BYTES
    }

    /// `None` if it is too large.
    pub(super) fn encode(self, time: Time, settings: &Settings) -> Option<Judged> {
        let Pending { body, clock, allowed, violations, lookups } = self;
        let (arena, mut redactor) = (Arena::new(), Redactor::new(settings));
        let request = json::parse(str::from_utf8(&body).ok()?, &arena).ok()?.field("request")?;
        let namespace = request.field("namespace").and_then(|it| it.as_str()).unwrap_or_default();
        let request = redactor.request(request)?;
        let mut keeper = Keeper { redactor, namespace, bytes: 0 };
        let lookups = lookups.into_iter().filter_map(|asked| keeper.keep(asked)).collect();
        Some(Judged { time, clock, allowed, violations, request, lookups })
    }
}

/// Takes one request's lookups in order.
struct Keeper<'a> {
    redactor: Redactor,
    namespace: &'a str,
    bytes: usize,
}

impl Keeper<'_> {
    fn keep(&mut self, Asked { question, answer }: Asked) -> Option<Lookup> {
        let words = question.words();
        if self.redactor.saw_secret && !self.is_innocent(&words, answer.as_ref()?) {
            return None;
        }
        let kind = match words[..] {
            ["get" | "list" | "create", "v1", plural, ..] => kind_of(plural),
            _ => None,
        };
        self.bytes += words.iter().map(|word| word.len()).sum::<usize>();
        let answer = answer.filter(|_| self.bytes <= MOST_LOOKUP_BYTES);
        let answer = answer.and_then(|answer| match answer {
            Answer::Values(values) => {
                let values = values.iter().map(|object| self.redact(object, kind));
                values.collect::<Option<_>>().map(Answer::Values)
            }
            Answer::Failed => Some(Answer::Failed),
            Answer::Unanswered => Some(Answer::Unanswered),
        });
        // What was not read to its end may hold one.
        self.redactor.saw_secret |= answer.is_none();
        Some(Lookup { question, answer: answer? })
    }

    /// A rule that has seen a Secret can put its values into a name, a URL or a body, and an answer
    /// can repeat them. These questions have no such part.
    fn is_innocent(&self, words: &[&str], answer: &Answer<Object>) -> bool {
        match (words, answer) {
            (["get", "v1", "namespaces", "", name], _) => *name == self.namespace,
            (["resource", ..], Answer::Values(found)) => !found.is_empty(),
            (["list", _, _, namespace], Answer::Values(_)) => {
                ["", self.namespace].contains(namespace)
            }
            _ => false,
        }
    }

    fn redact(&mut self, object: &Object, kind: Option<&'static str>) -> Option<Partial> {
        let (text, arena) = (object.to_json(), Arena::new());
        self.bytes += text.len();
        let text = (self.bytes <= MOST_LOOKUP_BYTES).then_some(&text)?;
        self.redactor.object(json::parse(text, &arena).ok()?, kind)
    }
}
