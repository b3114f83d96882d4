//! A list that is kept as the loops that make it, so that a test of its elements becomes nested
//! `all` or `exists` rather than `map`, `flatten` and `filter`.

use serde_json::Value as Json;

use super::query::Term;
use super::value::{Value, without_optionals};
use super::{Converter, Shape};
use crate::codegen::{Expr, TRUE, literal, name, to_identifier};

#[derive(Clone)]
pub(super) struct Sequence {
    pub(super) steps: Vec<Step>,
    /// In terms of the steps' variables.
    pub(super) item: Box<Term>,
    /// Unless this holds the list is null. The steps then give no element.
    pub(super) is_present: Expr,
    /// What `list || default` has in the place of an empty list.
    pub(super) default: Option<Json>,
}

#[derive(Clone)]
pub(super) enum Step {
    Each {
        variable: String,
        range: Expr,
    },
    /// Over the keys of a map.
    Keys {
        variable: String,
        map: Value,
    },
    If(Expr),
}

impl Sequence {
    /// One element, or none if it is null.
    pub(super) fn of_one(value: &Value) -> Sequence {
        let item = Box::new(Term::Value(value.required()));
        Sequence {
            steps: vec![Step::If(value.is_present())],
            item,
            is_present: value.is_present(),
            default: None,
        }
    }

    /// The same list, for a function that fails on null.
    pub(super) fn required(mut self) -> Sequence {
        match self.steps.first_mut().filter(|_| self.is_present != TRUE) {
            Some(Step::Each { range, .. }) => {
                if let Expr::Method(chain, "orValue", _) = range {
                    *range = without_optionals((**chain).clone());
                }
            }
            Some(Step::Keys { map, .. }) => *map = map.required(),
            _ => {}
        }
        Sequence { is_present: TRUE, ..self }
    }

    /// Whether `test`, which is in terms of the item, holds for some element.
    pub(super) fn exists(&self, test: Expr) -> Expr {
        self.steps.iter().rfold(test, |test, step| match step {
            Step::If(condition) => condition.clone().and(test),
            Step::Each { variable, range } => range.clone().exists(variable, test),
            Step::Keys { variable, map } => match (&test, map.or_value(Expr::Map(Vec::new()))) {
                (Expr::Binary(left, "==", key), _)
                    if **left == name(variable) && key.as_str().is_some() =>
                {
                    map.guard.clone().and(map.expr.clone().has((**key).clone()))
                }
                (_, range) => range.exists(variable, test),
            },
        })
    }

    /// The list of `element`, which is in terms of the item.
    pub(super) fn collect(&self, element: Expr) -> Expr {
        let (mut list, mut conditions) = (None, TRUE);
        for step in self.steps.iter().rev() {
            let (variable, mut range) = match step {
                Step::If(condition) => {
                    conditions = condition.clone().and(conditions);
                    continue;
                }
                Step::Each { variable, range } => (variable, range.clone()),
                Step::Keys { variable, map } => (variable, map.or_value(Expr::Map(Vec::new()))),
            };
            let is_list = conditions != TRUE || matches!(step, Step::Each { .. });
            if conditions != TRUE {
                range = range.each("filter", variable, std::mem::replace(&mut conditions, TRUE));
            }
            list = Some(match list {
                None if is_list && element == name(variable) => range,
                None => range.each("map", variable, element.clone()),
                Some(inner) => range.each("map", variable, inner).method("flatten", []),
            });
        }
        conditions.then(list.unwrap_or(Expr::List(vec![element])), Expr::List(Vec::new()))
    }

    pub(super) fn size(&self) -> Expr {
        let innermost = self.steps.iter().rev().find_map(|step| match step {
            Step::Each { variable, .. } | Step::Keys { variable, .. } => Some(name(variable)),
            Step::If(_) => None,
        });
        match &self.steps[..] {
            [Step::Keys { map, .. }] => map.or_value(Expr::Map(Vec::new())),
            _ => self.collect(innermost.unwrap_or(TRUE)),
        }
        .method("size", [])
    }
}

impl Converter<'_> {
    /// The elements of a list.
    pub(super) fn elements(&mut self, list: &Value) -> Sequence {
        let variable = self.local(&singular(&list.hint));
        let range = list
            .derived(list.expr.clone(), Shape::Unknown)
            .or_value(literal(Json::Array(Vec::new())));
        let item = Box::new(Term::Value(list.derived(name(&variable), list.shape.element())));
        let steps = vec![Step::Each { variable, range }];
        Sequence { steps: guarded(list, steps), item, is_present: list.is_present(), default: None }
    }

    /// The elements of a list, or else the value alone. With no schema it may be a map, and a plain
    /// loop over that would test its keys.
    pub(super) fn elements_or_itself(&mut self, value: &Value) -> Sequence {
        if !matches!(value.shape, Shape::List(_) | Shape::Unknown) {
            return Sequence::of_one(value);
        }
        let mut elements = self.elements(value);
        if value.shape == Shape::Unknown
            && let Some(Step::Each { range, .. }) = elements.steps.last_mut()
        {
            *range = Expr::List(vec![range.clone()]).method("flatten", []);
        }
        elements
    }

    /// The keys of a map.
    pub(super) fn keys(&mut self, map: &Value) -> Sequence {
        let variable = self.local("key");
        let key = Value { hint: "keys".to_owned(), ..Value::new(name(&variable), Shape::Text) };
        let steps =
            vec![Step::Keys { variable, map: map.derived(map.expr.clone(), map.shape.clone()) }];
        Sequence {
            steps: guarded(map, steps),
            item: Box::new(Term::Value(key)),
            is_present: map.is_present(),
            default: None,
        }
    }
}

fn guarded(container: &Value, steps: Vec<Step>) -> Vec<Step> {
    let guard = (container.guard != TRUE).then(|| Step::If(container.guard.clone()));
    guard.into_iter().chain(steps).collect()
}

/// A name for one element of the list `field`.
pub(super) fn singular(field: &str) -> String {
    let name = match field {
        _ if field == "containers" || field.ends_with("Containers") => "c",
        "add" | "drop" => "capability",
        "env" => "env",
        "envFrom" => "source",
        "items" => "other",
        "namespaces" => "ns",
        _ if field.ends_with("sses") => &field[..field.len() - 2],
        _ if field.ends_with("ies") => {
            return to_identifier(&format!("{}y", &field[..field.len() - 3]));
        }
        _ => field
            .strip_suffix('s')
            .filter(|it| it.len() > 2 && !it.ends_with('s'))
            .unwrap_or("item"),
    };
    let name = to_identifier(name);
    // A loop's variable would hide a global, or a family of functions.
    let is_taken = [
        "object", "request", "resource", "image", "variable", "param", "function", "package",
        "time", "regex",
    ];
    if is_taken.contains(&name.as_str()) { name[..1].to_owned() } else { name }
}
