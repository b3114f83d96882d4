//! Builds CEL expressions and prints them. The constructors fold constants, so a translator can
//! combine parts freely and still get no `true && …`.

mod glob;
mod labels;
mod logic;
mod print;

use std::rc::Rc;

use celgate_cel::Path;
use serde_json::Value as Json;

pub(crate) use self::glob::{matches_any_glob, matches_glob};
pub(crate) use self::labels::{has_value, meets_all};
pub(crate) use self::print::is_identifier;

/// With its indentation in YAML, an expression's line then has at most 100 characters.
pub(crate) const EXPRESSION_WIDTH: usize = 92;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Literal(Json),
    /// It may have dots, as in `variables.images`.
    Name(String),
    /// CEL that someone wrote.
    Source(String),
    /// `of.key` or `of[key]`, or with a `?`.
    Select {
        of: Box<Expr>,
        key: Box<Expr>,
        is_optional: bool,
    },
    /// Whether a [`Expr::Select`] finds something.
    Has(Box<Expr>),
    Call(&'static str, Vec<Expr>),
    /// Also a macro, whose first arguments are then the names of its variables.
    Method(Box<Expr>, &'static str, Vec<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Binary(Box<Expr>, &'static str, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// `Object.spec{…}` or `JSONPatch{…}`.
    Struct(String, Vec<(String, Expr)>),
    /// An expression with the field that it was made from, and the text that stands for it.
    Mapped(Box<Expr>, Rc<(Path, String)>),
}

pub(crate) const TRUE: Expr = Expr::Literal(Json::Bool(true));
pub(crate) const FALSE: Expr = Expr::Literal(Json::Bool(false));
pub(crate) const NULL: Expr = Expr::Literal(Json::Null);

pub(crate) fn literal(value: impl Into<Json>) -> Expr {
    Expr::Literal(value.into())
}

pub(crate) fn name(name: impl Into<String>) -> Expr {
    Expr::Name(name.into())
}

pub(crate) fn call(function: &'static str, arguments: impl Into<Vec<Expr>>) -> Expr {
    Expr::Call(function, arguments.into())
}

/// A list of constants is one literal.
pub(crate) fn list(items: impl IntoIterator<Item = Expr>) -> Expr {
    let items = Vec::from_iter(items);
    let constants = items.iter().map(|item| item.as_literal().cloned()).collect::<Option<Json>>();
    constants.map_or(Expr::List(items), Expr::Literal)
}

/// CEL wants the members of a list or map to have one type.
pub(crate) fn of_one_type(members: Vec<Expr>) -> Vec<Expr> {
    fn type_name(member: &Expr) -> Option<&str> {
        match member {
            Expr::Literal(Json::String(_)) | Expr::Call("string", _) => Some("string"),
            Expr::Binary(left, "+", right) => type_name(left).or(type_name(right)),
            Expr::Struct(name, _) => Some(name),
            _ => None,
        }
    }
    let is_alike = members
        .windows(2)
        .all(|pair| type_name(&pair[0]).is_some_and(|it| Some(it) == type_name(&pair[1])));
    if is_alike { members } else { members.into_iter().map(|it| call("dyn", [it])).collect() }
}

/// Joins strings.
pub(crate) fn concat(parts: impl IntoIterator<Item = Expr>) -> Expr {
    let mut joined: Vec<Expr> = Vec::new();
    for part in parts.into_iter().flat_map(Expr::into_summands) {
        match (joined.last_mut(), part.as_str()) {
            (_, Some("")) => {}
            (Some(Expr::Literal(Json::String(before))), Some(text)) => before.push_str(text),
            _ => joined.push(part),
        }
    }
    joined.into_iter().reduce(|left, right| left.binary("+", right)).unwrap_or(literal(""))
}

/// `text` in camel case, without what a name cannot have.
pub(crate) fn to_identifier(text: &str) -> String {
    let words =
        text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty());
    let words = words.enumerate().map(|(index, word)| match index {
        0 => word.to_owned(),
        _ => word[..1].to_uppercase() + &word[1..],
    });
    let name = String::from_iter(words);
    if is_identifier(&name) { name } else { format!("_{name}") }
}

/// `cel.bind(variable, value, body)`.
pub(crate) fn bind(variable: &str, value: Expr, body: Expr) -> Expr {
    if body.reads(variable) { call("cel.bind", [name(variable), value, body]) } else { body }
}

impl Expr {
    /// `self.a.b`, for the path `a.b`.
    pub(crate) fn field(self, dotted: &str) -> Expr {
        dotted.split('.').fold(self, |of, key| of.select(literal(key), false))
    }

    /// `self.?a.?b`, for the path `a.b`.
    pub(crate) fn optional_field(self, dotted: &str) -> Expr {
        dotted.split('.').fold(self, |of, key| of.select(literal(key), true))
    }

