//! The rules and functions of all modules, by their paths under `data`.

use std::collections::BTreeMap;

use celgate::internal::RegoError;
use regorus::unstable::{Expr, Ref, Rule, RuleHead};

use crate::error::invalid;
use crate::parse::{self, Module};
use crate::tree::SUFFIX;

pub(super) struct Globals(BTreeMap<Vec<String>, Global>);

pub(super) struct Global {
    /// Its name in the printed module, which no other rule or function has.
    pub(super) name: String,
    /// Only a function has one.
    pub(super) arity: Option<usize>,
}

impl Globals {
    pub(super) fn of(modules: &[Module]) -> Result<Self, RegoError> {
        let mut all = BTreeMap::new();
        for (index, module) in modules.iter().enumerate() {
            for rule in &module.rules {
                let (path, arity) = signature(rule);
                let name = format!("{}{SUFFIX}0{}", path[0], all.len());
                let key = [&module.package[..], &path].concat();
                if all.entry(key).or_insert(Global { name, arity }).arity != arity {
                    let problem = format!("`{}` is defined with other parameters", path.join("."));
                    return Err(invalid((index, rule.span().line as usize), problem));
                }
            }
        }
        Ok(Globals(all))
    }

    pub(super) fn get(&self, path: &[String]) -> Option<&Global> {
        self.0.get(path)
    }

    pub(super) fn in_package(&self, module: &Module, name: &str) -> Option<&Global> {
        self.get(&[&module.package[..], &[name.to_owned()]].concat())
    }

    /// Whether `path` is, or leads to, a rule or a function.
    pub(super) fn has_prefix(&self, path: &[String]) -> bool {
        self.0.range(path.to_vec()..).next().is_some_and(|(key, _)| key.starts_with(path))
    }
}

/// The name of a rule, or the whole dotted name of a function with its number of parameters.
pub(super) fn signature(rule: &Rule) -> (Vec<String>, Option<usize>) {
    let (reference, parameters) = head(rule);
    let whole = parameters.and_then(|_| parse::path(reference).ok());
    let path = whole.unwrap_or_else(|| vec![root(reference).span().text().to_owned()]);
    (path, parameters.map(<[_]>::len))
}

/// To OPA, a function without parameters is a rule.
pub(super) fn head(rule: &Rule) -> (&Ref<Expr>, Option<&[Ref<Expr>]>) {
    match rule {
        Rule::Default { refr, args, .. }
        | Rule::Spec { head: RuleHead::Func { refr, args, .. }, .. } => {
            (refr, (!args.is_empty()).then_some(args))
        }
        Rule::Spec { head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. }, .. } => {
            (refr, None)
        }
    }
}

/// What a reference starts with.
pub(super) fn root(reference: &Expr) -> &Expr {
    match reference {
        Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } => root(refr),
        start => start,
    }
}
