//! Writes JSON with placeholders in place of sensitive values, and lists the placeholders' paths.
//!
//! An object is recognised by its `kind` at any depth, so a Secret that is embedded in another
//! object is redacted too.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use celgate_cel::{Path, REDACTED, Segment, Value, json};
use serde_json::value::RawValue;

use super::Settings;
use crate::format::RedactedJson;

/// The limit on the total length of the paths. Each path repeats its parents' keys, so many
/// placeholders under one long key could otherwise take far more memory than the request.
const MAX_PATH_BYTES: usize = 8 << 20;
/// A Secret's annotation is searched for the Secret's values only within these two limits. Beyond
/// them it is redacted without a search.
const MAX_SEARCHED_BYTES: usize = 256;
const MAX_SEARCHED_ENTRIES: usize = 64;
/// A shorter value would be found inside almost any text, so it counts only as a whole annotation.
const MIN_SUBSTRING_BYTES: usize = 4;

pub(super) struct Redactor {
    keep_config_maps: bool,
    keep_env: bool,
    /// Whether any object that was redacted so far held a Secret's data.
    pub(super) saw_secret: bool,
}

/// Where a value is in its document, which decides how it is redacted.
#[derive(Clone, Copy)]
enum Context<'a> {
    /// An AdmissionRequest. Holds the kind of its objects, if the request's resource determines it.
    Request(Option<&'a str>),
    /// A value with no special treatment. Holds its kind, or its items' kind, if that is known.
    Plain(Option<&'a str>),
    /// An object's `metadata`. Holds the object if it is a Secret.
    Metadata(Option<Value<'a>>),
    /// An object's annotations. Holds the object if it is a Secret.
    Annotations(Option<Value<'a>>),
    /// An object's labels, in which a key named `kind` or `data` has no special meaning.
    Labels,
    /// A map, or a list of maps, in which the named field is redacted.
    RedactField(&'static str),
    /// A map whose keys are kept and whose values are redacted.
    RedactValues,
    /// A value that is redacted as a whole.
    Redact,
}

struct RedactingWriter<'a, 'r> {
    redactor: &'r mut Redactor,
    text: String,
    /// The path to the current value: keys as strings, and list indexes as unsigned integers.
    path: Vec<Value<'a>>,
    redacted: Vec<String>,
    path_bytes: usize,
}

/// Returns the kind of a core resource whose data is redacted, or `None` for any other resource.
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

    /// Redacts an AdmissionRequest. Returns `None` if it is too large.
    pub(super) fn request(&mut self, request: Value<'_>) -> Option<RedactedJson> {
        let part = |key| request.field("resource")?.field(key)?.as_str();
        let is_core = part("group").unwrap_or_default().is_empty();
        self.redact(
            request,
            Context::Request(part("resource").filter(|_| is_core).and_then(kind_of)),
        )
    }

    /// Redacts an object that a lookup returned. `kind` is given if the lookup's resource
    /// determines it, since the items of a list may lack a `kind` field.
    pub(super) fn object<'a>(
        &mut self,
        object: Value<'a>,
        kind: Option<&'a str>,
    ) -> Option<RedactedJson> {
        self.redact(object, Context::Plain(kind))
    }

    fn redact<'a>(&mut self, value: Value<'a>, context: Context<'a>) -> Option<RedactedJson> {
        let mut writer = RedactingWriter {
            redactor: self,
            text: String::new(),
            path: Vec::new(),
            redacted: Vec::new(),
            path_bytes: 0,
        };
        writer.write(value, context)?;
        Some(RedactedJson {
            value: RawValue::from_string(writer.text).ok()?,
            redacted: writer.redacted,
        })
    }

    /// Returns the context of `member`, which is the value under `key` in `map`.
    fn member_context<'a>(
        &mut self,
        (map, context): (Value<'a>, Context<'a>),
        key: &str,
        member: Value<'a>,
    ) -> Context<'a> {
        match (context, key) {
            (Context::RedactValues, _) => Context::Redact,
            (Context::RedactField(field), _) if key == field => Context::Redact,
            (Context::Request(kind), "object" | "oldObject") => Context::Plain(kind),
            (Context::Metadata(secret), "annotations") => Context::Annotations(secret),
            (Context::Metadata(_), "labels") => Context::Labels,
            (Context::Annotations(secret), _)
                if must_redact_annotation(map, key, member, secret) =>
            {
                self.saw_secret |= secret.is_some();
                Context::Redact
            }
            (Context::Labels, _) => Context::Plain(None),
            (Context::Plain(Some(kind)), _) => self.field_context(map, kind, key, member),
            _ => {
                let kind = map.field("kind").and_then(Value::as_str).unwrap_or_default();
                self.field_context(map, kind, key, member)
            }
        }
    }

    fn field_context<'a>(
        &mut self,
        object: Value<'a>,
        kind: &'a str,
        key: &str,
        member: Value<'a>,
    ) -> Context<'a> {
        let is_env = || key.as_bytes().windows(3).any(|part| part.eq_ignore_ascii_case(b"env"));
        match (kind, key) {
            ("Secret", "data" | "stringData") => {
                self.saw_secret = true;
                Context::RedactValues
            }
            ("ConfigMap", "data" | "binaryData") if !self.keep_config_maps => Context::RedactValues,
            ("SecretList" | "ConfigMapList", "items") => Context::Plain(kind.strip_suffix("List")),
            ("TokenReview", "spec") | ("TokenRequest", "status") => Context::RedactField("token"),
            (_, "metadata") => Context::Metadata((kind == "Secret").then_some(object)),
            _ if !self.keep_env && member.as_list().is_some() && is_env() => {
                Context::RedactField("value")
            }
            _ => Context::Plain(None),
        }
    }
}

