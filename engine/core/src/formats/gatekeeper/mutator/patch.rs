//! A mutator as CEL that gives a JSON patch, in which `add` creates missing parents.

use serde_json::Value as Json;

use super::location::{PathTest, Selector, Step};
use crate::codegen::{Expr, NULL, TRUE, bind, call, concat, list, literal, name, of_one_type};

/// What a mutator does at the end of its location.
pub(super) enum Change {
    Assign(Expr),
    /// Appends those of the values that the list lacks.
    Merge(Vec<Json>),
    Prune(Vec<Json>),
    /// Replaces the parts that are not empty.
    Image {
        domain: String,
        path: String,
        tag: String,
    },
}

pub(super) fn generate(steps: &[Step], change: &Change) -> Expr {
    Generator { change, depth: 0 }.within(name("object"), literal(""), steps)
}

#[derive(Clone, Copy)]
struct Generator<'c> {
    change: &'c Change,
    /// How many lists enclose the place.
    depth: usize,
}

fn nothing() -> Expr {
    list([])
}

fn operation(op: &str, path: Expr, value: Expr) -> Expr {
    let fields = [("op", literal(op)), ("path", path), ("value", well_typed(value))];
    Expr::Struct("JSONPatch".to_owned(), fields.map(|(key, value)| (key.to_owned(), value)).into())
}

/// [`of_one_type`], at every depth.
fn well_typed(value: Expr) -> Expr {
    let members = |all: Vec<Expr>| of_one_type(all.into_iter().map(well_typed).collect());
    match value {
        Expr::Literal(Json::Array(items)) => {
            list(members(items.into_iter().map(literal).collect()))
        }
        Expr::List(items) => list(members(items)),
        Expr::Literal(Json::Object(fields)) => well_typed(Expr::Map(
            fields.into_iter().map(|(key, it)| (literal(key), literal(it))).collect(),
        )),
        Expr::Map(fields) => {
            let (keys, values): (Vec<_>, _) = fields.into_iter().unzip();
            Expr::Map(keys.into_iter().zip(members(values)).collect())
        }
        scalar => scalar,
    }
}

