//! Prints a policy as one module of Rego, and notes where each of its lines came from.

use std::collections::BTreeMap;

use regorus::Value;

use crate::builtins::Builtin;
use crate::tree::{Collection, Function, Literal, Place, Policy, Rule, RuleKind, Statement, Term};

/// The keys of the one document that regorus gets. Giving it `data` would prepare it again.
pub(crate) const INPUT: &str = "input";
pub(crate) const INVENTORY: &str = "inventory";

pub(crate) struct Printed {
    pub(crate) text: String,
    /// The path of `violation`.
    pub(crate) entry: String,
    /// For each line of the text.
    pub(crate) places: Vec<Place>,
    /// By the names that the text calls them.
    pub(crate) builtins: BTreeMap<String, &'static Builtin>,
}

pub(crate) fn policy(policy: &Policy) -> Printed {
    let mut printed = Printed {
        text: "package template import future.keywords.every".to_owned(),
        entry: format!("data.template.{}", policy.entry),
        places: vec![(0, 1)],
        builtins: BTreeMap::new(),
    };
    for (name, rules) in &policy.rules {
        rules.iter().for_each(|rule| printed.rule(name, rule));
    }
    printed
}

impl Printed {
    fn line(&mut self, place: Place) {
        self.text.push('\n');
        self.places.push(place);
    }

    fn write(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    fn rule(&mut self, name: &str, rule: &Rule) {
        for (index, branch) in rule.branches.iter().enumerate() {
            self.line(branch.place);
            if index == 0 {
                self.write(if rule.kind == RuleKind::Default { "default " } else { "" })
                    .write(name);
                rule.path.iter().for_each(|key| self.key(key));
                if let Some(parameters) = &rule.parameters {
                    self.write("(").terms(parameters).write(")");
                }
            } else {
                self.write("else");
            }
            self.write(if rule.kind == RuleKind::Set { " contains " } else { " = " });
            self.term(&branch.value);
            if rule.kind != RuleKind::Default {
                self.write(" {").body(&branch.body).write("}");
            }
        }
    }

    fn body(&mut self, body: &[Statement]) -> &mut Self {
        for (index, Statement { place, literal, with }) in body.iter().enumerate() {
            self.write(if index == 0 { "" } else { ";" }).line(*place);
            self.literal(literal);
            for (target, value) in with {
                self.write(" with ").term(target).write(" as ").term(value);
            }
        }
        self.write(if body.is_empty() { "true" } else { "" })
    }

    fn literal(&mut self, literal: &Literal) -> &mut Self {
        match literal {
            Literal::Some(names) => self.write("some ").write(&names.join(", ")),
            Literal::SomeIn(key, value, collection) => {
                self.write("some ").terms(key.iter().chain([value])).write(" in ").term(collection)
            }
            Literal::Every(key, value, collection, body) => {
                self.write("every ")
                    .terms(key.iter().chain([value]))
                    .write(" in ")
                    .term(collection);
                self.write(" {").body(body).write("}")
            }
            Literal::Assign(left, right) => self.term(left).write(" := ").term(right),
            Literal::Unify(left, right) => self.term(left).write(" = ").term(right),
            Literal::Test(term) => self.term(term),
            Literal::Not(negated) => self.write("not ").literal(negated),
        }
    }

    fn terms<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) -> &mut Self {
        for (index, term) in terms.into_iter().enumerate() {
            self.write(if index == 0 { "" } else { ", " }).term(term);
        }
        self
    }

    /// regorus is faster with `.name` than with `["name"]`.
    fn key(&mut self, key: &Term) {
        let is_name = |text: &str| {
            text.starts_with(|it: char| it.is_ascii_alphabetic())
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
        };
        match key {
            Term::Scalar(Value::String(name)) if is_name(name) => self.write(".").write(name),
            _ => self.write("[").term(key).write("]"),
        };
    }

    fn term(&mut self, term: &Term) -> &mut Self {
        match term {
            Term::Scalar(Value::Number(number)) => self.write(&number.format_decimal()),
            Term::Scalar(value) => self.write(&value.to_string()),
            Term::Variable(name) | Term::Rule(name) => self.write(name),
            Term::Wildcard => self.write("_"),
            Term::Input => self.write("input.").write(INPUT),
            Term::Inventory => self.write("input.").write(INVENTORY),
            Term::Undefined => self.write("input.undefined"),
            Term::Index(start, key) => {
                self.term(start).key(key);
                self
            }
            Term::Collection(Collection::Set, items) if items.is_empty() => self.write("set()"),
            Term::Collection(kind, items) => self.collection(*kind, items, None),
            Term::Comprehension(kind, head, body) => self.collection(*kind, head, Some(body)),
            Term::Call(function, arguments) => {
                let name = match function {
                    Function::Defined(name) => name.clone(),
                    Function::Builtin(builtin) => {
                        self.builtins.insert(builtin.printed_name(), builtin);
                        builtin.printed_name()
                    }
                };
                self.write(&name).write("(").terms(arguments).write(")")
            }
            Term::Binary(operator, left, right) => {
                self.operand(left).write(" ").write(operator).write(" ").operand(right)
            }
        }
    }

    fn operand(&mut self, operand: &Term) -> &mut Self {
        match operand {
            Term::Binary(..) => self.write("(").term(operand).write(")"),
            _ => self.term(operand),
        }
    }

    fn collection(
        &mut self,
        kind: Collection,
        items: &[Term],
        body: Option<&[Statement]>,
    ) -> &mut Self {
        let (open, close) = if kind == Collection::Array { ("[", "]") } else { ("{", "}") };
        self.write(open);
        for (index, item) in items.iter().enumerate() {
            let is_value = kind == Collection::Object && index % 2 == 1;
            self.write(if is_value {
                ": "
            } else if index > 0 {
                ", "
            } else {
                ""
            })
            .term(item);
        }
        if let Some(body) = body {
            self.write(" |").body(body);
        }
        self.write(close)
    }
}
