//! The mutating webhook gets a request once, and holds up no more than the validating one would.

use super::super::MutatingPlan;
use super::*;

/// The policy with a mutation in the place of its validation.
fn mutating(mut policy: Value) -> Value {
    policy["kind"] = policy["kind"].as_str().unwrap().replace("Validating", "Mutating").into();
    let spec = policy["spec"].as_object_mut().unwrap();
    spec.remove("validations");
    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": "Object{}"}});
    spec.insert("mutations".into(), json!([mutation]));
    policy
}

fn mutating_webhooks(policies: &[Value]) -> Vec<Value> {
    let engine = engine(&Vec::from_iter(policies.iter().cloned().map(mutating)));
    let builder =
        WebhookBuilder { namespace: "celgate", settings: &Settings::default(), ca_bundle: &[] };
    MutatingPlan::new(&engine.scoped_mutating_interests()).webhooks(&builder)
}

#[test]
fn there_is_no_webhook_while_nothing_mutates() {
    let engine = engine(&[policy("p", rule("", &["v1"], &["pods"]))]);
    assert!(engine.scoped_mutating_interests().is_empty());
    let builder =
        WebhookBuilder { namespace: "celgate", settings: &Settings::default(), ca_bundle: &[] };
    assert!(MutatingPlan::new(&[]).webhooks(&builder).is_empty());
}

#[test]
fn any_mix_of_policies_makes_one_call_with_the_validating_webhook_s_failure_policy() {
    let pods = || rule("", &["v1"], &["pods"]);
    let everything = || rule("*", &["*"], &["*"]);
    let candidates = [
        ignoring(policy("a", everything())),
        selecting(policy("b", pods()), "tier", "gold"),
        selecting(policy("c", everything()), "kubernetes.io/metadata.name", "plain"),
        in_namespace(policy("d", rule("shop.example", &["v1"], &["widgets"])), "gold"),
        ignoring(selecting(policy("e", everything()), "tier", "gold")),
        policy("f", rule("", &["v1"], &["nodes"])),
    ];
    let rbac = |name| Request {
        name,
        ..Request::create("rbac.authorization.k8s.io/v1", "clusterroles", "")
    };
    let mut requests = vec![rbac("celgate"), rbac("other"), Request::create("v1", "nodes", "")];
    for namespace in ["gold", "plain", "celgate"] {
        requests.push(Request::create("v1", "pods", namespace));
        requests.push(Request::create("shop.example/v1", "widgets", namespace));
        requests.push(Request { name: namespace, ..Request::create("v1", "namespaces", "") });
        requests
            .push(Request { user: "system:apiserver", ..Request::create("v1", "pods", namespace) });
    }
    let server = ApiServer::new();
    for mask in 1..1 << candidates.len() {
        let chosen = candidates.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1);
        let policies = Vec::from_iter(chosen.map(|(_, policy)| policy.clone()));
        let (validating, mutating) = (webhooks(&policies), mutating_webhooks(&policies));
        for request in &requests {
            let calls = server.calls(&mutating, request).len();
            assert_eq!(
                calls,
                server.calls(&validating, request).len().min(1),
                "{mask:b} {request:?}"
            );
            let [expected, refused] =
                [&validating, &mutating].map(|it| server.refuses_while_down(it, request));
            assert_eq!(refused, expected, "{mask:b} {request:?}");
        }
    }
}

#[test]
fn many_selectors_share_a_bounded_number_of_webhooks() {
    let selected = |index| {
        selecting(
            policy(&format!("p{index}"), rule("", &["v1"], &["pods"])),
            &format!("key{index}"),
            "on",
        )
    };
    let webhooks = mutating_webhooks(&Vec::from_iter((0..40).map(selected)));
    assert!(webhooks.len() <= 34, "{}", webhooks.len());
    assert_eq!(ApiServer::new().calls(&webhooks, &Request::create("v1", "pods", "gold")).len(), 1);
}

#[test]
fn a_kyverno_policy_is_never_invoked_again() {
    let own = policy("own", rule("", &["v1"], &["pods"]));
    assert_eq!(mutating_webhooks(std::slice::from_ref(&own))[0]["reinvocationPolicy"], "IfNeeded");
    let kyverno = in_namespace(policy("theirs", rule("", &["v1"], &["secrets"])), "gold");
    assert_eq!(mutating_webhooks(&[own, kyverno])[0]["reinvocationPolicy"], "Never");
}
