//! Static types.

use std::fmt;
use std::sync::Arc;

/// The type of an expression, as far as it is known before running it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// Known only at run time, like every field of `object`.
    Dyn,
    /// `null_type`.
    Null,
    /// `bool`.
    Bool,
    /// `int`.
    Int,
    /// `uint`.
    Uint,
    /// `double`.
    Double,
    /// `string`.
    String,
    /// `bytes`.
    Bytes,
    /// `google.protobuf.Duration`.
    Duration,
    /// `google.protobuf.Timestamp`.
    Timestamp,
    /// The type of a type.
    Meta,
    /// `list(T)`.
    List(Arc<Type>),
    /// `map(K, V)`.
    Map(Arc<Type>, Arc<Type>),
    /// `optional_type(T)`.
    Optional(Arc<Type>),
    /// A library's own type, by name.
    Opaque(&'static str),
    /// A named type with known fields. At run time its values are maps.
    Object(&'static str, Arc<[(String, Type)]>),
    /// `Object` or `Object.spec` in a mutation: a named type with any fields. Its values are maps.
    OpenObject(Arc<str>),
    /// A type parameter in a signature, or a type that the checker has yet to infer.
    Variable(usize),
}

impl Type {
    /// `list(element)`.
    pub fn list(element: Type) -> Type {
        Type::List(Arc::new(element))
    }

    /// `map(key, value)`.
    pub fn map(key: Type, value: Type) -> Type {
        Type::Map(Arc::new(key), Arc::new(value))
    }

    /// `optional_type(value)`.
    pub fn optional(value: Type) -> Type {
        Type::Optional(Arc::new(value))
    }

    /// A type with these fields and no others.
    pub fn object<'n>(
        name: &'static str,
        fields: impl IntoIterator<Item = (&'n str, Type)>,
    ) -> Type {
        Type::Object(name, fields.into_iter().map(|(name, ty)| (name.to_owned(), ty)).collect())
    }

    /// `JSONPatch`: one operation of a JSON patch.
    pub fn json_patch() -> Type {
        let texts = ["op", "path", "from"].map(|name| (name, Type::String));
        Type::object("JSONPatch", texts.into_iter().chain([("value", Type::Dyn)]))
    }

    /// What Kubernetes remembers of a policy variable's type: scalars, lists and maps.
    pub fn as_declared(&self) -> Type {
        match self {
            Type::Meta | Type::Optional(_) | Type::Opaque(_) => Type::Dyn,
            Type::Object(..) | Type::OpenObject(_) => Type::Dyn,
            other => other.with_parameters(&mut Type::as_declared),
        }
    }

    /// The same type with each of its parameters replaced.
    pub(crate) fn with_parameters(&self, replace: &mut impl FnMut(&Type) -> Type) -> Type {
        match self {
            Type::List(element) => Type::list(replace(element)),
            Type::Map(key, value) => Type::map(replace(key), replace(value)),
            Type::Optional(value) => Type::optional(replace(value)),
            other => other.clone(),
        }
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = &Type> {
        let parameters: [Option<&Type>; 2] = match self {
            Type::List(only) | Type::Optional(only) => [Some(only), None],
            Type::Map(key, value) => [Some(key), Some(value)],
            _ => [None, None],
        };
        parameters.into_iter().flatten()
    }

    /// Whether the two are the same but for their parameters.
    pub(crate) fn same_shape(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Opaque(left), Type::Opaque(right))
            | (Type::Object(left, _), Type::Object(right, _)) => left == right,
            (Type::OpenObject(left), Type::OpenObject(right)) => left == right,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Type::Dyn | Type::Variable(_) => "dyn",
            Type::Null => "null",
            Type::Bool => "bool",
            Type::Int => "int",
            Type::Uint => "uint",
            Type::Double => "double",
            Type::String => "string",
            Type::Bytes => "bytes",
            Type::Duration => "duration",
            Type::Timestamp => "timestamp",
            Type::Meta => "type",
            Type::Opaque(name) | Type::Object(name, _) => name,
            Type::OpenObject(name) => name,
            Type::List(element) => return write!(formatter, "list({element})"),
            Type::Map(key, value) => return write!(formatter, "map({key}, {value})"),
            Type::Optional(value) => return write!(formatter, "optional_type({value})"),
        })
    }
}
