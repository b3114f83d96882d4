//! Reads a policy's actions from its `spec`, which works for a policy that does not compile too.

use serde_json::Value;

const STRONGEST_FIRST: [&str; 3] = ["Deny", "Warn", "Audit"];

/// Comes after the actions of failures.
pub(super) const MUTATE: &str = "Mutate";

/// For a MutatingPolicy.
pub(super) fn of_mutations(spec: &Value) -> Vec<&'static str> {
    Vec::from_iter((spec["evaluation"]["admission"]["enabled"] != false).then_some(MUTATE))
}

/// For a ValidatingPolicy.
pub(super) fn of_validations(spec: &Value) -> Vec<&'static str> {
    if spec["evaluation"]["admission"]["enabled"] == false {
        return vec!["Audit"];
    }
    let listed = spec["validationActions"].as_array().filter(|listed| !listed.is_empty());
    let takes = |validation: &Value, action: &str| match (validation["action"].as_str(), listed) {
        (Some(own), _) => own == action,
        (None, Some(listed)) => listed.iter().any(|it| it == action),
        (None, None) => action == "Deny",
    };
    let is_taken = |action: &&str| items(&spec["validations"]).any(|it| takes(it, action));
    STRONGEST_FIRST.into_iter().filter(is_taken).collect()
}

/// For a constraint of Gatekeeper's.
pub(super) fn of_constraint(spec: &Value) -> Vec<&'static str> {
    let written = match &spec["enforcementAction"] {
        scoped if scoped == "scoped" => {
            items(&spec["scopedEnforcementActions"]).map(|it| &it["action"]).collect()
        }
        action => vec![action],
    };
    let named = Vec::from_iter(written.into_iter().map(|action| match action.as_str() {
        Some("warn") => "Warn",
        Some("dryrun") => "Audit",
        _ => "Deny",
    }));
    STRONGEST_FIRST.into_iter().filter(|it| named.contains(it)).collect()
}

/// For a ClusterPolicy or a Policy.
pub(super) fn of_rules(spec: &Value) -> Vec<&'static str> {
    let mut written = Vec::new();
    let checks = items(&spec["rules"]).flat_map(|rule| {
        // An item of `verifyImages` takes the first action that its rule gives.
        let images = || items(&rule["verifyImages"]);
        let named = images().filter(|it| it.get("failureAction").is_some());
        let unnamed = images().next().filter(|_| named.clone().next().is_none());
        rule.get("validate").into_iter().chain(named).chain(unnamed)
    });
    for validate in checks {
        let mut overrides = Vec::from_iter(items(&validate["failureActionOverrides"]));
        written.push(validate.get("failureAction").unwrap_or_else(|| {
            overrides.extend(items(&spec["validationFailureActionOverrides"]));
            &spec["validationFailureAction"]
        }));
        written.extend(overrides.into_iter().map(|it| &it["action"]));
    }
    let denies = |action: &&Value| {
        spec["admission"] != false
            && action.as_str().is_some_and(|it| it.eq_ignore_ascii_case("Enforce"))
    };
    let audits = !written.iter().all(denies);
    let warns = audits && spec["emitWarning"] == true && spec["admission"] != false;
    let taken = STRONGEST_FIRST.into_iter().zip([written.iter().any(denies), warns, audits]);
    let mutates = spec["admission"] != false
        && items(&spec["rules"]).any(|rule| rule.get("mutate").is_some());
    taken
        .chain([(MUTATE, mutates)])
        .filter_map(|(action, is_taken)| is_taken.then_some(action))
        .collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_s_own_action_hides_the_policy_s() {
        let enforce = json!([{"action": "Enforce", "namespaces": ["shop"]}]);
        for (spec, expected) in [
            (json!({"rules": [{"validate": {}}], "emitWarning": true}), "Warn,Audit"),
            (json!({"rules": [{"mutate": {}}, {"validate": {}}]}), "Audit,Mutate"),
            (
                json!({"rules": [{"validate": {}}, {"generate": {}}], "validationFailureAction": "enforce"}),
                "Deny",
            ),
            (
                json!({"rules": [{"validate": {}}], "validationFailureActionOverrides": enforce}),
                "Deny,Audit",
            ),
            (
                json!({"rules": [{"validate": {"failureAction": "Audit"}}], "validationFailureActionOverrides": enforce}),
                "Audit",
            ),
            (
                json!({"rules": [{"validate": {"failureAction": "Enforce"}}], "admission": false}),
                "Audit",
            ),
            (json!({"rules": [{"verifyImages": [{}, {"failureAction": "Enforce"}]}]}), "Deny"),
            (json!({"rules": [{"verifyImages": [{}]}]}), "Audit"),
        ] {
            assert_eq!(of_rules(&spec).join(","), expected, "{spec}");
        }
    }
}
