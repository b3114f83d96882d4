//! How far each function looks into its arguments, which decides whether an unknown value stops it.

use crate::{Budget, Error, Value};

#[derive(Clone, Copy)]
pub(super) enum Reach {
    /// It hands them on, or meets an unknown value itself.
    Nothing,
    /// It moves members about, or compares them with `equal`.
    Surface,
    /// As `Surface`, but it reads all of the last one.
    Last,
    /// The default, so that a new function cannot take a stand-in for the real thing.
    Everything,
}

impl Reach {
    pub(super) fn of(function: &str) -> Reach {
        match function {
            "_==_" | "_!=_" | "dyn" | "optional.of" | "descendants" => Reach::Nothing,
            "size" | "type" | "_+_" | "@in" | "first" | "last" | "slice" | "reverse" => {
                Reach::Surface
            }
            "flatten" | "distinct" | "indexOf" | "lastIndexOf" => Reach::Surface,
            "sets.contains" | "sets.intersects" | "sets.equivalent" => Reach::Surface,
            "hasValue" | "value" | "unwrapOpt" | "optional.unwrap" => Reach::Surface,
            "optional.ofNonZeroValue" => Reach::Surface,
            "@sortBy" => Reach::Last,
            _ => Reach::Everything,
        }
    }

    /// Fails if an unknown value is within reach.
    #[inline]
    pub(super) fn check(self, arguments: &[Value<'_>], budget: &Budget) -> Result<(), Error> {
        for argument in arguments {
            match (argument, self) {
                (Value::Opaque(_), Reach::Surface | Reach::Last | Reach::Everything) => {
                    argument.known()?;
                }
                (Value::List(_) | Value::Map(_) | Value::Optional(_), Reach::Everything) => {
                    argument.search(&mut || budget.work(1))?;
                }
                (Value::List(_), Reach::Last) => {
                    arguments[arguments.len() - 1].search(&mut || budget.work(1))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
