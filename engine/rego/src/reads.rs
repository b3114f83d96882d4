//! Finds all that a policy may read of `input` and of `data.inventory`.
//!
//! It follows a part of those through `:=`, rules, functions and `object.get`. Any other use of a
//! part reads the whole of it.

use std::collections::{BTreeMap, BTreeSet};

use celgate::internal::RegoRead;
use regorus::Value;

use crate::tree::{Collection, Function, Literal, Policy, RuleKind, Statement, Term};

/// Beyond each of these, a part counts as read whole. They bound the time that this takes.
const MAX_KEYS: usize = 12;
const MAX_PATHS: usize = 16;
const MAX_CALLS: usize = 2000;

type Path = Vec<Option<String>>;

/// What a term may stand for.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Alias {
    paths: BTreeSet<Path>,
    /// Its value, if that is always this string.
    text: Option<String>,
}

type Variables<'p> = BTreeMap<&'p str, Alias>;

struct Reader<'p> {
    policy: &'p Policy,
    /// Whether each path is read whole.
    reads: BTreeMap<Path, bool>,
    /// The result of each rule or function, by its arguments.
    calls: BTreeMap<(&'p str, Vec<Alias>), Alias>,
}

pub(crate) fn of(policy: &Policy) -> Vec<RegoRead> {
    let mut reader = Reader { policy, reads: BTreeMap::new(), calls: BTreeMap::new() };
    let result = reader.call(&policy.entry, Vec::new());
    reader.read(&result, true);
    reader.reads.into_iter().map(|(path, is_whole)| RegoRead { path, is_whole }).collect()
}

impl<'p> Reader<'p> {
    fn read(&mut self, alias: &Alias, is_whole: bool) {
        for path in &alias.paths {
            *self.reads.entry(path.clone()).or_default() |= is_whole;
        }
    }

    fn alias(&mut self, paths: impl IntoIterator<Item = Path>) -> Alias {
        let alias = Alias { paths: paths.into_iter().collect(), text: None };
        let is_too_large =
            alias.paths.len() > MAX_PATHS || alias.paths.iter().any(|it| it.len() > MAX_KEYS);
        self.read(&alias, is_too_large);
        if is_too_large { Alias::default() } else { alias }
    }

    fn member(&mut self, of: &Alias, key: Option<String>) -> Alias {
        self.alias(of.paths.iter().map(|path| [&path[..], std::slice::from_ref(&key)].concat()))
    }

    fn call(&mut self, name: &'p str, mut arguments: Vec<Alias>) -> Alias {
        if self.calls.len() > MAX_CALLS {
            arguments.drain(..).for_each(|it| self.read(&it, true));
        }
        let key = (name, arguments);
        if let Some(result) = self.calls.get(&key) {
            return result.clone();
        }
        let mut paths = BTreeSet::new();
        for rule in &self.policy.rules[name] {
            let mut variables = Variables::new();
            for (parameter, argument) in rule.parameters.iter().flatten().zip(&key.1) {
                self.assign(parameter, argument.clone(), &mut variables);
            }
            for branch in &rule.branches {
                self.body(&branch.body, &mut variables);
                self.whole(&rule.path, &mut variables);
                let value = self.term(&branch.value, &mut variables);
                match rule.kind == RuleKind::Set || !rule.path.is_empty() {
                    true => self.read(&value, true),
                    false => paths.extend(value.paths),
                }
            }
        }
        let result = self.alias(paths);
        self.calls.insert(key, result.clone());
        result
    }

    /// A variable that a pattern has twice is compared, and so are a pattern's other terms.
    fn assign(&mut self, pattern: &'p Term, value: Alias, variables: &mut Variables<'p>) {
        match pattern {
            Term::Wildcard => {}
            Term::Variable(name) if !variables.contains_key(name.as_str()) => {
                variables.insert(name, value);
            }
            _ => {
                self.read(&value, true);
                self.whole([pattern], variables);
            }
        }
    }

