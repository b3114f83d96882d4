//! `managedFields` is often half of a review, and few rules read it. Where none does, it is only
//! checked to be JSON. Rules would see it as unknown, never as an empty list.

use super::{BoundPolicy, Mutation, Target, Test, global};
use crate::request::SkippedFields;

const MANAGED_FIELDS: SkippedFields =
    SkippedFields(&[&["request"], &["object", "oldObject"], &["metadata"], &["managedFields"]]);
const EXPRESSION_PATHS: [(usize, &[&str]); 7] = [
    (global::SENT_OBJECT, &["metadata", "managedFields"]),
    (global::SENT_OLD_OBJECT, &["metadata", "managedFields"]),
    (global::SUBJECT, &["metadata", "managedFields"]),
    (global::OBJECT, &["metadata", "managedFields"]),
    (global::OLD_OBJECT, &["metadata", "managedFields"]),
    (global::REQUEST, &["object", "metadata", "managedFields"]),
    (global::REQUEST, &["oldObject", "metadata", "managedFields"]),
];

/// The fields of a review that none of `policies` can read.
pub(super) fn unread_fields(policies: &[BoundPolicy]) -> SkippedFields {
    if policies.iter().any(may_read) { SkippedFields::default() } else { MANAGED_FIELDS }
}

fn may_read(BoundPolicy { policy, exceptions, .. }: &BoundPolicy) -> bool {
    if matches!(policy.target, Target::Native(_)) {
        return true;
    }
    let conditions = exceptions.iter().flat_map(|exception| &exception.conditions);
    let mut programs = policy.expressions.programs().chain(conditions.map(|(_, program)| program));
    // A plugin gets the whole request.
    policy.expressions.validations.iter().any(|it| matches!(it.test, Test::Plugin(_)))
        || policy.expressions.rego_checks().any(|check| {
            let includes = |object| check.review.includes(&[object, "metadata", "managedFields"]);
            includes("object") || includes("oldObject")
        })
        || policy.expressions.mutations.steps.iter().any(|it| matches!(it, Mutation::Plugin(_)))
        || !policy.plugins.loaded.is_empty()
        || programs.any(|it| {
            // A JSON patch reaches a field by a path in a string.
            (policy.mutates() && it.source().contains("managedFields"))
                || EXPRESSION_PATHS.iter().any(|(name, path)| it.may_read(*name, path))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Engine, Outcome, Source, State};

    fn engine(spec: serde_json::Value) -> Engine {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods"]});
        let mut policy = json!({"apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"}, "spec": spec});
        policy["spec"]["matchConstraints"] = json!({"resourceRules": [rule]});
        Engine::builder().source(Source::new("p.json", policy.to_string())).build().unwrap()
    }

    fn outcome(engine: &Engine) -> (Outcome, String) {
        let pod = json!({"metadata": {"name": "web", "managedFields": [{"manager": "helm"}]}, "spec": {"metadata": {"managedFields": 1}}});
        let request = json!({"uid": "7", "operation": "UPDATE", "resource": {"version": "v1", "resource": "pods"}, "object": pod, "oldObject": pod});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let decision = engine.review(review.to_string().as_bytes(), &State::default()).unwrap();
        (decision.results()[0].outcome(), decision.results()[0].message().to_owned())
    }

    #[test]
    fn it_is_skipped_unless_a_rule_can_reach_it() {
        for (expression, is_skipped) in [
            ("object.metadata.name == 'web' && !has(oldObject.metadata.labels)", true),
            ("object.spec.metadata.managedFields == 1 && request.operation == 'UPDATE'", true),
            ("object.metadata.managedFields[0].manager == 'helm'", false),
            ("oldObject.?metadata.?managedFields.orValue([]).size() == 1", false),
            ("dyn(request).object.metadata.managedFields.size() == 1", false),
            ("object.metadata['managed' + 'Fields'].size() == 1", false),
            ("object['metadata'].managedFields.size() == 1", false),
            ("object.metadata == oldObject.metadata", false),
            ("[object].all(it, it.metadata.managedFields.size() == 1)", false),
            ("(has(object.spec) ? object : oldObject).metadata.managedFields.size() == 1", false),
            ("object.descendants('manager') == ['helm']", false),
        ] {
            let engine = engine(json!({"validations": [{"expression": expression}]}));
            assert_eq!(outcome(&engine), (Outcome::Pass, String::new()), "{expression}");
            assert_eq!(!engine.policies.unread().0.is_empty(), is_skipped, "{expression}");
        }
    }

    #[test]
    fn every_kind_of_expression_counts() {
        let manager = "string(object.metadata.managedFields[0].manager)";
        let fails = json!([{"expression": "false", "message": "helm"}]);
        for spec in [
            json!({"validations": [{"expression": "false", "messageExpression": manager}]}),
            json!({"variables": [{"name": "it", "expression": manager}], "validations": fails}),
            json!({"matchConditions": [{"name": "it", "expression": format!("{manager} == 'helm'")}], "validations": fails}),
            json!({"auditAnnotations": [{"key": "it", "valueExpression": manager}], "validations": fails}),
        ] {
            let engine = engine(spec.clone());
            assert_eq!(outcome(&engine), (Outcome::Fail, "helm".to_owned()), "{spec}");
            assert!(engine.policies.unread().0.is_empty(), "{spec}");
        }
    }
}
