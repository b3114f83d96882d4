//! Lint's findings as warnings from `kubectl apply`.

use super::packs::define_as;
use super::*;
use crate::support::Release;

#[test]
#[ignore = "needs a control plane"]
fn applying_a_policy_warns_of_what_lint_finds() {
    let plane = ControlPlane::start(&[]);
    let spec = json!({"type": "object", "properties": {"colour": {"type": "string"}}});
    define_as(
        &plane,
        "example.com",
        "Widget",
        &json!({"type": "object", "properties": {"spec": spec}}),
    );
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();

    let mut blind =
        policy("blind", "pods", "object.spec.containers.all(c, c.image != 'a')", Value::Null);
    let warning = "Warning: [blind-spot] spec.validations[0].expression: reads `image` in 1 of 3 places \
                   in Pod, but not spec.ephemeralContainers[].image, spec.initContainers[].image";
    eventually("the blind spot is named", || {
        plane.dry_run(&blind.to_string()).stderr.contains(warning)
    });
    blind["metadata"]["annotations"] = json!({"lint.celgate.dev/blind-spot": "others are refused"});
    assert_eq!(apply(&plane, &blind).succeeded().stderr, "");

    let mut misspelt = policy("misspelt", "widgets", "!has(object.spec.color)", Value::Null);
    misspelt["spec"]["matchConstraints"]["resourceRules"][0]["apiGroups"] = json!(["example.com"]);
    let applied = apply(&plane, &misspelt).succeeded();
    assert!(applied.stderr.contains("has no field `color`; did you mean `colour`?"), "{applied:?}");
}
