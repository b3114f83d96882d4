//! The bridge between serde and our two trees, [`Node`] and CEL's [`Value`], with no JSON text in
//! between. Numbers and the CEL types that JSON lacks convert as they do through that text.

use std::borrow::Cow;
use std::fmt;

use celgate_cel::{Arena, Map, Value, json};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::Value as Json;

use super::strings::string_value;
use super::{Content, Entry, Node};

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Null => serializer.serialize_unit(),
            Content::Bool(value) => serializer.serialize_bool(*value),
            Content::Int(number) => serializer.serialize_i64(*number),
            Content::Double(number) => serializer.serialize_f64(*number),
            Content::String(text) => serializer.serialize_str(text),
            Content::Unknown { .. } => serializer.serialize_str("[unknown]"),
            Content::List(items) => serializer.collect_seq(items),
            Content::Map(entries) => {
                serializer.collect_map(entries.iter().map(|entry| (&entry.key, &entry.value)))
            }
        }
    }
}

impl Node {
    pub(crate) fn to_json(&self) -> Json {
        // A node's keys are strings, so serde_json has nothing to refuse.
        serde_json::to_value(self).unwrap_or_default()
    }
}

/// Serializes JSON text as the value that it stands for. Other text stays a string.
pub(crate) fn raw_json<S: Serializer>(text: &Option<String>, out: S) -> Result<S::Ok, S::Error> {
    let parse = |text: &str| text.parse().unwrap_or_else(|_| Json::from(text));
    text.as_deref().map(parse).serialize(out)
}

/// A tree with no positions.
impl From<Json> for Node {
    fn from(value: Json) -> Node {
        let entry = |(key, value)| Entry { key, position: None, value: Node::from(value) };
        Node::from(match value {
            Json::Null => Content::Null,
            Json::Bool(value) => Content::Bool(value),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Content::Int(whole),
                None => number.as_f64().map_or(Content::Null, Content::Double),
            },
            Json::String(text) => Content::String(text),
            Json::Array(items) => Content::List(items.into_iter().map(Node::from).collect()),
            Json::Object(entries) => Content::Map(entries.into_iter().map(entry).collect()),
        })
    }
}

/// Serializes a CEL value. Lists and maps that nest deeper than `max_depth` are an error, since a
/// rule can compute a value of any depth, and serde recurses.
pub(crate) struct SerializeValue<'a> {
    pub(crate) value: Value<'a>,
    pub(crate) max_depth: usize,
}

impl<'a> SerializeValue<'a> {
    /// Uses the JSON parser's depth limit, so that any parsed value can be serialized.
    pub(crate) fn new(value: Value<'a>) -> Self {
        SerializeValue { value, max_depth: json::MAX_DEPTH }
    }
}

impl Serialize for SerializeValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let member = |value| SerializeValue { value, max_depth: self.max_depth - 1 };
        match self.value {
            Value::Null | Value::Optional(None) => serializer.serialize_unit(),
            Value::Bool(value) => serializer.serialize_bool(value),
            Value::Int(number) => serializer.serialize_i64(number),
            Value::Uint(number) => serializer.serialize_u64(number),
            Value::Double(number) if number.is_finite() => serializer.serialize_f64(number),
            Value::List(_) | Value::Map(_) | Value::Optional(_) if self.max_depth == 0 => {
                Err(S::Error::custom("the value nests too deep"))
            }
            Value::Optional(Some(value)) => member(*value).serialize(serializer),
            Value::List(items) => serializer.collect_seq(items.iter().copied().map(member)),
            Value::Map(map) => serializer.collect_map(
                map.entries().iter().map(|(key, value)| (scalar_text(*key), member(*value))),
            ),
            scalar => serializer.serialize_str(&scalar_text(scalar)),
        }
    }
}

