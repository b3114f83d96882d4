//! The last passes over converted CEL, which only make it easier to read.

use super::readable::Output;
use crate::codegen::{Expr, literal, name, to_identifier};

/// A shorter part reads better repeated than named.
const MIN_SHARED_LENGTH: usize = 45;

/// The macros, whose leading arguments are variables.
const LOOPS: [&str; 8] = [
    "all",
    "exists",
    "map",
    "filter",
    "sortBy",
    "transformList",
    "transformMap",
    "transformMapEntry",
];

/// Gives the loops their final variables, and says once what several terms repeat.
pub(super) fn simplify(expr: Expr) -> Expr {
    rename(expr, &mut Vec::new()).rewrite(&mut simplify_part)
}

fn simplify_part(part: Expr) -> Expr {
    match part {
        Expr::And(terms) => factor(join_bodies(join_ranges(terms, "all"), "all")),
        Expr::Or(terms) => {
            Expr::any(join_equalities(join_bodies(join_ranges(terms, "exists"), "exists")))
        }
        Expr::Binary(_, "+", _) => all_containers(&part).unwrap_or(part),
        other => other,
    }
}

/// Replaces each term with what `join` makes of it and a later one, where it makes something.
fn join_pairs(terms: Vec<Expr>, join: impl Fn(&Expr, &Expr) -> Option<Expr>) -> Vec<Expr> {
    let mut joined: Vec<Expr> = Vec::new();
    for term in terms {
        match joined.iter_mut().find_map(|earlier| Some((join(earlier, &term)?, earlier))) {
            Some((both, earlier)) => *earlier = both,
            None => joined.push(term),
        }
    }
    joined
}

/// The range, the variables and the body of a loop.
fn as_loop<'e>(term: &'e Expr, quantifier: &str) -> Option<(&'e Expr, &'e [Expr], &'e Expr)> {
    let Expr::Method(range, method, arguments) = term else { return None };
    let (body, variables) = arguments.split_last().filter(|_| *method == quantifier)?;
    Some((range, variables, body))
}

/// `a.all(x, first) && a.all(x, second)` is `a.all(x, first && second)`.
fn join_bodies(terms: Vec<Expr>, quantifier: &'static str) -> Vec<Expr> {
    join_pairs(terms, |earlier, later| {
        let (range, variables, first) = as_loop(earlier, quantifier)?;
        let (.., second) =
            as_loop(later, quantifier).filter(|it| (it.0, it.1) == (range, variables))?;
        let both = [first.clone(), second.clone()];
        let body =
            simplify_part(if quantifier == "all" { Expr::all(both) } else { Expr::any(both) });
        Some(range.clone().method(quantifier, [variables, &[body]].concat()))
    })
}

