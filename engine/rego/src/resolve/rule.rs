//! Converts one rule of regorus's syntax tree, and gives each declared variable a name of its own.

use std::collections::BTreeMap;

use celgate::internal::RegoError;
use regorus::unstable::{self as ast, ArithOp, AssignOp, BinOp, BoolOp, Expr, Query, Ref, Span};

use super::globals::{Globals, head, signature};
use crate::builtins::{HAS_ENTRY, HAS_MEMBER};
use crate::error::{invalid, unsupported};
use crate::parse::Module;
use crate::tree::{Branch, Collection, Literal, Place, Rule, RuleKind, SUFFIX, Statement, Term};

pub(super) type Resolved<T> = Result<T, RegoError>;

pub(super) struct Resolver<'a> {
    pub(super) globals: &'a Globals,
    index: usize,
    pub(super) module: &'a Module,
    /// The declared variables, innermost scope last, with their unique names.
    pub(super) scopes: Vec<BTreeMap<String, String>>,
    declared: usize,
    pub(super) uses: BTreeMap<String, Place>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(globals: &'a Globals, index: usize, module: &'a Module) -> Self {
        Resolver { globals, index, module, scopes: Vec::new(), declared: 0, uses: BTreeMap::new() }
    }

    pub(super) fn place(&self, span: &Span) -> Place {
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

    pub(super) fn terms<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e Ref<Expr>>,
    ) -> Resolved<Vec<Term>> {
        all.into_iter().map(|it| self.term(it)).collect()
    }

    pub(super) fn term(&mut self, term: &Expr) -> Resolved<Term> {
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
