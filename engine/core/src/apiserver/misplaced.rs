//! Finds the fields that decoding drops because they belong to another type.

use crate::document::{Entry, Node};
use crate::schema::table::{Struct, Type, is_field_name};

/// A key that its parent's type does not have.
pub(crate) struct MisplacedField<'n> {
    pub(crate) entry: &'n Entry,
    pub(crate) parent: &'static Struct,
}

/// The misplaced fields of a built-in kind's object, as it is written.
pub(crate) fn misplaced_fields(object: &Node) -> Vec<MisplacedField<'_>> {
    let mut found = Vec::new();
    if let Some(kind) = super::built_in_kind(object) {
        collect(object, &Type::named(kind.type_name), &mut found);
    }
    found
}

fn collect<'n>(node: &'n Node, of_type: &Type, found: &mut Vec<MisplacedField<'n>>) {
    match of_type {
        Type::List(item) => node.items().iter().for_each(|it| collect(it, item, found)),
        Type::Map(value) => node.entries().iter().for_each(|it| collect(&it.value, value, found)),
        Type::Struct(parent) => {
            for entry in node.entries().iter().filter(|entry| !entry.value.is_null()) {
                match parent.field(&entry.key) {
                    Some(field) => collect(&entry.value, &field.of_type, found),
                    None if is_field_name(&entry.key) => {
                        found.push(MisplacedField { entry, parent })
                    }
                    None => {}
                }
            }
        }
        _ => {}
    }
}
