//! A constraint's parameters, with the defaults of its template's schema and checked against that.

use celgate_cel::internal::Patterns;
use celgate_cel::{Path, did_you_mean};

use super::template::Template;
use crate::document::edit::Edit;
use crate::document::{Content, Diagnostic, Node, Severity};
use crate::formats::common::{CompileContext, spec_path};
use crate::schema::custom::Schema;

/// `None` if there are none. `gator verify` does not look for unknown fields, so in a suite they
/// are only warnings.
pub(super) fn read(
    context: &mut CompileContext<'_>,
    template: &Template,
    is_suite: bool,
) -> Option<Node> {
    let path = spec_path("parameters");
    let written = context.manifest.node_at(&path).cloned();
    let schema =
        template.manifest.node_at(&Path::of_keys("spec.crd.spec.validation.openAPIV3Schema"));
    let mut parameters = written.unwrap_or(Content::Null.into());
    let Some(schema) = schema else { return Some(parameters).filter(|it| !it.is_null()) };
    if Schema::new(schema).fill_in(&mut parameters).is_none() {
        context.error(&path, "is larger than the limit of 64 MiB with its defaults");
    }
    if parameters.is_null() {
        return None;
    }
    let unknown_field = match (template.has_legacy_schema, is_suite) {
        (true, _) => None,
        (false, true) => Some(Severity::Warning),
        (false, false) => Some(Severity::Error),
    };
    let mut checker = Checker { context, unknown_field, problems: Vec::new() };
    checker.check(schema, &mut parameters, &path);
    for problem in checker.problems {
        context.report(problem);
    }
    Some(parameters)
}

struct Checker<'c, 'a> {
    context: &'c CompileContext<'a>,
    /// `None` if a field that the schema does not list is fine.
    unknown_field: Option<Severity>,
    problems: Vec<Diagnostic>,
}

impl Checker<'_, '_> {
    /// Also drops the nulls that the API server would.
    fn check(&mut self, schema: &Node, value: &mut Node, path: &Path) {
        if let Some(problem) = type_problem(schema, value).or_else(|| value_problem(schema, value))
        {
            return self.problems.push(self.context.at(path, &problem));
        }
        match &mut value.content {
            Content::Map(_) => self.fields(schema, value, path),
            Content::List(items) => {
                let inner = schema.get("items").into_iter().cycle();
                for (index, (item, inner)) in items.iter_mut().zip(inner).enumerate() {
                    self.check(inner, item, &path.index(index));
                }
            }
            _ => {}
        }
        self.alternatives(schema, value, path);
    }

    fn fields(&mut self, schema: &Node, map: &mut Node, path: &Path) {
        let listed = schema.get("properties").map_or(&[][..], Node::entries);
        let others = schema.get("additionalProperties");
        let is_open = schema.is_true("x-kubernetes-preserve-unknown-fields")
            || schema.entries().is_empty()
            || others.is_some_and(|it| !matches!(it.content, Content::Bool(false)));
        let Content::Map(entries) = &mut map.content else { return };
        entries.retain_mut(|entry| {
            let own = listed.iter().find(|it| it.key == entry.key).map(|it| &it.value);
            match (own.or(others.filter(|it| !it.entries().is_empty())), self.unknown_field) {
                (Some(inner), _) if entry.value.is_null() => return inner.is_true("nullable"),
                (Some(inner), _) => self.check(inner, &mut entry.value, &path.key(&entry.key)),
                (None, Some(severity)) if !is_open => {
                    let help = did_you_mean(&entry.key, listed.iter().map(|it| it.key.as_str()));
                    let problem = "is not in the template's schema";
                    let error = self.context.at(&path.key(&entry.key), problem).with_help(help);
                    self.problems.push(Diagnostic { severity, ..error });
                }
                (None, _) => {}
            }
            true
        });
        let required = schema.get("required").map_or(&[][..], Node::items).iter();
        for key in required.filter_map(Node::as_str).filter(|key| !map.has(key)) {
            self.problems.push(self.context.at(&path.key(key), "is required"));
        }
    }