/// `x == 'a' || x == 'b'` is `x in ['a', 'b']`.
fn join_equalities(terms: Vec<Expr>) -> Vec<Expr> {
    fn texts(term: &Expr) -> Option<(&Expr, Vec<&str>)> {
        match term {
            Expr::Binary(value, "==", text) => Some((value, vec![text.as_str()?])),
            Expr::Binary(value, "in", list) => {
                let items = list.as_literal()?.as_array()?.iter();
                Some((value, items.map(|it| it.as_str()).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }
    join_pairs(terms, |earlier, later| {
        let (value, first) = texts(earlier)?;
        let (_, second) = texts(later).filter(|it| it.0 == value)?;
        Some(value.clone().binary("in", literal([first, second].concat())))
    })
}

/// The conjunction of `terms`, in which `(a || b) && (a || c)` is `a || (b && c)`.
fn factor(terms: Vec<Expr>) -> Expr {
    Expr::all(join_pairs(terms, |earlier, later| {
        let (Expr::Or(first), Expr::Or(second)) = (earlier, later) else { return None };
        let rest = |terms: &[Expr]| Expr::any(terms[1..].to_vec());
        (first[0] == second[0])
            .then(|| first[0].clone().or(simplify_part(rest(first).and(rest(second)))))
    }))
}

/// How many of a method's arguments are variables.
fn variable_count(method: &str, arguments: &[Expr]) -> usize {
    match method {
        _ if !LOOPS.contains(&method) => 0,
        _ if method.starts_with("transform") => 2,
        _ => arguments.len() - 1,
    }
}

/// Drops the numbers that made the variables unique. `bound` has the old and new name of each
/// enclosing loop's variable.
fn rename(expr: Expr, bound: &mut Vec<(String, String)>) -> Expr {
    match expr {
        Expr::Name(old) => {
            name(bound.iter().rfind(|it| it.0 == old).map_or(old, |it| it.1.clone()))
        }
        Expr::Method(range, method, arguments) => {
            let range = rename(*range, bound);
            let depth = bound.len();
            for variable in &arguments[..variable_count(method, &arguments)] {
                let old = variable.print().0;
                let stem = old.split('#').next().unwrap_or_default();
                let mut candidates = (1..).map(|number| {
                    if number == 1 { stem.to_owned() } else { format!("{stem}{number}") }
                });
                let new =
                    candidates.find(|new| bound.iter().all(|it| it.1 != *new)).unwrap_or_default();
                bound.push((old, new));
            }
            let arguments = Vec::from_iter(arguments.into_iter().map(|it| rename(it, bound)));
            bound.truncate(depth);
            range.method(method, arguments)
        }
        other => other.map_children(&mut |child| rename(child, bound)),
    }
}

/// `a.all(x, body) && b.all(x, body)` is `(a + b).all(x, body)`.
fn join_ranges(terms: Vec<Expr>, quantifier: &'static str) -> Vec<Expr> {
    let is_list = |range: &Expr| {
        [".orValue([])", "ontainers"].iter().any(|end| range.print().0.ends_with(end))
    };
    join_pairs(terms, |earlier, later| {
        let (first, variables, body) = as_loop(earlier, quantifier).filter(|it| is_list(it.0))?;
        let (second, ..) = as_loop(later, quantifier)
            .filter(|it| is_list(it.0) && (it.1, it.2) == (variables, body))?;
        let range = simplify_part(first.clone().binary("+", second.clone()));
        Some(range.method(quantifier, [variables, std::slice::from_ref(body)].concat()))
    })
}

/// `spec.allContainers()`, if `sum` adds up exactly a Pod spec's three lists.
fn all_containers(sum: &Expr) -> Option<Expr> {
    let lists = sum.clone().into_summands();
    let spec = lists.iter().find_map(|list| match list {
        Expr::Select { of, key, is_optional: false } if key.as_str() == Some("containers") => {
            Some(&**of)
        }
        _ => None,
    })?;
    let has = |field| {
        lists.contains(&spec.clone().optional_field(field).or_value(literal(serde_json::json!([]))))
    };
    (lists.len() == 3 && has("initContainers") && has("ephemeralContainers"))
        .then(|| spec.clone().method("allContainers", []))
}

/// Moves each long part that occurs several times into a variable.
pub(super) fn share(expressions: &mut [&mut Expr], output: &mut Output) {
    loop {
        let mut parts = Vec::new();
        expressions.iter().for_each(|expr| collect_closed(expr, &mut Vec::new(), &mut parts));
        let is_repeated = |part: &&&Expr| parts.iter().filter(|other| other == part).count() > 1;
        let candidates = parts.iter().filter(is_repeated).map(|part| (part.print().0.len(), *part));
        let Some((_, part)) =
            candidates.filter(|it| it.0 >= MIN_SHARED_LENGTH).max_by_key(|it| it.0)
        else {
            return;
        };
        let part = part.clone();
        let variable = output.declare(&name_for(&part), part.clone());
        for expr in expressions.iter_mut() {
            **expr = expr.clone().replace(&part, &variable);
        }
    }
}

/// The values within `expr` that read no variable of an enclosing loop. Tests stay where they are.
fn collect_closed<'e>(expr: &'e Expr, bound: &mut Vec<&'e Expr>, parts: &mut Vec<&'e Expr>) {
    let is_value = match expr {
        Expr::Method(_, method, _) => {
            matches!(*method, "orValue" | "map" | "filter" | "flatten" | "split")
        }
        Expr::Select { .. } => !expr.is_optional_chain(),
        Expr::Binary(_, operator, _) => *operator == "+",
        Expr::Call(function, _) => !function.starts_with("is"),
        Expr::Conditional(_) | Expr::Literal(serde_json::Value::Array(_)) => true,
        _ => false,
    };
    if is_value && !bound.iter().any(|variable| expr.contains(&|part| part == *variable)) {
        parts.push(expr);
    }
    match expr {
        // The test needs the field itself, not its value.
        Expr::Has(_) => {}
        Expr::Method(range, method, arguments) => {
            collect_closed(range, bound, parts);
            let (variables, rest) = arguments.split_at(variable_count(method, arguments));
            bound.extend(variables);
            rest.iter().for_each(|it| collect_closed(it, bound, parts));
            bound.truncate(bound.len() - variables.len());
        }
        _ => expr.children().into_iter().for_each(|child| collect_closed(child, bound, parts)),
    }
}

/// After the last field that `expr` reads.
fn name_for(expr: &Expr) -> String {
    fn last_field(expr: &Expr) -> Option<String> {
        match expr {
            Expr::Select { key, .. } if let Some(key) = key.as_str() => {
                Some(to_identifier(key.rsplit('/').next()?))
            }
            Expr::Method(receiver, "orValue" | "filter", _) => last_field(receiver),
            Expr::Binary(left, "+", _) if last_field(left)?.ends_with("ontainers") => {
                Some("containers".to_owned())
            }
            _ => expr.children().into_iter().rev().find_map(last_field),
        }
    }
    last_field(expr).unwrap_or("values".to_owned())
}
