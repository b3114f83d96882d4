//! Refuses a binding whose role grants more than an allow-list.

mod role;
mod rule;
mod selector;

use std::collections::{BTreeMap, BTreeSet};

use celgate_sdk::{Error, Finding, Plugin, Request, Result};
use serde::{Deserialize, Deserializer};

use crate::role::Role;
use crate::rule::{Rule, Target};

celgate_sdk::export!(Plugin::new().check("within-allow-list", within_allow_list));

const MAX_NAMED: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Binding {
    role_ref: RoleRef,
}

#[derive(Deserialize)]
struct RoleRef {
    kind: String,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    allow: Vec<Rule>,
    /// Whoever creates the role later decides what the binding grants, so this is off by default.
    #[serde(default)]
    allow_missing_role: bool,
}

impl celgate_sdk::Settings for Settings {
    fn validate(&self) -> Result<()> {
        match self.allow.iter().position(|rule| !rule.is_complete()) {
            Some(index) => Err(Error::new(format!(
                "allow[{index}] needs verbs, and either apiGroups and resources or nonResourceURLs"
            ))),
            None => Ok(()),
        }
    }
}

fn within_allow_list(request: &Request<Binding>, settings: &Settings) -> Result<Vec<Finding>> {
    let Some(Binding { role_ref }) = &request.object else { return Ok(Vec::new()) };
    let RoleRef { kind, name } = role_ref;
    let roles = match (request.kind.kind.as_str(), kind.as_str()) {
        ("RoleBinding", "Role") => role::namespaced(&request.namespace, name)?,
        ("RoleBinding" | "ClusterRoleBinding", "ClusterRole") => role::aggregated(name)?,
        (binding, _) => return Err(Error::new(format!("a {binding} cannot bind a {kind}"))),
    };
    let excess = excess(&roles, &settings.allow, request.kind.kind == "ClusterRoleBinding");
    let problem = if roles.is_empty() && !settings.allow_missing_role {
        "does not exist, so what it will grant is unknown".to_owned()
    } else if !excess.is_empty() {
        format!("grants more than is allowed: {}", summary(&excess, name))
    } else {
        return Ok(Vec::new());
    };
    Ok(vec![Finding::new(format!("the {kind} '{name}' {problem}")).at("roleRef.name")])
}

/// The verbs that are not allowed, by what they act on and the role that they come from.
type Excess<'a> = BTreeMap<(Target<'a>, &'a str), BTreeSet<&'a str>>;

fn excess<'a>(roles: &'a [Role], allowed: &[Rule], is_cluster_wide: bool) -> Excess<'a> {
    let mut excess = Excess::new();
    let mut seen = BTreeSet::new();
    // Backwards, since in a cluster an aggregating role holds copies of the rules that it takes in.
    for role in roles.iter().rev() {
        for (verb, target) in role.rules.iter().flat_map(Rule::grants) {
            // URLs are in no namespace, so a RoleBinding does not grant them.
            let takes_effect = is_cluster_wide || !matches!(target, Target::Url(_));
            let is_allowed = || allowed.iter().any(|rule| rule.covers(verb, target));
            if takes_effect && !is_allowed() && seen.insert((verb, target)) {
                excess.entry((target, role.name())).or_default().insert(verb);
            }
        }
    }
    excess
}

fn summary(excess: &Excess<'_>, bound_role: &str) -> String {
    let named = excess.iter().take(MAX_NAMED).map(|((target, role), verbs)| {
        let verbs = Vec::from_iter(verbs.iter().copied()).join(", ");
        let origin = if *role == bound_role { String::new() } else { format!(" (from '{role}')") };
        format!("{verbs} on {target}{origin}")
    });
    let unnamed = excess.len().saturating_sub(MAX_NAMED);
    Vec::from_iter(named.chain((unnamed > 0).then(|| format!("and {unnamed} more")))).join("; ")
}

/// The API server writes some empty lists as `null`.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests;
