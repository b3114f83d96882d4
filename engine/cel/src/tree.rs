//! The checked tree: names resolved, macros recognised, every node typed and placed.
//!
//! `run` lowers it to closures; `explain` walks it.

use crate::Type;
use crate::error::Span;
use crate::library::{Cost, Folding, Native, Prepare, Specialized};

#[derive(Clone)]
pub(crate) struct Expr {
    pub(crate) span: Span,
    pub(crate) ty: Type,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// An entry of the program's constant pool. `cost` is what Kubernetes, which folds less,
    /// spends on computing it.
    Constant {
        index: usize,
        cost: u64,
    },
    /// A value that the [`Scope`](crate::Scope) holds.
    Global(usize),
    /// A member of `variables`, which the scope computes when it is first read.
    Variable(usize),
    /// The variable of a loop or of `cel.bind`, by slot.
    Local(usize),
    Access(Box<Access>),
    Call(Box<Call>),
    /// A run of `||` if `decided_by` is true, else of `&&`.
    Logic {
        decided_by: bool,
        terms: Vec<Expr>,
    },
    /// Condition, then, otherwise.
    Conditional(Box<[Expr; 3]>),
    /// `a.or(b)`, or with `unwrap`, `a.orValue(b)`.
    Fallback {
        operands: Box<[Expr; 2]>,
        unwrap: bool,
        eager: bool,
    },
    List(Vec<Member>),
    Map(Vec<(Expr, Member)>),
    Loop(Box<Loop>),
    /// Runs the second operand with the first in `slot`.
    Bind {
        slot: usize,
        operands: Box<[Expr; 2]>,
    },
    /// A name that an unchecked expression does not resolve.
    Unresolved(String),
}

/// A member of a list or map literal; `optional` ones are left out when empty.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) value: Expr,
    pub(crate) optional: bool,
}

/// `operand.field` or `operand[key]`.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) operand: Expr,
    pub(crate) key: Key,
    pub(crate) mode: Mode,
    /// Whether the operand is a member of `variables` that has no fields if it is an optional.
    pub(crate) is_on_closed_variable: bool,
    /// Whether a field of a list is missing, rather than an error.
    pub(crate) is_for_jmespath: bool,
}

#[derive(Clone)]
pub(crate) enum Key {
    Field(Box<str>),
    Computed(Expr),
}

/// What an access gives for a missing key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// An error.
    Required,
    /// An empty optional.
    Optional,
    /// `false`, as in `has(…)`.
    Test,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) callee: Callee,
    /// A method's receiver comes first.
    pub(crate) arguments: Vec<Expr>,
    /// Those of the first overload that fits.
    pub(crate) folding: Folding,
    pub(crate) prepare: Option<Prepare>,
}

/// All that running a call needs besides its arguments.
#[derive(Clone)]
pub(crate) struct Callee {
    pub(crate) name: &'static str,
    /// The implementations that the static types allow, tried in turn.
    pub(crate) natives: Vec<Native>,
    /// Replaces them where a constant argument, such as a regex, could be prepared.
    pub(crate) specialized: Option<Specialized>,
    pub(crate) cost: Cost,
}

#[derive(Clone)]
pub(crate) struct Loop {
    pub(crate) kind: LoopKind,
    pub(crate) range: Expr,
    /// Holds the element of a list or the key of a map; with `second`, the index or key.
    pub(crate) first: usize,
    pub(crate) second: Option<usize>,
    pub(crate) filter: Option<Expr>,
    pub(crate) body: Expr,
}

/// What a loop makes of its items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopKind {
    /// `all`.
    All,
    /// `exists`.
    Exists,
    /// `exists_one`.
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    List,
    /// `transformMap`.
    Map,
    /// `transformMapEntry`.
    Entries,
}

impl Expr {
    pub(crate) fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Access(access) => match &access.key {
                Key::Field(_) => vec![&access.operand],
                Key::Computed(key) => vec![&access.operand, key],
            },
            Kind::Call(call) => call.arguments.iter().collect(),
            Kind::Logic { terms, .. } => terms.iter().collect(),
            Kind::Conditional(operands) => operands.iter().collect(),
            Kind::Fallback { operands, .. } | Kind::Bind { operands, .. } => {
                operands.iter().collect()
            }
            Kind::List(members) => members.iter().map(|member| &member.value).collect(),
            Kind::Map(entries) => entries.iter().flat_map(|(k, v)| [k, &v.value]).collect(),
            Kind::Loop(each) => {
                [&each.range].into_iter().chain(&each.filter).chain([&each.body]).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            Kind::Access(access) => match &mut access.key {
                Key::Field(_) => vec![&mut access.operand],
                Key::Computed(key) => vec![&mut access.operand, key],
            },
            Kind::Call(call) => call.arguments.iter_mut().collect(),
            Kind::Logic { terms, .. } => terms.iter_mut().collect(),
            Kind::Conditional(operands) => operands.iter_mut().collect(),
            Kind::Fallback { operands, .. } | Kind::Bind { operands, .. } => {
                operands.iter_mut().collect()
            }
            Kind::List(members) => members.iter_mut().map(|member| &mut member.value).collect(),
            Kind::Map(entries) => entries.iter_mut().flat_map(|(k, v)| [k, &mut v.value]).collect(),
            Kind::Loop(each) => {
                let Loop { range, filter, body, .. } = &mut **each;
                [range].into_iter().chain(filter).chain([body]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The number of levels down to the deepest leaf.
    pub(crate) fn height(&self) -> usize {
        crate::stack::deeper(|| {
            1 + self.children().into_iter().map(Expr::height).max().unwrap_or(0)
        })
    }
}