/// A scalar as a JSON string holds it: bytes in base64, a duration as `90s`, and so on.
fn scalar_text(scalar: Value<'_>) -> Cow<'_, str> {
    scalar.as_str().map(Cow::Borrowed).unwrap_or_else(|| {
        let written = json::to_string(scalar, usize::MAX).unwrap_or_default();
        Cow::Owned(serde_json::from_str(&written).unwrap_or(written))
    })
}

/// Which CEL type a JSON integer gets.
#[derive(Clone, Copy)]
pub(crate) enum Integers {
    /// `int`, or `double` if it is too large for that, as in Kubernetes.
    Signed,
    /// `uint` unless it is negative.
    Unsigned,
}

/// Deserializes a CEL value into an arena.
#[derive(Clone, Copy)]
pub(crate) struct ValueSeed<'a> {
    pub(crate) arena: &'a Arena,
    pub(crate) integers: Integers,
}

impl<'a> ValueSeed<'a> {
    pub(crate) fn new(arena: &'a Arena) -> Self {
        ValueSeed { arena, integers: Integers::Signed }
    }
}

impl<'de, 'a> DeserializeSeed<'de> for ValueSeed<'a> {
    type Value = Value<'a>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value<'a>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, 'a> Visitor<'de> for ValueSeed<'a> {
    type Value = Value<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value<'a>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value<'a>, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value<'a>, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value<'a>, E> {
        Ok(match self.integers {
            Integers::Signed => number.try_into().map_or(Value::Double(number as f64), Value::Int),
            Integers::Unsigned => Value::Uint(number),
        })
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value<'a>, E> {
        Ok(Value::Double(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'a>, E> {
        Ok(string_value(text, self.arena))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::List(self.arena.alloc_slice_copy(&items)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value<'a>, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry_seed(self, self)? {
            entries.push(entry);
        }
        Ok(Value::Map(Map::new(self.arena, &entries)))
    }
}

#[cfg(test)]
mod tests {
    use celgate_cel::{Budget, Env, Library, Strictness};
    use serde_json::json;

    use super::*;

    fn text(value: Value<'_>) -> String {
        json::to_string(value, usize::MAX).unwrap()
    }

    #[test]
    fn a_cel_value_serializes_as_its_json_text_parses() {
        let source = r#"{'a': [1, 2u, 18446744073709551615u, 1.0, -0.5, 0.0 / 0.0, null, true, 'é"'],
            1: b'\xff', true: duration('90s'), 'at': timestamp('2030-01-31T00:00:00Z'),
            'some': optional.of([1]), 'none': optional.none(), 'size': quantity('1Ki'), 'type': int}"#;
        let env = Env::new(Library::kubernetes()).with_strictness(Strictness::Specification);
        let program = env.compile(source).unwrap();
        let arena = Arena::new();
        let globals = [Value::Null];
        let budget = Budget::new(u64::MAX);
        let value = program.run(&globals, &arena, &budget).unwrap();
        let through_text: Json = serde_json::from_str(&text(value)).unwrap();
        assert_eq!(serde_json::to_value(SerializeValue::new(value)).unwrap(), through_text);
    }

    #[test]
    fn json_deserializes_as_its_text_parses() {
        let value = json!({"a": [1, -1, u64::MAX, 1.0, "é", null, true], "b": {}, "c": []});
        let arena = Arena::new();
        let written = value.to_string();
        let direct = ValueSeed::new(&arena).deserialize(&value).unwrap();
        assert_eq!(text(direct), text(json::parse(&written, &arena).unwrap()));
        assert_eq!(
            Node::from(json!({"a": [1, 0.5, null]})).to_json(),
            json!({"a": [1, 0.5, null]})
        );
    }

    #[test]
    fn nesting_past_the_limit_is_an_error() {
        let arena = Arena::new();
        let value = json::parse("[{\"a\": []}]", &arena).unwrap();
        let within = |max_depth| serde_json::to_value(SerializeValue { value, max_depth });
        assert_eq!(within(3).unwrap(), json!([{"a": []}]));
        assert_eq!(within(2).unwrap_err().to_string(), "the value nests too deep");
    }
}
