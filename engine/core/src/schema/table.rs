//! The built-in kinds and their types, from the text that `scripts/generate-kinds` writes.
//! A type's fields are parsed when it is first used.

use std::collections::{BTreeMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use crate::document::Node;

const TEXT: &str = include_str!("kinds.txt");
/// More kinds, types and fields, from `scripts/generate-later-kinds`.
const LATER_TEXT: &str = include_str!("later-kinds.txt");

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut kinds = Vec::new();
    let mut types: BTreeMap<&str, [&str; 2]> = BTreeMap::new();
    for (index, text) in [TEXT, LATER_TEXT].into_iter().enumerate() {
        let mut paragraphs = text.split("\n\n").skip(1);
        kinds.extend(paragraphs.next().unwrap_or("").lines().filter_map(Kind::parse));
        for (name, rows) in paragraphs.filter_map(|paragraph| paragraph.split_once('\n')) {
            types.entry(name).or_default()[index] = rows;
        }
    }
    let types = types.into_iter().map(|(name, rows)| Struct {
        name,
        rows,
        parsed: OnceLock::new(),
        split_name: OnceLock::new(),
    });
    Table { kinds, types: types.collect() }
});

struct Table {
    kinds: Vec<Kind>,
    /// Sorted by name.
    types: Vec<Struct>,
}

pub(crate) struct Kind {
    pub(crate) api_version: &'static str,
    pub(crate) name: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) namespaced: bool,
    pub(crate) type_name: &'static str,
    subresources: &'static str,
}

impl Kind {
    pub(crate) fn all() -> &'static [Kind] {
        &TABLE.kinds
    }

    pub(crate) fn find(api_version: &str, name: &str) -> Option<&'static Kind> {
        Kind::all().iter().find(|kind| kind.name == name && kind.api_version == api_version)
    }

    fn parse(row: &'static str) -> Option<Kind> {
        let mut words = row.split(' ');
        Some(Kind {
            api_version: words.next()?,
            name: words.next()?,
            plural: words.next()?,
            namespaced: words.next()? == "namespaced",
            type_name: words.next()?,
            subresources: words.next().unwrap_or(""),
        })
    }

    pub(crate) fn has_subresource(&self, name: &str) -> bool {
        self.subresources().any(|subresource| subresource.0 == name)
    }

    /// Each subresource's name, and its type if that differs from the kind's type.
    pub(crate) fn subresources(
        &self,
    ) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let entries = self.subresources.split_terminator(',');
        entries.map(|entry| {
            entry.split_once('=').map_or((entry, None), |(name, own)| (name, Some(own)))
        })
    }
}

pub(crate) enum Type {
    Any,
    Bool,
    Int32,
    Int64,
    Number,
    String,
    Bytes,
    IntOrString,
    Quantity,
    /// A quantity in a map of resources, which is rounded up to thousandths.
    Amount,
    Time,
    MicroTime,
    List(Box<Type>),
    Map(Box<Type>),
    Struct(&'static Struct),
}

impl Type {
    pub(crate) fn named(name: &str) -> Type {
        match name {
            "bool" => Type::Bool,
            "int32" => Type::Int32,
            "int64" => Type::Int64,
            "number" => Type::Number,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "int-or-string" => Type::IntOrString,
            "quantity" => Type::Quantity,
            "{}quantity" => Type::Map(Box::new(Type::Amount)),
            "time" => Type::Time,
            "microtime" => Type::MicroTime,
            _ => match name.split_at_checked(2) {
                Some(("[]", item)) => Type::List(Box::new(Type::named(item))),
                Some(("{}", value)) => Type::Map(Box::new(Type::named(value))),
                _ => Struct::find(name).map_or(Type::Any, Type::Struct),
            },
        }
    }
}

pub(crate) struct Struct {
    /// The type's name, such as `core.v1.PodSpec`.
    pub(crate) name: &'static str,
    /// Those of each table.
    rows: [&'static str; 2],
    parsed: OnceLock<Vec<Field>>,
    split_name: OnceLock<(&'static str, &'static str)>,
}

impl Struct {
    pub(crate) fn find(name: &str) -> Option<&'static Struct> {
        let index = TABLE.types.binary_search_by(|other| other.name.cmp(name)).ok()?;
        TABLE.types.get(index)
    }

    /// The group and the bare name, such as `core` and `PodSpec`. They are cached, since defaulting
    /// asks for them at every struct of every object.
    pub(crate) fn group_and_name(&self) -> (&'static str, &'static str) {
        *self.split_name.get_or_init(|| {
            let mut parts = self.name.split('.');
            (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default())
        })
    }

    /// Sorted by name.
    pub(crate) fn fields(&self) -> &[Field] {
        self.parsed.get_or_init(|| {
            let mut fields =
                Vec::from_iter(self.rows.into_iter().flat_map(str::lines).filter_map(Field::parse));
            fields.sort_by_key(|field| field.name);
            fields
        })
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name == name)
    }
}

/// How server-side apply merges a field.
#[derive(Clone, Copy, Default)]
pub(crate) struct Merging {
    /// The fields that identify an item of a list, joined by commas.
    pub(crate) keys: Option<&'static str>,
    pub(crate) is_set: bool,
    /// For a map or a struct.
    pub(crate) is_atomic: bool,
    pub(crate) has_atomic_items: bool,
}

impl Merging {
    fn parse(marks: impl Iterator<Item = &'static str>) -> Merging {
        marks.fold(Merging::default(), |merging, mark| match mark {
            "set" => Merging { is_set: true, ..merging },
            "atomic" => Merging { is_atomic: true, ..merging },
            "atomic-items" => Merging { has_atomic_items: true, ..merging },
            _ => Merging { keys: mark.strip_prefix("keys="), ..merging },
        })
    }
}

pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) of_type: Type,
    pub(crate) merging: Merging,
    /// Whether the zero value counts as absent, because the Go field is not a pointer.
    pub(crate) omits_empty: bool,
    /// The value that an absent field gets: a default, or a zero value that Go always writes.
    pub(crate) default_value: Option<Node>,
    pub(crate) is_required: bool,
    enum_values: Option<&'static str>,
}

impl Field {
    fn parse(row: &'static str) -> Option<Field> {
        let mut words = row.trim_start().splitn(4, ' ');
        let name = words.next()?;
        let mut of_type = words.next()?.split(';');
        let marks = words.next()?;
        let (marks, enum_values) = marks
            .split_once('=')
            .map_or((marks, None), |(marks, enum_values)| (marks, Some(enum_values)));
        Some(Field {
            name,
            of_type: Type::named(of_type.next()?),
            merging: Merging::parse(of_type),
            omits_empty: marks.starts_with("drop"),
            is_required: marks.ends_with('!'),
            enum_values,
            default_value: words
                .next()
                .and_then(|json| json.parse::<serde_json::Value>().ok())
                .map(Node::from),
        })
    }

    /// The strings that the field may hold. Empty if any string is allowed.
    pub(crate) fn enum_values(&self) -> impl Iterator<Item = &'static str> {
        self.enum_values.into_iter().flat_map(|enum_values| enum_values.split('|'))
    }
}

/// Whether any built-in type has a field of this name.
pub(crate) fn is_field_name(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        TEXT.lines()
            .chain(LATER_TEXT.lines())
            .filter_map(|row| row.strip_prefix("  ")?.split(' ').next())
            .collect()
    });
    NAMES.contains(name)
}
