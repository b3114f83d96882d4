//! How far each function looks into its arguments, which decides whether an unknown value stops it.

use crate::{Budget, Error, Value};

#[derive(Clone, Copy)]
pub(super) enum ReadDepth {
    /// The function passes its arguments on, or handles unknown values itself.
    Nothing,
    /// The function moves members about, or compares them with `equal`.
    Surface,
    /// As `Surface`, but the last argument is read in full.
    Last,
    /// The default, so that a new function cannot take a stand-in for the real thing.
    Everything,
}

impl ReadDepth {
    pub(super) fn of(function: &str) -> ReadDepth {
        match function {
            "_==_" | "_!=_" | "dyn" | "optional.of" | "descendants" => ReadDepth::Nothing,
            "size" | "type" | "_+_" | "@in" | "first" | "last" | "slice" | "reverse" => {
                ReadDepth::Surface
            }
            "flatten" | "distinct" | "indexOf" | "lastIndexOf" => ReadDepth::Surface,
            "sets.contains" | "sets.intersects" | "sets.equivalent" => ReadDepth::Surface,
            "hasValue" | "value" | "unwrapOpt" | "optional.unwrap" => ReadDepth::Surface,
            "optional.ofNonZeroValue" => ReadDepth::Surface,
            "kyverno.isMap" | "kyverno.isList" | "kyverno.isTruthy" | "kyverno.type" => {
                ReadDepth::Surface
            }
            "kyverno.toList" | "kyverno.argument" => ReadDepth::Surface,
            "@sortBy" | "kyverno.missing" => ReadDepth::Last,
            _ => ReadDepth::Everything,
        }
    }

    /// Fails if an unknown value lies within this depth.
    #[inline]
    pub(super) fn check(self, arguments: &[Value<'_>], budget: &Budget) -> Result<(), Error> {
        for argument in arguments {
            match (argument, self) {
                (
                    Value::Opaque(_),
                    ReadDepth::Surface | ReadDepth::Last | ReadDepth::Everything,
                ) => {
                    argument.known()?;
                }
                (Value::List(_) | Value::Map(_) | Value::Optional(_), ReadDepth::Everything) => {
                    argument.search(&mut || budget.work(1))?;
                }
                (Value::List(_), ReadDepth::Last) => {
                    arguments[arguments.len() - 1].search(&mut || budget.work(1))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
