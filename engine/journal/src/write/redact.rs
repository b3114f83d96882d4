//! Writes JSON with placeholders in place of sensitive values, and lists the placeholders' paths.
//!
//! [`Secrecy`] says which values are secret, as it does for explanations. The journal also redacts
//! what often holds credentials: the values of ConfigMaps and environment variables, and the
//! annotations that repeat them.

use celgate_cel::internal::Secrecy;
use celgate_cel::{Path, REDACTED, Segment, Value, json};
use serde_json::value::RawValue;

use super::Settings;
use crate::format::RedactedJson;

/// The limit on the total length of the paths. Each path repeats its parents' keys, so many
/// placeholders under one long key could otherwise take far more memory than the request.
const MAX_PATH_BYTES: usize = 8 << 20;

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
    /// A value with secret parts.
    Secret(Secrecy),
    Metadata,
    Annotations,
    /// An object's labels, in which a key named `kind` or `data` has no special meaning.
    Labels,
    /// A list of environment variables, or one of them.
    Env,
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

impl<'a> Context<'a> {
    fn of_kind(kind: Option<&'a str>) -> Self {
        if kind == Some("Secret") { Context::Secret(Secrecy::Secret) } else { Context::Plain(kind) }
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
        self.redact(object, Context::of_kind(kind))
    }

    fn redact<'a>(&mut self, value: Value<'a>, context: Context<'a>) -> Option<RedactedJson> {
        let mut writer = RedactingWriter {
            redactor: self,
            text: String::with_capacity(1024),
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

    /// Returns the context of `member`, which `container` holds under `key`. In a list, the key is
    /// an index.
    fn member_context<'a>(
        &mut self,
        (container, context): (Value<'a>, Context<'a>),
        key: Value<'a>,
        member: Value<'a>,
    ) -> Context<'a> {
        let secrecy = match context {
            Context::Labels => Secrecy::Open,
            Context::Secret(secrecy) => secrecy.of_member(container, key, member),
            _ => Secrecy::Open.of_member(container, key, member),
        };
        if secrecy != Secrecy::Open {
            self.saw_secret |= matches!(secrecy, Secrecy::Values | Secrecy::Hidden);
            return if secrecy == Secrecy::Hidden {
                Context::Redact
            } else {
                Context::Secret(secrecy)
            };
        }
        let Some(key) = key.as_str() else { return context };
        match (context, key) {
            (Context::RedactValues, _) | (Context::Env, "value") => Context::Redact,
            (Context::Request(kind), "object" | "oldObject") => Context::of_kind(kind),
            (Context::Metadata, "annotations") => Context::Annotations,
            (Context::Metadata, "labels") => Context::Labels,
            (Context::Annotations, _) if is_copy_of_object(key, member) => Context::Redact,
            (Context::Labels, _) => Context::Plain(None),
            (Context::Plain(Some(kind)), _) => self.field_context(kind, key, member),
            _ => {
                let kind = container.field("kind").and_then(Value::as_str).unwrap_or_default();
                self.field_context(kind, key, member)
            }
        }
    }

    fn field_context<'a>(&self, kind: &str, key: &str, member: Value<'a>) -> Context<'a> {
        let is_env = || key.as_bytes().windows(3).any(|part| part.eq_ignore_ascii_case(b"env"));
        match (kind, key) {
            ("ConfigMap", "data" | "binaryData") if !self.keep_config_maps => Context::RedactValues,
            ("ConfigMapList", "items") => Context::Plain(Some("ConfigMap")),
            (_, "metadata") => Context::Metadata,
            _ if !self.keep_env && member.as_list().is_some() && is_env() => Context::Env,
            _ => Context::Plain(None),
        }
    }
}

/// Returns whether the annotation `key` is one in which kubectl, kapp or another tool keeps a copy of
/// the whole object, with the values that are redacted elsewhere.
fn is_copy_of_object(key: &str, text: Value<'_>) -> bool {
    let Some(text) = text.as_str() else { return false };
    key.contains("last-applied")
        || ["/applied", "/original", "/original-diff"].iter().any(|end| key.ends_with(end))
        || text.starts_with('{') && text.contains("\"apiVersion\"")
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
                    self.write_child((value, context), *name, *member)?;
                }
                self.text.push('}');
            }
            (_, Context::RedactValues | Context::Secret(Secrecy::Values)) => {
                self.write_placeholder()?;
            }
            (Value::List(items), _) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.text.push_str(if index == 0 { "" } else { "," });
                    self.write_child((value, context), Value::Uint(index as u64), *item)?;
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
        parent: (Value<'a>, Context<'a>),
        step: Value<'a>,
        member: Value<'a>,
    ) -> Option<()> {
        let context = self.redactor.member_context(parent, step, member);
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