    fn alternatives(&mut self, schema: &Node, value: &Node, path: &Path) {
        let context = self.context;
        let fits = |alternative: &&Node| {
            let mut checker = Checker { context, unknown_field: None, problems: Vec::new() };
            checker.check(alternative, &mut value.clone(), path);
            checker.problems.is_empty()
        };
        for keyword in ["allOf", "anyOf", "oneOf", "not"] {
            let Some(listed) = schema.get(keyword) else { continue };
            let fitting = listed.items().iter().filter(fits).count();
            let holds = match keyword {
                "allOf" => fitting == listed.items().len(),
                "anyOf" => fitting > 0,
                "oneOf" => fitting == 1,
                _ => !fits(&listed),
            };
            if !holds {
                let problem = format!("does not satisfy `{keyword}` in the template's schema");
                self.problems.push(context.at(path, &problem));
            }
        }
    }
}

fn type_problem(schema: &Node, value: &Node) -> Option<String> {
    let is_int_or_string = schema.is_true("x-kubernetes-int-or-string");
    let wanted = match (schema.text_at(&["type"]), &value.content) {
        (_, Content::Null) if schema.is_true("nullable") => return None,
        (_, Content::Int(_) | Content::String(_)) if is_int_or_string => return None,
        _ if is_int_or_string => "an integer or a string",
        ("object", content) if !matches!(content, Content::Map(_)) => "a map",
        ("array", content) if !matches!(content, Content::List(_)) => "a list",
        ("string", content) if !matches!(content, Content::String(_)) => "a string",
        ("boolean", content) if !matches!(content, Content::Bool(_)) => "a boolean",
        ("integer", content) if !matches!(content, Content::Int(_)) => "an integer",
        ("number", content) if !matches!(content, Content::Int(_) | Content::Double(_)) => {
            "a number"
        }
        _ => return None,
    };
    Some(format!("must be {wanted}, not {}", value.content.description()))
}

fn value_problem(schema: &Node, value: &Node) -> Option<String> {
    let allowed =
        Vec::from_iter(schema.get("enum").iter().flat_map(|it| it.items()).map(Node::to_json));
    if !allowed.is_empty() && !allowed.contains(&value.to_json()) {
        let all = Vec::from_iter(allowed.iter().map(ToString::to_string));
        return Some(format!("must be one of {}", all.join(", ")));
    }
    if let Some((pattern, text)) = schema.get("pattern").and_then(Node::as_str).zip(value.as_str())
        && Patterns::default().is_match(pattern, text) != Ok(true)
    {
        return Some(format!("must match the pattern {pattern}"));
    }
    let (size, [least, most], unit) = match &value.content {
        Content::Int(number) => (*number as f64, ["minimum", "maximum"], ""),
        Content::Double(number) => (*number, ["minimum", "maximum"], ""),
        Content::String(text) => {
            (text.chars().count() as f64, ["minLength", "maxLength"], " characters long")
        }
        Content::List(items) => (items.len() as f64, ["minItems", "maxItems"], " items long"),
        Content::Map(entries) => {
            (entries.len() as f64, ["minProperties", "maxProperties"], " fields long")
        }
        _ => return None,
    };
    let bound = |key| schema.get(key)?.to_json().as_f64();
    let is_excluded = |key| unit.is_empty() && schema.is_true(key);
    let bounds = [
        (bound(least).filter(|it| size < *it), "at least"),
        (bound(least).filter(|it| size == *it && is_excluded("exclusiveMinimum")), "more than"),
        (bound(most).filter(|it| size > *it), "at most"),
        (bound(most).filter(|it| size == *it && is_excluded("exclusiveMaximum")), "less than"),
    ];
    bounds.into_iter().find_map(|(bound, words)| Some(format!("must be {words} {}{unit}", bound?)))
}
