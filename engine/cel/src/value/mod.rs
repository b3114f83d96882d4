//! Run-time values. They are `Copy` and borrow from the request's bytes or from an arena, so
//! reading a field never copies or counts references.

mod compare;
mod map;
mod opaque;
mod owned;
mod unknown;

pub(crate) use compare::{equal, order, refuses_comparison, same_text};
pub use map::Map;
pub(crate) use opaque::Inner;
pub use opaque::Opaque;
pub use owned::OwnedValue;

/// A CEL value.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
// With a tag of one byte, the compiler copies a value in five odd pieces.
#[repr(u64)]
pub enum Value<'a> {
    /// `null`.
    Null,
    /// `bool`.
    Bool(bool),
    /// `int`.
    Int(i64),
    /// `uint`.
    Uint(u64),
    /// `double`.
    Double(f64),
    /// `string`.
    String(&'a str),
    /// `bytes`.
    Bytes(&'a [u8]),
    /// `list`.
    List(&'a [Value<'a>]),
    /// `map`, which is also what a Kubernetes object is.
    Map(Map<'a>),
    /// `optional`.
    Optional(Option<&'a Value<'a>>),
    /// A duration in nanoseconds, the range that Go has.
    Duration(i64),
    /// A point in time.
    Timestamp(Timestamp),
    /// A type, by name.
    Type(&'static str),
    /// A value of a library's own type, such as a quantity.
    Opaque(&'a Opaque<'a>),
}

/// A point in time, with the UTC offset that it was written in.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
    pub(crate) offset_seconds: i32,
}

impl<'a> Value<'a> {
    /// The map's value under `name`; `None` if there is none or this is no map.
    #[inline]
    pub fn field(self, name: &str) -> Option<Value<'a>> {
        self.as_map()?.field(name).copied()
    }

    /// The text, if this is a string.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The elements, if this is a list.
    #[inline]
    pub fn as_list(self) -> Option<&'a [Value<'a>]> {
        match self {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    /// The entries, if this is a map.
    #[inline]
    pub fn as_map(self) -> Option<Map<'a>> {
        match self {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    /// Whether Kubernetes can look something up by it.
    #[inline]
    pub(crate) fn is_primitive(self) -> bool {
        use Value::{Bool, Double, Int, String, Uint};
        matches!(self, Bool(_) | Int(_) | Uint(_) | Double(_) | String(_))
    }

    /// The name that `type(x)` gives.
    pub fn type_name(self) -> &'static str {
        match self {
            Value::Null => "null_type",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Uint(_) => "uint",
            Value::Double(_) => "double",
            Value::String(_) => "string",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "list",
            Value::Map(_) => "map",
            Value::Optional(_) => "optional_type",
            Value::Duration(_) => "google.protobuf.Duration",
            Value::Timestamp(_) => "google.protobuf.Timestamp",
            Value::Type(_) => "type",
            Value::Opaque(opaque) => opaque.type_name(),
        }
    }
}
