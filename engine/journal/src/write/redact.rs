//! Writes JSON with placeholders for what must not reach the disk, and notes where they are.
//!
//! Objects are known by their shape, so one inside another is treated like one on its own.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use celgate_cel::{Path, REDACTED, Segment, Value, json};
use serde_json::value::RawValue;

use super::Settings;
use crate::format::Partial;

/// Many placeholders under one long key would multiply it.
const MOST_PATH_BYTES: usize = 8 << 20;
/// A Secret's annotations are searched for its values only within these bounds, and else redacted.
const MOST_SEARCHED_BYTES: usize = 256;
const MOST_SEARCHED_ENTRIES: usize = 64;
/// A shorter value would be found in any text.
const LEAST_SOUGHT_BYTES: usize = 4;

pub(super) struct Redactor {
    keep_config_maps: bool,
    keep_env: bool,
    /// Whether anything so far has held a Secret's data.
    pub(super) saw_secret: bool,
}

/// What a value is, by where it stands.
#[derive(Clone, Copy)]
enum Place<'a> {
    /// With the kind of its objects, if its resource settles that.
    Request(Option<&'a str>),
    /// With its kind or its items' kind, if that is settled.
    Open(Option<&'a str>),
    /// With the Secret that it belongs to, if it does.
    Metadata(Option<Value<'a>>),
    Annotations(Option<Value<'a>>),
    Labels,
    /// A map, or a list of maps, in which this member is hidden.
    Hiding(&'static str),
    /// A map whose keys are shown.
    Data,
    Hidden,
}

struct Walk<'a, 'r> {
    redactor: &'r mut Redactor,
    text: String,
    /// Keys, as strings, and indexes.
    path: Vec<Value<'a>>,
    redacted: Vec<String>,
    path_bytes: usize,
}

/// The kind of a core resource that has something to redact.
pub(super) fn kind_of(plural: &str) -> Option<&'static str> {
    match plural {
        "secrets" => Some("Secret"),
        "configmaps" => Some("ConfigMap"),
        _ => None,
    }
}

impl Redactor {
    pub(super) fn new(settings: &Settings) -> Redactor {
        let Settings { keep_config_maps, keep_env, .. } = *settings;
        Redactor { keep_config_maps, keep_env, saw_secret: false }
    }

    /// An AdmissionRequest. `None` if it is too large.
    pub(super) fn request(&mut self, request: Value<'_>) -> Option<Partial> {
        let part = |key| request.field("resource")?.field(key)?.as_str();
        let is_core = part("group").unwrap_or_default().is_empty();
        self.whole(request, Place::Request(part("resource").filter(|_| is_core).and_then(kind_of)))
    }

    pub(super) fn object<'a>(
        &mut self,
        object: Value<'a>,
        kind: Option<&'a str>,
    ) -> Option<Partial> {
        self.whole(object, Place::Open(kind))
    }

    fn whole<'a>(&mut self, value: Value<'a>, place: Place<'a>) -> Option<Partial> {
        let (text, path, redacted) = Default::default();
        let mut walk = Walk { redactor: self, text, path, redacted, path_bytes: 0 };
        walk.write(value, place)?;
        Some(Partial { value: RawValue::from_string(walk.text).ok()?, redacted: walk.redacted })
    }

    /// The place of `member`, which is under `key` in `map`, which is in `place`.
    fn place_of<'a>(
        &mut self,
        (map, place): (Value<'a>, Place<'a>),
        key: &str,
        member: Value<'a>,
    ) -> Place<'a> {
        match (place, key) {
            (Place::Data, _) => Place::Hidden,
            (Place::Hiding(hidden), _) if key == hidden => Place::Hidden,
            (Place::Request(kind), "object" | "oldObject") => Place::Open(kind),
            (Place::Metadata(secret), "annotations") => Place::Annotations(secret),
            (Place::Metadata(_), "labels") => Place::Labels,
            (Place::Annotations(secret), _) if repeats_values(map, key, member, secret) => {
                self.saw_secret |= secret.is_some();
                Place::Hidden
            }
            (Place::Labels, _) => Place::Open(None),
            (Place::Open(Some(kind)), _) => self.place_in_object(map, kind, key, member),
            _ => {
                let kind = map.field("kind").and_then(Value::as_str).unwrap_or_default();
                self.place_in_object(map, kind, key, member)
            }
        }
    }

    fn place_in_object<'a>(
        &mut self,
        object: Value<'a>,
        kind: &'a str,
        key: &str,
        member: Value<'a>,
    ) -> Place<'a> {
        let is_env = || key.as_bytes().windows(3).any(|part| part.eq_ignore_ascii_case(b"env"));
        match (kind, key) {
            ("Secret", "data" | "stringData") => {
                self.saw_secret = true;
                Place::Data
            }
            ("ConfigMap", "data" | "binaryData") if !self.keep_config_maps => Place::Data,
            ("SecretList" | "ConfigMapList", "items") => Place::Open(kind.strip_suffix("List")),
            ("TokenReview", "spec") | ("TokenRequest", "status") => Place::Hiding("token"),
            (_, "metadata") => Place::Metadata((kind == "Secret").then_some(object)),
            _ if !self.keep_env && member.as_list().is_some() && is_env() => Place::Hiding("value"),
            _ => Place::Open(None),
        }
    }
}

