//! The one function that Kubernetes adds for mutations.

use super::{Cost, Library, only_text};
use crate::{Type, Value};

pub(super) fn declare(library: &mut Library) {
    library
        .function("jsonpatch.escapeKey", [Type::String], Type::String, |frame, arguments| {
            let key = only_text(arguments)?;
            frame.reserve(2 * key.len())?;
            Ok(Value::String(frame.arena.alloc_str(&key.replace('~', "~0").replace('/', "~1"))))
        })
        .cost(Cost::SCAN);
}
