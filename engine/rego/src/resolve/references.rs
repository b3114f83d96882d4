//! Finds what a reference or a call stands for.

use regorus::Value;
use regorus::unstable::{Expr, Ref};

use super::globals::root;
use super::rule::{Resolved, Resolver};
use crate::error::{invalid, unsupported};
use crate::tree::{Function, Place, SUFFIX, Term};
use crate::{builtins, parse};

impl Resolver<'_> {
    /// What follows the start of a reference.
    pub(super) fn keys(&mut self, reference: &Expr) -> Resolved<Vec<Term>> {
        let (mut keys, last) = match reference {
            Expr::RefDot { refr, field, .. } => (self.keys(refr)?, Term::Scalar(field.1.clone())),
            Expr::RefBrack { refr, index, .. } => (self.keys(refr)?, self.term(index)?),
            _ => return Ok(Vec::new()),
        };
        keys.push(last);
        Ok(keys)
    }

    /// The path from `input` or `data` that `name` is short for.
    fn expand(&self, name: &str) -> Option<Vec<String>> {
        let own = [&self.module.package[..], &[name.to_owned()]].concat();
        match self.module.imports.iter().find(|(alias, _)| alias == name) {
            Some((_, path)) => Some(path.clone()),
            None if matches!(name, "input" | "data") => Some(vec![name.to_owned()]),
            None => self.globals.has_prefix(&own).then(|| [vec!["data".to_owned()], own].concat()),
        }
    }

    pub(super) fn reference(&mut self, reference: &Expr) -> Resolved<Term> {
        let mut keys = self.keys(reference)?;
        let start = match root(reference) {
            Expr::Var { span, .. } if span.text() == "_" => Term::Wildcard,
            Expr::Var { span, .. } => {
                let name = span.text();
                let declared = self.scopes.iter().rev().find_map(|scope| scope.get(name));
                match (declared, self.expand(name)) {
                    (Some(unique), _) => Term::Variable(unique.clone()),
                    (None, None) => Term::Variable(format!("{name}{SUFFIX}")),
                    (None, Some(path)) => {
                        keys.splice(
                            ..0,
                            path[1..].iter().map(|it| Term::Scalar(it.as_str().into())),
                        );
                        match path[0].as_str() {
                            "input" => Term::Input,
                            _ => self.under_data(&mut keys, self.place(span))?,
                        }
                    }
                }
            }
            start => self.term(start)?,
        };
        Ok(keys.into_iter().fold(start, Term::index))
    }

    /// Takes the keys that name a rule or the inventory from the front of `keys`.
    fn under_data(&mut self, keys: &mut Vec<Term>, place: Place) -> Resolved<Term> {
        let mut path = Vec::new();
        while let Some(Term::Scalar(Value::String(key))) = keys.first() {
            path.push(key.to_string());
            keys.remove(0);
            match self.globals.get(&path) {
                _ if path == ["inventory"] => return Ok(Term::Inventory),
                Some(global) if global.arity.is_none() => {
                    self.uses.insert(global.name.clone(), place);
                    return Ok(Term::Rule(global.name.clone()));
                }
                Some(_) => {
                    return Err(invalid(place, format!("`{}` is a function", path.join("."))));
                }
                None if self.globals.has_prefix(&path) => {}
                None if path[0] == "lib" || path.len() > 1 => return Ok(Term::Undefined),
                None => {
                    let problem =
                        format!("`data.{}` is neither the inventory nor a library", path[0]);
                    return Err(invalid(place, problem));
                }
            }
        }
        Err(unsupported(place, "a package cannot be read as a whole, so name one of its rules"))
    }

    /// The call, and the last argument if that takes the result.
    pub(super) fn call(
        &mut self,
        function: &Ref<Expr>,
        given: &[Ref<Expr>],
    ) -> Resolved<(Term, Option<Term>)> {
        let place = self.place(function.span());
        let path = parse::path(function).unwrap_or_default();
        let name = path.join(".");
        let whole = path
            .split_first()
            .and_then(|(first, rest)| Some([&self.expand(first)?[1..], rest].concat()));
        let defined = whole.and_then(|it| self.globals.get(&it));
        let (function, arity) = match defined.and_then(|it| Some((&it.name, it.arity?))) {
            Some((unique, arity)) => {
                self.uses.insert(unique.clone(), place);
                (Function::Defined(unique.clone()), arity)
            }
            None if defined.is_some() && given.is_empty() => {
                return Ok((self.reference(function)?, None));
            }
            None if name == "print" => return Ok((Term::TRUE, None)),
            None => {
                let builtin = builtins::find(&name, place)?;
                (Function::Builtin(builtin), usize::from(builtin.arity))
            }
        };
        if !(arity..=arity + 1).contains(&given.len()) {
            let problem = format!("`{name}` takes {arity} arguments, but has {}", given.len());
            return Err(invalid(place, problem));
        }
        let is_relation = matches!(function, Function::Builtin(builtin) if builtin.name == "walk");
        let call = Term::Call(function, self.terms(&given[..arity])?);
        let result = given.get(arity).map(|it| self.term(it)).transpose()?;
        Ok((if is_relation { call.index(Term::Wildcard) } else { call }, result))
    }
}