/// kubectl, kapp and others keep a copy of the whole object in an annotation. Some controllers
/// put a Secret's value into one.
fn repeats_values(all: Value<'_>, key: &str, text: Value<'_>, secret: Option<Value<'_>>) -> bool {
    let Some(text) = text.as_str() else { return secret.is_some() };
    let is_copy = key.contains("last-applied")
        || ["/applied", "/original", "/original-diff"].iter().any(|end| key.ends_with(end))
        || text.starts_with('{') && text.contains("\"apiVersion\"");
    let Some(secret) = secret else { return is_copy };
    let entries = |map: Value<'_>| map.as_map().unwrap_or_default().entries().len();
    let data = ["data", "stringData"].map(|key| secret.field(key).unwrap_or(Value::Null));
    if is_copy
        || text.starts_with('{')
        || text.len() > MOST_SEARCHED_BYTES
        || entries(all) + entries(data[0]) + entries(data[1]) > MOST_SEARCHED_ENTRIES
    {
        return true;
    }
    let holds = |value: &str| {
        let value = value.trim();
        value.len() >= LEAST_SOUGHT_BYTES && text.contains(value) || text.trim() == value
    };
    let values = data.iter().flat_map(|map| map.as_map().unwrap_or_default().entries());
    let values = values.filter_map(|(_, value)| value.as_str());
    values.filter(|written| written.len() <= 2 * MOST_SEARCHED_BYTES).any(|written| {
        let decoded = BASE64_STANDARD.decode(written);
        holds(written) || decoded.is_ok_and(|bytes| holds(&String::from_utf8_lossy(&bytes)))
    })
}

impl<'a> Walk<'a, '_> {
    fn write(&mut self, value: Value<'a>, place: Place<'a>) -> Option<()> {
        match (value, place) {
            (Value::Null, _) => self.text.push_str("null"),
            (_, Place::Hidden) => self.hide()?,
            (Value::Map(map), _) => {
                self.text.push('{');
                for (index, (name, member)) in map.entries().iter().enumerate() {
                    let key = name.as_str()?;
                    self.text.push_str(if index == 0 { "" } else { "," });
                    json::write_string(key, &mut self.text);
                    self.text.push(':');
                    let place = self.redactor.place_of((value, place), key, *member);
                    self.enter(*name, *member, place)?;
                }
                self.text.push('}');
            }
            (_, Place::Data) => self.hide()?,
            (Value::List(items), _) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.text.push_str(if index == 0 { "" } else { "," });
                    self.enter(Value::Uint(index as u64), *item, place)?;
                }
                self.text.push(']');
            }
            (Value::String(text), _) => json::write_string(text, &mut self.text),
            _ => self.text.push_str(&json::to_string(value, usize::MAX)?),
        }
        Some(())
    }

    fn enter(&mut self, step: Value<'a>, member: Value<'a>, place: Place<'a>) -> Option<()> {
        self.path.push(step);
        self.write(member, place)?;
        self.path.pop().map(drop)
    }

    fn hide(&mut self) -> Option<()> {
        json::write_string(REDACTED, &mut self.text);
        let segments = self.path.iter().map(|step| match *step {
            Value::Uint(index) => Segment::Index(index as usize),
            key => Segment::Key(key.as_str().unwrap_or_default().to_owned()),
        });
        let path = Path(segments.collect()).to_string();
        self.path_bytes += path.len();
        self.redacted.push(path);
        (self.path_bytes <= MOST_PATH_BYTES).then_some(())
    }
}
