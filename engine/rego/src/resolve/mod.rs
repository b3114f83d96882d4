//! Makes one [`Policy`] of the modules. It refuses what regorus would only find when it gets there.

mod globals;
mod references;
mod rule;

use std::collections::BTreeMap;

use celgate::internal::RegoError;

use self::globals::Globals;
use self::rule::Resolver;
use crate::error::invalid;
use crate::parse::Module;
use crate::tree::{Place, Policy, Rule, SUFFIX};

/// regorus evaluates no deeper.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
struct Definitions {
    rules: Vec<Rule>,
    /// The rules and functions that they name.
    uses: BTreeMap<String, Place>,
}

pub(crate) fn policy(modules: &[Module]) -> Result<Policy, RegoError> {
    let globals = Globals::of(modules)?;
    let mut all: BTreeMap<String, Definitions> = BTreeMap::new();
    for (index, module) in modules.iter().enumerate() {
        for rule in &module.rules {
            let mut resolver = Resolver::new(&globals, index, module);
            let (name, rules) = resolver.rule(rule)?;
            let definitions = all.entry(name).or_default();
            definitions.rules.extend(rules);
            definitions.uses.append(&mut resolver.uses);
        }
    }
    let violation = modules.first().and_then(|it| globals.in_package(it, "violation"));
    let entry = violation.filter(|it| it.arity.is_none()).map(|it| it.name.clone());
    let entry = entry.ok_or_else(|| invalid((0, 1), "there is no rule `violation`"))?;
    let mut heights = BTreeMap::new();
    height(&all, &entry, &mut Vec::new(), &mut heights)?;
    let needed = all.into_iter().filter(|(name, _)| heights.contains_key(name));
    Ok(Policy { rules: needed.map(|(name, it)| (name, it.rules)).collect(), entry })
}

/// The length of the longest chain of rules from `name`. `known` gets that of each rule on the way.
fn height<'a>(
    all: &'a BTreeMap<String, Definitions>,
    name: &'a str,
    callers: &mut Vec<&'a str>,
    known: &mut BTreeMap<String, usize>,
) -> Result<usize, RegoError> {
    callers.push(name);
    let mut highest = 0;
    for (used, place) in &all[name].uses {
        let below = known.get(used).copied();
        if callers.contains(&used.as_str()) {
            let written = used.rsplit_once(SUFFIX).map_or(used.as_str(), |it| it.0);
            return Err(invalid(*place, format!("`{written}` is recursive")));
        } else if callers.len() + below.unwrap_or(1) > MAX_DEPTH {
            return Err(invalid(*place, format!("rules are nested over {MAX_DEPTH} deep")));
        }
        highest = highest.max(below.map_or_else(|| height(all, used, callers, known), Ok)?);
    }
    callers.pop();
    known.insert(name.to_owned(), highest + 1);
    Ok(highest + 1)
}