    fn body(&mut self, body: &'p [Statement], variables: &mut Variables<'p>) {
        for Statement { literal, with, .. } in body {
            self.whole(with.iter().map(|(_, value)| value), variables);
            self.literal(literal, variables);
        }
    }

    fn literal(&mut self, literal: &'p Literal, variables: &mut Variables<'p>) {
        match literal {
            Literal::Some(_) => {}
            Literal::SomeIn(key, value, collection) | Literal::Every(key, value, collection, _) => {
                let collection = self.term(collection, variables);
                let member = self.member(&collection, None);
                key.iter().for_each(|key| self.assign(key, Alias::default(), variables));
                self.assign(value, member, variables);
                if let Literal::Every(.., body) = literal {
                    self.body(body, variables);
                }
            }
            Literal::Assign(pattern, value) => {
                let value = self.term(value, variables);
                self.assign(pattern, value, variables);
            }
            Literal::Unify(left, right) => self.whole([left, right], variables),
            Literal::Test(term) => drop(self.term(term, variables)),
            Literal::Not(negated) => self.literal(negated, variables),
        }
    }

    fn whole(&mut self, terms: impl IntoIterator<Item = &'p Term>, variables: &mut Variables<'p>) {
        for term in terms {
            let alias = self.term(term, variables);
            self.read(&alias, true);
        }
    }

    fn term(&mut self, term: &'p Term, variables: &mut Variables<'p>) -> Alias {
        let root = |keys: &[&str]| [Vec::from_iter(keys.iter().map(|it| Some((*it).to_owned())))];
        match term {
            Term::Scalar(Value::String(text)) => {
                return Alias { text: Some(text.to_string()), ..Alias::default() };
            }
            Term::Variable(name) => {
                return variables.get(name.as_str()).cloned().unwrap_or_default();
            }
            Term::Input => return self.alias(root(&["input"])),
            Term::Inventory => return self.alias(root(&["data", "inventory"])),
            Term::Rule(name) => return self.call(name, Vec::new()),
            Term::Index(start, key) => {
                let start = self.term(start, variables);
                return self.index(&start, key, variables);
            }
            Term::Call(Function::Defined(name), arguments) => {
                let arguments = arguments.iter().map(|it| self.term(it, variables)).collect();
                return self.call(name, arguments);
            }
            Term::Call(Function::Builtin(builtin), arguments) => match &arguments[..] {
                [object, key, default] if builtin.name == "object.get" => {
                    return self.object_get(object, key, default, variables);
                }
                _ => self.whole(arguments, variables),
            },
            Term::Collection(_, items) => self.whole(items, variables),
            Term::Comprehension(_, head, body) => {
                self.body(body, variables);
                self.whole(head, variables);
            }
            Term::Binary(_, left, right) => self.whole([&**left, right], variables),
            Term::Scalar(_) | Term::Wildcard | Term::Undefined => {}
        }
        Alias::default()
    }

    fn index(&mut self, of: &Alias, key: &'p Term, variables: &mut Variables<'p>) -> Alias {
        let key = self.term(key, variables);
        self.read(&key, true);
        self.member(of, key.text)
    }

    fn object_get(
        &mut self,
        object: &'p Term,
        key: &'p Term,
        default: &'p Term,
        variables: &mut Variables<'p>,
    ) -> Alias {
        let object = self.term(object, variables);
        let found = match key {
            Term::Collection(Collection::Array, keys) => {
                keys.iter().fold(object, |of, key| self.index(&of, key, variables))
            }
            _ => {
                // A key that is not known may be a path of any length.
                let key = self.term(key, variables);
                self.read(&key, true);
                self.read(&object, key.text.is_none());
                self.member(&object, key.text)
            }
        };
        let default = self.term(default, variables);
        self.alias(found.paths.into_iter().chain(default.paths))
    }
}