impl Generator<'_> {
    /// The operations for `steps` in the map `of`, which is at `pointer`.
    fn within(self, mut of: Expr, mut pointer: Expr, steps: &[Step]) -> Expr {
        let mut guard = TRUE;
        for (index, step) in steps.iter().enumerate() {
            let Selector::Field(key) = &step.selector else {
                return guard
                    .then(self.items(of.or_value(nothing()), pointer, &steps[index..]), nothing());
            };
            let exists = of.clone().has(literal(&**key));
            guard = match step.test {
                Some(PathTest::MustExist) => guard.and(exists),
                Some(PathTest::MustNotExist) => guard.and(!exists),
                None => guard,
            };
            of = of.select(literal(&**key), true);
            let escaped = key.replace('~', "~0").replace('/', "~1");
            pointer = concat([pointer, literal(format!("/{escaped}"))]);
        }
        guard.then(self.field(of, pointer), nothing())
    }

    /// The operations for the optional `field`.
    fn field(self, field: Expr, pointer: Expr) -> Expr {
        let is_among = |list| name("value").binary("in", list);
        match self.change {
            Change::Assign(value) => list([operation("add", pointer, value.clone())]),
            Change::Image { .. } => {
                list([operation("add", pointer, self.image(field.or_value(literal(""))))])
            }
            Change::Merge(values) => {
                let append = operation("add", concat([pointer, literal("/-")]), name("value"));
                let is_new = !is_among(field.or_value(nothing()));
                well_typed(literal(values.clone())).method("map", [name("value"), is_new, append])
            }
            Change::Prune(values) => {
                let is_kept = !is_among(well_typed(literal(values.clone())));
                let kept = field.clone().method("value", []).each("filter", "value", is_kept);
                let replace = list([operation("replace", pointer, kept)]);
                field.method("hasValue", []).then(replace, nothing())
            }
        }
    }

    /// The operations for the list `items`. The first of `steps` selects among them.
    fn items(self, items: Expr, pointer: Expr, steps: &[Step]) -> Expr {
        let [Step { selector: Selector::Items { key, value }, test }, rest @ ..] = steps else {
            return nothing();
        };
        let suffix = if self.depth == 0 { String::new() } else { (self.depth + 1).to_string() };
        let [index, item] = ["index", "item"].map(|word| format!("{word}{suffix}"));
        let own = name(&item).select(literal(&**key), true).or_value(NULL);
        let is_selected = value.clone().map_or(TRUE, |value| own.equals(literal(value)));
        let at = concat([pointer.clone(), literal("/"), call("string", [name(&index)])]);
        let each = match (rest, self.change) {
            ([], Change::Assign(value)) => list([operation("replace", at, value.clone())]),
            _ => Generator { depth: self.depth + 1, ..self }.within(name(&item), at, rest),
        };
        let filter = Some(is_selected.clone()).filter(|it| *it != TRUE);
        let arguments =
            Vec::from_iter([name(index), name(&item)].into_iter().chain(filter).chain([each]));
        let changed = match test {
            Some(PathTest::MustNotExist) => nothing(),
            _ => items.clone().method("transformList", arguments).method("flatten", []),
        };
        match self.new_item(steps) {
            Some(new) => {
                let append = list([operation("add", concat([pointer, literal("/-")]), new)]);
                items.exists(&item, is_selected).then(changed, append)
            }
            None => changed,
        }
    }

    /// The value that the mutator gives to something that is missing, and in which `steps` lead on.
    /// `None` if it creates nothing there.
    fn new_value(self, steps: &[Step]) -> Option<Expr> {
        match (steps, self.change) {
            ([], Change::Assign(value)) => Some(value.clone()),
            ([], Change::Merge(values)) => Some(literal(values.clone())),
            ([], Change::Image { domain, path, tag }) => {
                let slash = if domain.is_empty() { "" } else { "/" };
                Some(literal(format!("{domain}{slash}{path}{tag}")))
            }
            ([], Change::Prune(_)) | ([Step { test: Some(PathTest::MustExist), .. }, ..], _) => {
                None
            }
            ([Step { selector: Selector::Field(key), .. }, rest @ ..], _) => {
                Some(Expr::Map(vec![(literal(&**key), self.new_value(rest)?)]))
            }
            _ => Some(list([self.new_item(steps)?])),
        }
    }

    /// The same for the item that the first of `steps` selects.
    fn new_item(self, steps: &[Step]) -> Option<Expr> {
        let [Step { selector: Selector::Items { key, value }, test }, rest @ ..] = steps else {
            return None;
        };
        let value = value.clone().filter(|_| *test != Some(PathTest::MustExist))?;
        Some(match self.new_value(rest)? {
            Expr::Map(mut fields) if !rest.is_empty() => {
                fields.insert(0, (literal(&**key), literal(value)));
                Expr::Map(fields)
            }
            whole => whole,
        })
    }

    /// The first part is a registry only if it has a dot or a colon, or is `localhost`.
    fn image(self, old: Expr) -> Expr {
        let Change::Image { domain, path, tag } = self.change else { return old };
        let or_old = |new: &str, old: Expr| if new.is_empty() { old } else { literal(new) };
        let find = |text: &str, pattern| name(text).method("find", [literal(pattern)]);
        let new = concat([
            if domain.is_empty() { name("domain") } else { literal(format!("{domain}/")) },
            or_old(path, find("rest", "^[^:@]*")),
            or_old(tag, find("rest", "[:@].*")),
        ]);
        let rest = name("reference").method("substring", [name("domain").method("size", [])]);
        let new = bind("rest", rest, new);
        bind(
            "reference",
            old,
            bind("domain", find("reference", "^([^/]*[.:][^/]*|localhost)/"), new),
        )
    }
}
