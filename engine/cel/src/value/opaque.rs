//! Values of the libraries' own types.

use std::fmt;

/// A value that only its library's functions can look into.
#[derive(Clone, Copy, Debug)]
pub struct Opaque<'a>(pub(crate) Inner<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Inner<'a> {
    Authorizer(crate::library::authorizer::Stage<'a>),
    Quantity(crate::library::quantity::Quantity<'a>),
}

impl Opaque<'_> {
    pub(crate) fn type_name(&self) -> &'static str {
        match &self.0 {
            Inner::Authorizer(stage) => stage.type_name(),
            Inner::Quantity(_) => crate::library::quantity::NAME,
        }
    }

    pub(crate) fn equals(&self, other: &Opaque<'_>) -> bool {
        match (&self.0, &other.0) {
            (Inner::Quantity(left), Inner::Quantity(right)) => left.compare(*right).is_eq(),
            _ => false,
        }
    }
}

/// The text that stands for the value in JSON output.
impl fmt::Display for Opaque<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Inner::Authorizer(stage) => formatter.write_str(stage.type_name()),
            Inner::Quantity(quantity) => quantity.fmt(formatter),
        }
    }
}
