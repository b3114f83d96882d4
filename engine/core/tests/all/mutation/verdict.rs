//! Validation after mutation.

use super::*;

const DEPLOYMENT: &str = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: 'web:1'}]}}";

#[test]
fn a_controller_is_judged_by_the_pods_that_it_will_get() {
    let validation =
        ours(&format!("{PODS}, {}", rules(&["object.metadata.?labels.?team.hasValue()"])));
    let deployment = manifest(&document("apps/v1", "Deployment", "web", DEPLOYMENT));
    assert!(check(&validation, &deployment)[0].starts_with("fail"));
    let both = validation + &mutating("m", PODS, &[label("team", "'red'")]);
    assert_eq!(check(&both, &deployment), ["pass deny"]);
    assert_eq!(mutated(&both, &deployment), to_json(&deployment));
}

#[test]
fn a_finding_names_the_policy_that_wrote_the_field() {
    let sidecar = patch(
        "[JSONPatch{op: 'add', path: '/spec/containers/0', value: {'name': 'proxy', 'image': 'p:latest'}}]",
    );
    let engine = engine(
        &(mutating("inject", PODS, &[sidecar])
            + &ours(&format!(
                "{PODS}, {}",
                rules(&["object.spec.containers.all(c, !c.image.endsWith(':latest'))"])
            ))),
    );
    for object in [plain_pod(), manifest(&document("apps/v1", "Deployment", "web", DEPLOYMENT))] {
        let decision = engine.check(&object, &State::default()).unwrap();
        let field = &decision.results().last().unwrap().fields()[0];
        assert!(field.path.ends_with("spec.containers[0].image"), "{field:?}");
        assert_eq!(field.mutated_by.as_deref(), Some("inject"));
    }
}

#[test]
fn the_validating_webhook_mutates_nothing_and_the_mutating_one_validates_nothing() {
    let engine = engine(
        &(mutating("m", PODS, &[label("a", "'b'")])
            + &ours(&format!("{PODS}, {}", rules(&["false"])))),
    );
    let validated = response(&engine.review(&review(json!({})), &State::default()).unwrap());
    assert_eq!((&validated["allowed"], validated.get("patch")), (&json!(false), None));
    let mutated = response(&engine.review_mutating(&review(json!({})), &State::default()).unwrap());
    assert_eq!((&mutated["allowed"], &mutated["patchType"]), (&json!(true), &json!("JSONPatch")));
}

#[test]
fn a_secret_s_values_are_in_the_patch_and_nowhere_else() {
    let secret =
        manifest("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: aHVudGVyMg==}}");
    let shows = ours(&format!(
        "{ANYTHING}, validations: [{{expression: '!has(object.metadata.annotations)', messageExpression: 'string(object.metadata.annotations.copy)'}}]"
    ));
    for copy in [
        apply(
            "Object{metadata: Object.metadata{annotations: {'copy': string(dyn(object).data.key)}}}",
        ),
        patch(
            "[JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}, JSONPatch{op: 'copy', from: '/data/key', path: '/metadata/annotations/copy'}]",
        ),
        apply("Object{data: {'other': 'aHVudGVyMg=='}}"),
    ] {
        let engine = engine(&(mutating("m", ANYTHING, &[copy]) + &shows));
        let decision = engine.check(&secret, &State::default()).unwrap();
        assert!(decision.patch().unwrap().contains("aHVudGVyMg"));
        let shown = format!(
            "{:?} {:?} {:?}",
            decision.changes(),
            told(&decision),
            Vec::from_iter(decision.results().iter().map(|it| it.fields()))
        );
        assert!(!shown.contains("aHVudGVyMg") && !shown.contains("hunter2"), "{shown}");
    }
}
