//! Where kube-apiserver's CEL departs from what its documentation promises. A
//! ValidatingAdmissionPolicy gets these, since the API server runs it. No other format does.

use std::sync::Arc;

use super::{Cost, Folding, Library, Overload, Specialized, quantity};
use crate::{Error, Type, Value};

pub(super) fn declare(library: &mut Library) {
    quantity::declare_incomparable_sums(library);
    library
        .function("duration", [Type::Int], Type::Duration, |_, arguments| match arguments {
            [Value::Int(_)] => {
                Err(Error::new("type conversion error from 'int' to 'google.protobuf.Duration'"))
            }
            _ => Err(Error::NO_OVERLOAD),
        })
        .folding(Folding::Conversion);
    for name in ["_==_", "_!=_"] {
        for overload in library.functions.entry(name).or_default() {
            overload.cost(Cost::Comparison { opens_optionals: true });
        }
    }
}

/// A conversion that takes only the type that the checker chose, though the value may have another.
/// `namespaceObject`'s times are declared as timestamps, for example, and are strings.
pub(crate) fn checked_conversion(overload: &Overload) -> Option<Specialized> {
    let expected = match overload.parameters[..] {
        _ if overload.folding != Folding::Conversion => return None,
        [Type::Bool] => "bool",
        [Type::Int] => "int",
        [Type::Uint] => "uint",
        [Type::Double] => "double",
        [Type::String] => "string",
        [Type::Bytes] => "bytes",
        [Type::Timestamp] => "google.protobuf.Timestamp",
        [Type::Duration] => "google.protobuf.Duration",
        _ => return None,
    };
    let native = overload.native;
    Some(Arc::new(move |frame, arguments| match arguments {
        [value] if value.type_name() == expected => native(frame, arguments),
        _ => Err(Error::NO_OVERLOAD),
    }))
}