/// Returns whether the annotation `key` may repeat a value that is redacted elsewhere.
///
/// kubectl, kapp and others keep a copy of the whole object in an annotation, and some controllers
/// copy a Secret's value into one. `secret` is the annotated object, if it is a Secret.
fn must_redact_annotation(
    annotations: Value<'_>,
    key: &str,
    text: Value<'_>,
    secret: Option<Value<'_>>,
) -> bool {
    let Some(text) = text.as_str() else { return secret.is_some() };
    let is_copy = key.contains("last-applied")
        || ["/applied", "/original", "/original-diff"].iter().any(|end| key.ends_with(end))
        || text.starts_with('{') && text.contains("\"apiVersion\"");
    let Some(secret) = secret else { return is_copy };
    let entries = |map: Value<'_>| map.as_map().unwrap_or_default().entries().len();
    let data = ["data", "stringData"].map(|key| secret.field(key).unwrap_or(Value::Null));
    if is_copy
        || text.starts_with('{')
        || text.len() > MAX_SEARCHED_BYTES
        || entries(annotations) + entries(data[0]) + entries(data[1]) > MAX_SEARCHED_ENTRIES
    {
        return true;
    }
    let repeats = |value: &str| {
        let value = value.trim();
        value.len() >= MIN_SUBSTRING_BYTES && text.contains(value) || text.trim() == value
    };
    let values = data.iter().flat_map(|map| map.as_map().unwrap_or_default().entries());
    let values = values.filter_map(|(_, value)| value.as_str());
    values.filter(|written| written.len() <= 2 * MAX_SEARCHED_BYTES).any(|written| {
        let decoded = BASE64_STANDARD.decode(written);
        repeats(written) || decoded.is_ok_and(|bytes| repeats(&String::from_utf8_lossy(&bytes)))
    })
}

impl<'a> RedactingWriter<'a, '_> {
    fn write(&mut self, value: Value<'a>, context: Context<'a>) -> Option<()> {
        match (value, context) {
            (Value::Null, _) => self.text.push_str("null"),
            (_, Context::Redact) => self.write_placeholder()?,
            (Value::Map(map), _) => {
                self.text.push('{');
                for (index, (name, member)) in map.entries().iter().enumerate() {
                    let key = name.as_str()?;
                    self.text.push_str(if index == 0 { "" } else { "," });
                    json::write_string(key, &mut self.text);
                    self.text.push(':');
                    let context = self.redactor.member_context((value, context), key, *member);
                    self.write_child(*name, *member, context)?;
                }
                self.text.push('}');
            }
            (_, Context::RedactValues) => self.write_placeholder()?,
            (Value::List(items), _) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.text.push_str(if index == 0 { "" } else { "," });
                    self.write_child(Value::Uint(index as u64), *item, context)?;
                }
                self.text.push(']');
            }
            (Value::String(text), _) => json::write_string(text, &mut self.text),
            _ => self.text.push_str(&json::to_string(value, usize::MAX)?),
        }
        Some(())
    }

    fn write_child(
        &mut self,
        step: Value<'a>,
        member: Value<'a>,
        context: Context<'a>,
    ) -> Option<()> {
        self.path.push(step);
        self.write(member, context)?;
        self.path.pop().map(drop)
    }

    fn write_placeholder(&mut self) -> Option<()> {
        json::write_string(REDACTED, &mut self.text);
        let segments = self.path.iter().map(|step| match *step {
            Value::Uint(index) => Segment::Index(index as usize),
            key => Segment::Key(key.as_str().unwrap_or_default().to_owned()),
        });
        let path = Path(segments.collect()).to_string();
        self.path_bytes += path.len();
        self.redacted.push(path);
        (self.path_bytes <= MAX_PATH_BYTES).then_some(())
    }
}