    pub(crate) fn select(self, key: Expr, is_optional: bool) -> Expr {
        Expr::Select { of: Box::new(self), key: Box::new(key), is_optional }
    }

    pub(crate) fn has(self, key: Expr) -> Expr {
        Expr::Has(Box::new(self.select(key, true)))
    }

    pub(crate) fn method(self, method: &'static str, arguments: impl Into<Vec<Expr>>) -> Expr {
        Expr::Method(Box::new(self), method, arguments.into())
    }

    pub(crate) fn or_value(self, default: Expr) -> Expr {
        self.method("orValue", [default])
    }

    /// A macro with one variable, such as `map` or `filter`.
    pub(crate) fn each(self, macro_name: &'static str, variable: &str, body: Expr) -> Expr {
        self.method(macro_name, [name(variable), body])
    }

    pub(crate) fn mapped(self, field: &Path, text: impl Into<String>) -> Expr {
        match self {
            Expr::Literal(_) => self,
            _ => Expr::Mapped(Box::new(self), Rc::new((field.clone(), text.into()))),
        }
    }

    pub(crate) fn as_literal(&self) -> Option<&Json> {
        if let Expr::Literal(value) = self { Some(value) } else { None }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        self.as_literal()?.as_str()
    }

    /// The operands of a run of `+`.
    pub(crate) fn into_summands(self) -> Vec<Expr> {
        match self {
            Expr::Binary(left, "+", right) => {
                [left.into_summands(), right.into_summands()].concat()
            }
            other => vec![other],
        }
    }

    pub(crate) fn children(&self) -> Vec<&Expr> {
        match self {
            Expr::Literal(_) | Expr::Name(_) | Expr::Source(_) => Vec::new(),
            Expr::Has(only) | Expr::Not(only) | Expr::Mapped(only, _) => vec![only],
            Expr::Select { of: left, key: right, .. } | Expr::Binary(left, _, right) => {
                vec![left, right]
            }
            Expr::Call(_, all) | Expr::And(all) | Expr::Or(all) | Expr::List(all) => {
                all.iter().collect()
            }
            Expr::Method(receiver, _, rest) => [&**receiver].into_iter().chain(rest).collect(),
            Expr::Conditional(all) => all.iter().collect(),
            Expr::Struct(_, fields) => fields.iter().map(|(_, value)| value).collect(),
            Expr::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
        }
    }

    /// Whether `test` holds for it or for any part of it.
    pub(crate) fn contains(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    pub(crate) fn reads(&self, variable: &str) -> bool {
        self.contains(&|part| matches!(part, Expr::Name(name) if name == variable))
    }

    /// The number of its nodes.
    pub(crate) fn size(&self) -> usize {
        1 + self.children().into_iter().map(Expr::size).sum::<usize>()
    }

    /// Rebuilds it from the leaves up, with `change` applied to each part.
    pub(crate) fn rewrite(self, change: &mut dyn FnMut(Expr) -> Expr) -> Expr {
        let rebuilt = self.map_children(&mut |child| child.rewrite(change));
        change(rebuilt)
    }

    /// With `change` applied to its direct parts, and folded again.
    pub(crate) fn map_children(self, change: &mut dyn FnMut(Expr) -> Expr) -> Expr {
        let mut all = |parts: Vec<Expr>| Vec::from_iter(parts.into_iter().map(&mut *change));
        match self {
            Expr::Literal(_) | Expr::Name(_) | Expr::Source(_) => self,
            Expr::Call(function, arguments) => Expr::Call(function, all(arguments)),
            Expr::And(terms) => Expr::all(all(terms)),
            Expr::Or(terms) => Expr::any(all(terms)),
            Expr::List(items) => list(all(items)),
            Expr::Method(receiver, method, arguments) => {
                let arguments = all(arguments);
                change(*receiver).method(method, arguments)
            }
            Expr::Select { of, key, is_optional } => change(*of).select(change(*key), is_optional),
            Expr::Has(select) => Expr::Has(Box::new(change(*select))),
            Expr::Not(operand) => !change(*operand),
            Expr::Mapped(inner, source) => Expr::Mapped(Box::new(change(*inner)), source),
            Expr::Binary(left, operator, right) => change(*left).binary(operator, change(*right)),
            Expr::Conditional(parts) => {
                let [condition, then, otherwise] = parts.map(change);
                condition.then(then, otherwise)
            }
            Expr::Struct(name, fields) => Expr::Struct(
                name,
                fields.into_iter().map(|(field, value)| (field, change(value))).collect(),
            ),
            Expr::Map(entries) => {
                Expr::Map(entries.into_iter().map(|(k, v)| (change(k), change(v))).collect())
            }
        }
    }

    /// With `new` in the place of each part that equals `old`.
    pub(crate) fn replace(self, old: &Expr, new: &Expr) -> Expr {
        self.rewrite(&mut |part| if part == *old { new.clone() } else { part })
    }
}
