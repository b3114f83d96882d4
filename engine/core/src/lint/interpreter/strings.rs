//! Mistakes in the use of strings: a string function on a field that is none, and a registry's name
//! that `image(…)` never gives.

use celgate_cel::Value;
use celgate_cel::internal::view::Term;

use super::Interpreter;
use crate::lint::abstract_value::{AbstractValue, Candidate};
use crate::lint::access_log::Event;
use crate::lint::{Check, RawFinding};
use crate::schema::FieldType;

/// Their first argument must be a string.
const STRING_FUNCTIONS: [&str; 13] = [
    "contains",
    "endsWith",
    "find",
    "findAll",
    "image",
    "isImage",
    "lowerAscii",
    "matches",
    "matchesGlob",
    "parseImageReference",
    "split",
    "startsWith",
    "upperAscii",
];

impl<'p> Interpreter<'_, '_, 'p> {
    pub(super) fn check_strings(
        &mut self,
        name: &str,
        terms: &[Term<'p>],
        arguments: &[AbstractValue<'p>],
    ) {
        match (name, arguments) {
            ("type", [only]) => self.type_tested.extend(only.field_refs()),
            ("_==_" | "_!=_", [left, right]) => {
                self.check_registry(terms[1], left, right);
                self.check_registry(terms[0], right, left);
            }
            ("@in", [item, list]) => self.check_registry(terms[1], item, &self.items(list)),
            ("startsWith", [text, prefix]) => self.check_registry(terms[1], text, prefix),
            _ => {}
        }
        if let (true, [first, ..]) = (STRING_FUNCTIONS.contains(&name), arguments) {
            self.check_is_string(name, terms[0], first);
        }
    }

    fn check_is_string(&mut self, function: &str, term: Term<'p>, value: &AbstractValue<'p>) {
        let schemas = &self.linter.schemas;
        let finding =
            value.field_refs().filter(|it| !self.type_tested.contains(it)).find_map(|field| {
                let (found, help) = match schemas[field.node].field_type {
                    FieldType::List if function == "contains" => ("a list", "write `ITEM in LIST`"),
                    FieldType::List => {
                        ("a list", "go through its items, with `.all(…)` or `.exists(…)`")
                    }
                    FieldType::Map if function == "contains" => ("a map", "write `KEY in MAP`"),
                    FieldType::Map | FieldType::Struct if value.candidates.len() > 1 => {
                        ("a map", "keep only the strings, with `.filter(it, type(it) == string)`")
                    }
                    FieldType::Map | FieldType::Struct => ("a map", "read one of its fields"),
                    _ => return None,
                };
                let message = format!(
                    "{} is {found}, so `{function}` ends in an error there",
                    self.describe(field.node)
                );
                Some(RawFinding::new(
                    Check::WrongType,
                    &schemas[field.node].name,
                    message,
                    help.to_owned(),
                ))
            });
        finding.into_iter().for_each(|finding| self.record(&term.span(), Event::Definite(finding)));
    }

    fn check_registry(
        &mut self,
        term: Term<'p>,
        registry: &AbstractValue<'p>,
        names: &AbstractValue<'p>,
    ) {
        let has = |name: &str| {
            names.candidates.iter().any(|candidate| {
                matches!(candidate, Candidate::Constant(Value::String(text)) | Candidate::Parameter(Value::String(text)) if *text == name)
            })
        };
        if matches!(registry.candidates[..], [Candidate::Registry])
            && has("docker.io")
            && !has("index.docker.io")
        {
            let message = "an image's registry is never 'docker.io'".to_owned();
            let help = "did you mean `index.docker.io`? That is how `image(…)` names Docker Hub"
                .to_owned();
            let finding = RawFinding::new(Check::ImpossibleComparison, "registry", message, help);
            self.record(&term.span(), Event::Definite(finding));
        }
    }
}
