//! A file gets the verdict of a cluster: for controllers, updates, stored objects and kinds without a CRD.

#![allow(clippy::unwrap_used)]

use celgate::{Request, State};

use crate::support::{
    ANYTHING, PODS, bound, check, check_in, document, engine, kyverno, manifest, ours, plain_pod,
    rules, state, told,
};

fn deployment(container: &str) -> celgate::Manifest {
    manifest(&document(
        "apps/v1",
        "Deployment",
        "web",
        &format!("template: {{spec: {{containers: [{{{container}}}]}}}}"),
    ))
}

#[test]
fn a_template_has_what_its_pods_will_have() {
    let expression = "object.spec.containers[0].resources.requests.cpu == '1' && object.spec.serviceAccountName == 'default'";
    let policy = ours(&format!("{PODS}, {}", rules(&[expression])));
    assert_eq!(
        check(&policy, &deployment("name: a, resources: {limits: {cpu: 1}}")),
        ["pass deny"]
    );
    let engine = engine(&policy);
    let decision = engine
        .check(&deployment("name: a, resources: {limits: {cpu: 2}}"), &State::default())
        .unwrap();
    let field = &decision.results()[0].fields()[0];
    assert_eq!(
        (&*field.path, field.defaulted),
        ("spec.template.spec.containers[0].resources.requests.cpu", true)
    );
}

#[test]
fn an_exception_may_hold_for_the_controller_or_for_its_pods() {
    let outcome = |condition: &str, name: &str| {
        let spec = format!(
            r#"reason: r, policyRefs: [{{kind: ValidatingPolicy, name: p}}], matchConditions: [{{name: c, expression: "{condition}"}}]"#
        );
        let policies = ours(&format!("{PODS}, {}", rules(&["false"])))
            + &document("celgate.dev/v1", "PolicyException", "e", &spec);
        check(&policies, &deployment(&format!("name: {name}")))[0]
            .split(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    for condition in [
        "object.spec.containers[0].name == 'proxy'",
        "object.spec.template.spec.containers[0].name == 'proxy'",
    ] {
        assert_eq!(
            [outcome(condition, "proxy"), outcome(condition, "app")],
            ["skip", "fail"],
            "{condition}"
        );
    }
    assert_eq!(outcome("object.spec.nothing == 1", "app"), "error");
}

#[test]
fn an_update_keeps_what_the_server_keeps_and_counts_generations() {
    let old = manifest(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, uid: u, generation: 4, labels: {team: a}},
          spec: {replicas: 1}, status: {replicas: 1}}",
    );
    for (replicas, generation) in [(1, 4), (2, 5)] {
        let new = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a}}, spec: {{replicas: {replicas}}}, status: {{replicas: 9}}}}"
        );
        let kept = "object.metadata.uid == 'u' && object.status.replicas == 1 && !has(object.metadata.labels)";
        let engine = engine(&ours(&format!(
            "{ANYTHING}, {}",
            rules(&[kept, &format!("object.metadata.generation == {generation}")])
        )));
        let decision =
            engine.judge(&Request::new(&manifest(&new)).replacing(&old), &State::default());
        assert_eq!(told(&decision.unwrap()), ["pass deny"]);
    }
}

#[test]
fn a_namespace_is_as_a_cluster_would_hold_it() {
    let expression = "namespaceObject.spec.finalizers == ['kubernetes'] && namespaceObject.metadata.name == 'default'";
    for policy in [ours, kyverno].map(|format| format(&format!("{PODS}, {}", rules(&[expression]))))
    {
        for objects in ["", "{apiVersion: v1, kind: Namespace, metadata: {name: default}}"] {
            assert_eq!(
                check_in(&policy, &plain_pod(), &state(objects)),
                ["pass deny"],
                "{objects}"
            );
        }
    }
}

#[test]
fn any_rule_that_names_a_resource_gives_its_plural_and_scope() {
    let rule = |plural: &str, scope: &str| {
        format!(
            "resourceRules: [{{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [{plural}], scope: '{scope}'}}]"
        )
    };
    for (kind, plural, scope) in [
        ("Gateway", "gateways", "*"),
        ("NodePool", "node-pools", "Cluster"),
        ("Prometheus", "prometheuses", "Namespaced"),
    ] {
        let binding =
            format!("validationActions: [Deny], matchResources: {{{}}}", rule(plural, scope));
        let engine = engine(&bound(&format!("{ANYTHING}, {}", rules(&["false"])), &binding));
        let decision = engine
            .check(&manifest(&document("example.com/v1", kind, "a", "")), &State::default())
            .unwrap();
        assert!(!decision.allowed(), "{kind}");
        assert!(decision.assumptions()[0].contains(plural), "{:?}", decision.assumptions());
    }
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&["false"]))));
    let unmatched =
        engine.check(&manifest(&document("example.com/v1", "Gateway", "a", "")), &State::default());
    assert!(unmatched.unwrap().assumptions().is_empty());
}

#[test]
fn an_object_of_a_removed_group_is_never_allowed() {
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&["!has(object.spec.hostPID)"]))));
    let judge = |spec: &str| {
        let object = document(
            "extensions/v1beta1",
            "Deployment",
            "a",
            &format!("template: {{spec: {{{spec}}}}}"),
        );
        engine.check(&manifest(&object), &State::default())
    };
    assert!(!judge("hostPID: true").unwrap().allowed());
    let error = judge("").unwrap_err().to_string();
    assert!(
        error.contains("removed the API group extensions") && error.contains("move it to apps/v1"),
        "{error}"
    );
}

#[test]
fn after_a_lookup_only_the_clashing_field_is_blamed() {
    let expression = "!resource.List('v1', 'services', object.metadata.namespace).items.exists(other,
        other.metadata.name != object.metadata.name && other.spec.ports[0].port in object.spec.ports.map(p, p.port))";
    let engine = engine(&ours(&format!("{ANYTHING}, {}", rules(&[expression]))));
    let new = manifest(&document("v1", "Service", "new", "ports: [{port: 1}, {port: 2}]"));
    let decision = engine
        .check(&new, &state(&document("v1", "Service", "old", "ports: [{port: 2}]")))
        .unwrap();
    let paths = Vec::from_iter(decision.results()[0].fields().iter().map(|field| &field.path));
    assert_eq!(paths, ["spec.ports[1].port"]);
}

#[test]
fn a_signing_request_names_its_creator_if_that_is_known() {
    let object = manifest(&document(
        "certificates.k8s.io/v1",
        "CertificateSigningRequest",
        "a",
        "username: written",
    ));
    let engine =
        engine(&ours(&format!("{ANYTHING}, {}", rules(&["object.spec.username == 'jane'"]))));
    let judge = |request: Request| told(&engine.judge(&request, &State::default()).unwrap());
    assert_eq!(judge(Request::new(&object).user("jane")), ["pass deny"]);
    assert_eq!(
        judge(Request::new(&object).unknown("userInfo")),
        ["error deny: request.userInfo is not known"]
    );
}
