//! Decodes nodes into Rust types through serde. As in Go's decoder, types are strict and a null
//! field counts as absent.

mod error;
#[cfg(test)]
mod tests;

use celgate_cel::Segment;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Visitor};

use super::{Content, Entry, Node, Source};
use crate::document::Diagnostic;
use error::Error;

/// Decodes `node`. The error quotes the source line, so do not use this on Secrets.
pub(crate) fn from_node<T: DeserializeOwned>(
    node: &Node,
    source: &Source,
) -> Result<T, Diagnostic> {
    T::deserialize(Decoder(node))
        .map_err(|error| error.at_scalar(node).at(node.position, 1).into_diagnostic(source))
}

#[derive(Clone, Copy)]
struct Decoder<'a>(&'a Node);

impl Decoder<'_> {
    fn mismatch<T>(self, expected: &str) -> Result<T, Error> {
        Err(Error::wrong_type(expected, self.0))
    }

    fn integer<'de, V: Visitor<'de>>(
        self,
        min: i64,
        max: i64,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0.content {
            Content::Int(number) if (min..=max).contains(&number) => visitor.visit_i64(number),
            Content::Int(number) => {
                let range = format!("between {min} and {max}");
                Err(Error::invalid_value(de::Unexpected::Signed(number), &range.as_str()))
            }
            _ => self.mismatch("an integer"),
        }
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let max = i128::from(<$type>::MAX).min(i64::MAX.into()) as i64;
            self.integer(<$type>::MIN as i64, max, visitor)
        }
    )*};
}

macro_rules! only {
    ($($method:ident: $content:pat => $expected:literal),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match self.0.content {
                $content => self.deserialize_any(visitor),
                _ => self.mismatch($expected),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Decoder<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0.content {
            Content::Null | Content::Unknown { .. } => visitor.visit_unit(),
            Content::Bool(value) => visitor.visit_bool(*value),
            Content::Int(number) => visitor.visit_i64(*number),
            Content::Double(number) => visitor.visit_f64(*number),
            Content::String(text) => visitor.visit_str(text),
            Content::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Content::Map(entries) => visitor.visit_map(Entries::new(entries.iter())),
        }
    }

    integers!(deserialize_i8: i8, deserialize_i16: i16, deserialize_i32: i32, deserialize_i64: i64);
    integers!(deserialize_u8: u8, deserialize_u16: u16, deserialize_u32: u32, deserialize_u64: u64);
    only!(deserialize_bool: Content::Bool(_) => "a boolean");
    only!(deserialize_f64: Content::Int(_) | Content::Double(_) => "a number");
    only!(deserialize_seq: Content::List(_) => "a list");
    only!(deserialize_map: Content::Map(_) => "a map");

    /// A null in a list or map of strings is "", as in Go: `apiGroups: [~]`.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0.content {
            Content::String(text) => visitor.visit_str(text),
            Content::Null => visitor.visit_str(""),
            _ => self.mismatch("a string"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// Null fields are skipped, except unknown ones, so that `deny_unknown_fields` can reject them.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Content::Map(entries) = &self.0.content else { return self.mismatch("a map") };
        let present = |entry: &&Entry| !entry.value.is_null() || !fields.contains(&&*entry.key);
        visitor.visit_map(Entries::new(entries.iter().filter(present)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let name = self.0.as_str().ok_or_else(|| Error::unknown_variant("", variants))?;
        visitor.visit_enum(StrDeserializer::new(name))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Node>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        let locate = |error: Error| error.at_scalar(item).at(item.position, 1);
        let decoded = seed.deserialize(Decoder(item));
        decoded.map(Some).map_err(|error| locate(error).within(Segment::Index(index)))
    }
}

struct Entries<'a, I> {
    rest: I,
    current: Option<&'a Entry>,
}

impl<I> Entries<'_, I> {
    fn new(rest: I) -> Self {
        Entries { rest, current: None }
    }
}

fn at_key(error: Error, entry: &Entry) -> Error {
    error.at(entry.position, entry.key.chars().count()).within(Segment::Key(entry.key.clone()))
}

impl<'de, 'a, I: Iterator<Item = &'a Entry>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self.rest.next();
        let Some(entry) = self.current else { return Ok(None) };
        let key = seed.deserialize(StrDeserializer::new(&entry.key));
        key.map(Some).map_err(|error| at_key(error, entry))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let entry = self.current.ok_or_else(|| Error::custom("a value has no key"))?;
        let value = seed.deserialize(Decoder(&entry.value));
        value.map_err(|error| at_key(error.at_scalar(&entry.value), entry))
    }
}
