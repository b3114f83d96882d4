//! A document that compiles to several policies, in a format that exists only here.

use std::sync::Arc;

use super::{Document, link};
use crate::apiserver::State;
use crate::decision::Outcome;
use crate::document::{Manifest, Source};
use crate::engine::Engine;
use crate::formats::{Compiler, Kind, kubernetes};
use crate::policy::{NamedRule, Policy, PolicySet};

/// A ValidatingAdmissionPolicy that compiles to one policy for each of its validations.
static SPLIT: Kind = Kind {
    compiler: Compiler::Policy(|context, environments| {
        let Compiler::Policy(compile) = kubernetes::POLICY.compiler else { unreachable!() };
        let rules = ["first", "second"].into_iter().enumerate().map(|(index, rule)| {
            let mut policy = compile(context, environments).remove(0);
            policy.expressions.validations = vec![policy.expressions.validations.remove(index)];
            Policy {
                rule: Some(NamedRule { name: rule.to_owned(), ..NamedRule::default() }),
                ..policy
            }
        });
        rules.collect()
    }),
    ..kubernetes::POLICY
};

const DOCUMENTS: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: split}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: 'true'}, {expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: everywhere}
spec: {policyName: split, validationActions: [Deny]}
---
apiVersion: celgate.dev/v1
kind: PolicyException
metadata: {name: legacy}
spec:
  reason: it predates the rule
  policyRefs: [{kind: ValidatingAdmissionPolicy, name: split}]
  matchConditions: [{name: legacy, expression: \"object.metadata.name == 'legacy'\"}]
";

fn load(reusable: &[Arc<Policy>]) -> PolicySet {
    let manifests = Source::new("split.yaml", DOCUMENTS).manifests().into_iter();
    let mut documents = Vec::from_iter(manifests.map(|it| Document::new(it.unwrap()).unwrap()));
    documents[0].kind = Some(&SPLIT);
    let policies = link(&mut documents, reusable, Default::default());
    for document in &documents {
        assert_eq!(document.diagnostics, []);
    }
    policies.0
}

#[test]
fn each_policy_gets_the_bindings_and_exceptions_and_names_its_rule() {
    let engine = Engine::of(load(&[]));
    assert_eq!(Vec::from_iter(engine.policy_names()), ["split"]);
    for (name, outcomes) in
        [("new", [Outcome::Pass, Outcome::Fail]), ("legacy", [Outcome::Skip, Outcome::Skip])]
    {
        let object: Manifest =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
                .parse()
                .unwrap();
        let decision = engine.check(&object, &State::default()).unwrap();
        let results = decision.results().iter().map(|it| (it.rule(), it.binding(), it.outcome()));
        assert_eq!(
            Vec::from_iter(results),
            [
                (Some("first"), Some("everywhere"), outcomes[0]),
                (Some("second"), Some("everywhere"), outcomes[1])
            ]
        );
    }
}

#[test]
fn all_policies_of_an_unchanged_document_are_reused() {
    let shared = |set: PolicySet| Vec::from_iter(set.all().iter().map(|it| Arc::clone(&it.policy)));
    let earlier = shared(load(&[]));
    let later = shared(load(&earlier));
    assert_eq!(later.len(), 2);
    assert!(earlier.iter().zip(&later).all(|(earlier, later)| Arc::ptr_eq(earlier, later)));
}
