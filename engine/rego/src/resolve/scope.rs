//! Converts one rule of regorus's syntax tree, and finds what each of its names stands for.

use std::collections::BTreeMap;

use celgate::internal::RegoError;
use regorus::Value;
use regorus::unstable::{self as ast, ArithOp, AssignOp, BinOp, BoolOp, Expr, Query, Ref, Span};

use super::globals::{Globals, head, root, signature};
use crate::builtins::{self, HAS_ENTRY, HAS_MEMBER};
use crate::error::{invalid, unsupported};
use crate::parse::{self, Module};
use crate::tree::{
    Branch, Collection, Function, Literal, Place, Rule, RuleKind, SUFFIX, Statement, Term,
};

type Resolved<T> = Result<T, RegoError>;

pub(super) struct Resolver<'a> {
    globals: &'a Globals,
    index: usize,
    module: &'a Module,
    /// The declared variables, innermost scope last, with their unique names.
    scopes: Vec<BTreeMap<String, String>>,
    declared: usize,
    pub(super) uses: BTreeMap<String, Place>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(globals: &'a Globals, index: usize, module: &'a Module) -> Self {
        Resolver { globals, index, module, scopes: Vec::new(), declared: 0, uses: BTreeMap::new() }
    }

    fn place(&self, span: &Span) -> Place {
        (self.index, span.line as usize)
    }

    /// Its unique name, and one definition for each body that is no `else`.
    pub(super) fn rule(&mut self, rule: &ast::Rule) -> Resolved<(String, Vec<Rule>)> {
        let global = self.globals.get(&[&self.module.package[..], &signature(rule).0].concat());
        let bodies = match rule {
            ast::Rule::Spec { bodies, .. } => &bodies[..],
            ast::Rule::Default { .. } => &[],
        };
        let chains =
            bodies.chunk_by(|_, next| next.is_else).chain(bodies.is_empty().then_some(bodies));
        let definitions = chains.map(|it| self.definition(rule, it)).collect::<Resolved<_>>()?;
        Ok((global.map(|it| it.name.clone()).unwrap_or_default(), definitions))
    }

    fn definition(&mut self, rule: &ast::Rule, bodies: &[ast::RuleBody]) -> Resolved<Rule> {
        use ast::RuleHead::{Compr, Func, Set};
        let (kind, value) = match rule {
            ast::Rule::Default { value, .. } => (RuleKind::Default, Some(value)),
            ast::Rule::Spec { head: Set { key, .. }, .. } => (RuleKind::Set, key.as_ref()),
            ast::Rule::Spec { head: Compr { assign, .. } | Func { assign, .. }, .. } => {
                (RuleKind::Value, assign.as_ref().map(|it| &it.value))
            }
        };
        let (reference, parameters) = head(rule);
        self.scopes = vec![BTreeMap::new()];
        let parameters = parameters.map(|all| all.iter().map(|it| self.pattern(it)).collect());
        let parameters: Option<Vec<Term>> = parameters.transpose()?;
        let (mut path, mut branches) = (Vec::new(), Vec::new());
        for index in 0..bodies.len().max(1) {
            let (span, value) = match bodies.get(index).filter(|it| it.is_else) {
                Some(body) => (&body.span, body.assign.as_ref().map(|it| &it.value)),
                None => (rule.span(), value),
            };
            self.scopes.push(BTreeMap::new());
            let body = bodies.get(index).map_or(Ok(Vec::new()), |it| self.body(&it.query))?;
            if index == 0 && parameters.is_none() {
                path = self.keys(reference)?;
            }
            let value = match value {
                Some(value) => self.term(value)?,
                // In version 0, `a.b { … }` adds "b" to the set `a`.
                None if kind == RuleKind::Set => path.pop().unwrap_or(Term::TRUE),
                None => Term::TRUE,
            };
            self.scopes.pop();
            branches.push(Branch { place: self.place(span), body, value });
        }
        if branches.len() > 1 && (kind == RuleKind::Set || !path.iter().all(Term::is_constant)) {
            return Err(invalid(branches[1].place, "a partial rule cannot have `else`"));
        }
        Ok(Rule { kind, path, parameters, branches })
    }

    fn body(&mut self, query: &Query) -> Resolved<Vec<Statement>> {
        let each = query.stmts.iter().map(|statement| {
            let with =
                statement.with_mods.iter().map(|it| self.with(it)).collect::<Resolved<_>>()?;
            let literal = self.literal(&statement.literal)?;
            Ok(Statement { place: self.place(&statement.span), literal, with })
        });
        each.collect()
    }

    fn with(&mut self, modifier: &ast::WithModifier) -> Resolved<(Term, Term)> {
        let target = self.term(&modifier.refr).unwrap_or(Term::Undefined);
        let mut start = &target;
        while let Term::Index(inner, _) = start {
            start = inner;
        }
        if !matches!(start, Term::Input | Term::Inventory) {
            let problem = "`with` can replace only `input` and `data.inventory`";
            return Err(unsupported(self.place(&modifier.span), problem));
        }
        Ok((target, self.term(&modifier.r#as)?))
    }

    fn literal(&mut self, literal: &ast::Literal) -> Resolved<Literal> {
        Ok(match literal {
            ast::Literal::SomeVars { vars, .. } => {
                Literal::Some(vars.iter().map(|it| self.declare(it.text())).collect())
            }
            ast::Literal::SomeIn { key, value, collection, .. } => {
                let collection = self.term(collection)?;
                let key = key.as_ref().map(|it| self.pattern(it)).transpose()?;
                Literal::SomeIn(key, self.pattern(value)?, collection)
            }
            ast::Literal::Every { key, value, domain, query, .. } => {
                let domain = self.term(domain)?;
                self.scopes.push(BTreeMap::new());
                let mut declare = |name: &Span| Term::Variable(self.declare(name.text()));
                let (key, value) = (key.as_ref().map(&mut declare), declare(value));
                let body = self.body(query)?;
                self.scopes.pop();
                Literal::Every(key, value, domain, body)
            }
            ast::Literal::Expr { expr, .. } => self.expression(expr)?,
            ast::Literal::NotExpr { expr, span } => match (self.expression(expr)?, &**expr) {
                (Literal::Unify(..), Expr::Call { .. }) => {
                    let problem = "a call after `not` cannot take its result as an argument";
                    return Err(unsupported(self.place(span), problem));
                }
                (Literal::Assign(..), _) => {
                    return Err(invalid(self.place(span), "`:=` cannot follow `not`"));
                }
                (literal, _) => Literal::Not(Box::new(literal)),
            },
        })
    }

    fn expression(&mut self, expression: &Expr) -> Resolved<Literal> {
        Ok(match expression {
            Expr::AssignExpr { op: AssignOp::Eq, lhs, rhs, .. } => {
                Literal::Unify(self.term(lhs)?, self.term(rhs)?)
            }
            Expr::AssignExpr { lhs, rhs, span, .. } => {
                let value = self.term(rhs)?;
                let name = lhs.span().text();
                if matches!(**lhs, Expr::Var { .. }) && self.in_innermost_scope(name).is_some() {
                    return Err(invalid(self.place(span), format!("`{name}` is declared above")));
                }
                Literal::Assign(self.pattern(lhs)?, value)
            }
            Expr::Call { fcn, params, .. } => match self.call(fcn, params)? {
                (call, Some(result)) => Literal::Unify(result, call),
                (call, None) => Literal::Test(call),
            },
            _ => Literal::Test(self.term(expression)?),
        })
    }

    fn in_innermost_scope(&self, name: &str) -> Option<&String> {
        self.scopes.last()?.get(name).filter(|_| name != "_")
    }

    fn declare(&mut self, name: &str) -> String {
        if let Some(unique) = self.in_innermost_scope(name) {
            return unique.clone();
        }
        self.declared += 1;
        let unique = format!("{name}{SUFFIX}{}", self.declared);
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.to_owned(), unique.clone());
        }
        unique
    }

    /// A term whose variables are declared by it.
    fn pattern(&mut self, pattern: &Expr) -> Resolved<Term> {
        let (kind, items) = match pattern {
            Expr::Var { span, .. } if span.text() != "_" => {
                return Ok(Term::Variable(self.declare(span.text())));
            }
            Expr::Array { items, .. } => {
                (Collection::Array, Vec::from_iter(items.iter().map(|it| self.pattern(it))))
            }
            Expr::Object { fields, .. } => {
                let each =
                    fields.iter().flat_map(|(_, key, it)| [self.term(key), self.pattern(it)]);
                (Collection::Object, each.collect())
            }
            _ => return self.term(pattern),
        };
        Ok(Term::Collection(kind, items.into_iter().collect::<Resolved<_>>()?))
    }

    fn terms<'e>(&mut self, all: impl IntoIterator<Item = &'e Ref<Expr>>) -> Resolved<Vec<Term>> {
        all.into_iter().map(|it| self.term(it)).collect()
    }

    fn term(&mut self, term: &Expr) -> Resolved<Term> {
        use Collection::{Array, Object, Set};
        Ok(match term {
            Expr::String { value, .. }
            | Expr::RawString { value, .. }
            | Expr::Number { value, .. }
            | Expr::Bool { value, .. }
            | Expr::Null { value, .. } => Term::Scalar(value.clone()),
            Expr::Var { .. } | Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                self.reference(term)?
            }
            Expr::Array { items, .. } => Term::Collection(Array, self.terms(items)?),
            Expr::Set { items, .. } => Term::Collection(Set, self.terms(items)?),
            Expr::Object { fields, .. } => {
                Term::Collection(Object, self.terms(fields.iter().flat_map(|it| [&it.1, &it.2]))?)
            }
            Expr::ArrayCompr { term, query, .. } => self.comprehension(Array, &[term], query)?,
            Expr::SetCompr { term, query, .. } => self.comprehension(Set, &[term], query)?,
            Expr::ObjectCompr { key, value, query, .. } => {
                self.comprehension(Object, &[key, value], query)?
            }
            Expr::Call { fcn, params, span, .. } => match self.call(fcn, params)? {
                (call, None) => call,
                _ => return Err(invalid(self.place(span), "this call has one argument too many")),
            },
            Expr::UnaryExpr { expr, span, .. } => match self.term(expr)? {
                // regorus reads `-a + b` as `-(a + b)`.
                Term::Binary(..) => {
                    return Err(unsupported(self.place(span), "write `0 -` for `-`"));
                }
                operand => Term::Binary("-", Box::new(Term::Scalar(0.into())), Box::new(operand)),
            },
            Expr::BinExpr { op: BinOp::Union, lhs, rhs, .. } => self.binary("|", lhs, rhs)?,
            Expr::BinExpr { lhs, rhs, .. } => self.binary("&", lhs, rhs)?,
            Expr::BoolExpr { op, lhs, rhs, .. } => self.binary(comparison(op), lhs, rhs)?,
            Expr::ArithExpr { op, lhs, rhs, .. } => self.binary(arithmetic(op), lhs, rhs)?,
            Expr::Membership { key, value, collection, .. } => {
                let builtin = if key.is_some() { &HAS_ENTRY } else { &HAS_MEMBER };
                Term::builtin(builtin, self.terms(key.iter().chain([value, collection]))?)
            }
            Expr::AssignExpr { span, .. } => {
                return Err(invalid(self.place(span), "an assignment has no value"));
            }
        })
    }

    fn binary(&mut self, operator: &'static str, left: &Expr, right: &Expr) -> Resolved<Term> {
        Ok(Term::Binary(operator, Box::new(self.term(left)?), Box::new(self.term(right)?)))
    }

    fn comprehension(
        &mut self,
        kind: Collection,
        head: &[&Ref<Expr>],
        query: &Query,
    ) -> Resolved<Term> {
        self.scopes.push(BTreeMap::new());
        let body = self.body(query)?;
        let head = self.terms(head.iter().copied())?;
        self.scopes.pop();
        Ok(Term::Comprehension(kind, head, body))
    }

    /// What follows the start of a reference.
    fn keys(&mut self, reference: &Expr) -> Resolved<Vec<Term>> {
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

    fn reference(&mut self, reference: &Expr) -> Resolved<Term> {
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
    fn call(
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

fn comparison(operator: &BoolOp) -> &'static str {
    match operator {
        BoolOp::Lt => "<",
        BoolOp::Le => "<=",
        BoolOp::Eq => "==",
        BoolOp::Ge => ">=",
        BoolOp::Gt => ">",
        BoolOp::Ne => "!=",
    }
}

fn arithmetic(operator: &ArithOp) -> &'static str {
    match operator {
        ArithOp::Add => "+",
        ArithOp::Sub => "-",
        ArithOp::Mul => "*",
        ArithOp::Div => "/",
        ArithOp::Mod => "%",
    }
}
