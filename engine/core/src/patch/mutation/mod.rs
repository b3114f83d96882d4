//! Patches as mutating policies write them, and the difference between two objects.
//!
//! A patch gives a new value that shares every untouched part with the old one. So its cost, and
//! that of a diff, grows with the change and not with the object.

mod anchors;
mod apply_configuration;
mod compare;
mod diff;
mod editor;
mod json_patch;
mod rebase;
mod strategic_merge;

pub(crate) use self::anchors::Anchor;
pub(crate) use self::apply_configuration::{ApplyOptions, AtomicFields, ListOrder};
pub(crate) use self::compare::{
    are_in_place, counterparts, field_near, is_equal, is_identical, members,
};
pub(crate) use self::diff::{Difference, changes, show, to_json_patch};
pub(crate) use self::editor::{Editor, ObjectNames, Token, to_path};
pub(crate) use self::json_patch::{JsonPatchOptions, MissingPaths, Operations};
pub(crate) use self::rebase::rebase;
