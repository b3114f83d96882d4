//! How a library declares a function.

use std::cell::Cell;
use std::sync::Arc;

use super::{Cost, Library};
use crate::run::{Frame, Outcome};
use crate::{Type, Value};

/// An implementation. A method's receiver is the first argument. It matches on the arguments
/// itself, since `dyn` lets anything through, and gives `Error::NO_OVERLOAD` for other types.
pub(crate) type Native = for<'a> fn(&mut Frame<'a>, &[Value<'a>]) -> Outcome<'a>;

/// An implementation that has done part of its work at compile time.
pub(crate) type Specialized =
    Arc<dyn for<'a> Fn(&mut Frame<'a>, &[Value<'a>]) -> Outcome<'a> + Send + Sync>;

/// Looks at a call at compile time. The function may specialise the call, or refuse an argument.
pub(crate) type Prepare = fn(&Arguments<'_>) -> Prepared;
pub(crate) type Prepared = Result<Option<Specialized>, ArgumentError>;

/// Why an argument is refused at compile time.
pub(crate) struct ArgumentError {
    /// The argument's position. A method's receiver is 0.
    pub(crate) index: usize,
    pub(crate) message: String,
}

impl ArgumentError {
    pub(super) fn new(index: usize, message: impl ToString) -> Self {
        ArgumentError { index, message: message.to_string() }
    }
}

/// What is known of a call's arguments at compile time.
pub(crate) struct Arguments<'a> {
    pub(crate) constants: &'a [Option<Value<'a>>],
    pub(crate) written: &'a [ArgumentSyntax],
    /// The work that preparing this expression's calls has taken so far.
    pub(crate) work: &'a Cell<usize>,
}

/// An argument as it stands in the source.
pub(crate) struct ArgumentSyntax {
    pub(crate) is_literal: bool,
    /// If it is a list literal: each member's type, then the types in that member's own literals.
    pub(crate) members: Option<Vec<Vec<Type>>>,
}

/// Whether a call on constants is evaluated at compile time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folding {
    Never,
    /// Only to save time: its cost is still charged, and an error waits for run time.
    Constructor,
    /// As in Kubernetes: it costs nothing, and an error refuses the expression.
    Conversion,
}

#[derive(Clone)]
pub(crate) struct Overload {
    pub(crate) name: &'static str,
    pub(crate) is_method: bool,
    pub(crate) parameters: Vec<Type>,
    pub(crate) result: Type,
    pub(crate) native: Native,
    /// Replaces `native` where the function needs more than its arguments.
    pub(crate) specialized: Option<Specialized>,
    pub(crate) cost: Cost,
    /// cel-go charges 1 where static types leave more than one overload; Kubernetes' own costs
    /// go by the function's name.
    pub(crate) cost_needs_resolution: bool,
    pub(crate) folding: Folding,
    pub(crate) prepare: Option<Prepare>,
}

impl Overload {
    /// A cost that applies whichever overload of this name runs.
    pub(super) fn cost(&mut self, cost: Cost) -> &mut Self {
        self.cost = cost;
        self
    }

    /// A cost that applies only where the checker chose this overload alone.
    pub(super) fn cost_if_resolved(&mut self, cost: Cost) -> &mut Self {
        self.cost_needs_resolution = true;
        self.cost(cost)
    }

    pub(super) fn folding(&mut self, folding: Folding) -> &mut Self {
        self.folding = folding;
        self
    }

    pub(super) fn specialized(&mut self, specialized: Specialized) -> &mut Self {
        self.specialized = Some(specialized);
        self
    }

    pub(super) fn prepare(&mut self, prepare: Prepare) -> &mut Self {
        self.prepare = Some(prepare);
        self
    }
}

impl Library {
    /// Declares `name(parameters…)`, at a cost of 1.
    pub(super) fn function(
        &mut self,
        name: &'static str,
        parameters: impl Into<Vec<Type>>,
        result: Type,
        native: Native,
    ) -> &mut Overload {
        self.functions.entry(name).or_default().push_mut(Overload {
            name,
            is_method: false,
            parameters: parameters.into(),
            result,
            native,
            specialized: None,
            cost: Cost::Fixed(1),
            cost_needs_resolution: false,
            folding: Folding::Never,
            prepare: None,
        })
    }

    /// Declares one function under several names.
    pub(super) fn functions(
        &mut self,
        names: &[&'static str],
        parameters: &[Type],
        result: &Type,
        native: Native,
    ) {
        for name in names {
            self.function(name, parameters, result.clone(), native);
        }
    }

    /// Declares `receiver.name(rest…)`, where the receiver is the first parameter.
    pub(super) fn method(
        &mut self,
        name: &'static str,
        parameters: impl Into<Vec<Type>>,
        result: Type,
        native: Native,
    ) -> &mut Overload {
        let overload = self.function(name, parameters, result, native);
        overload.is_method = true;
        overload
    }
}
