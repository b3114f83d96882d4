//! A policy gets objects in its own version, whatever other policies list.

use super::*;
use crate::support::Release;

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object}}}
  - {name: v1beta1, served: true, storage: false, schema: *schema}
";

/// Version v1 has no field for `behavior`, so only the API server can convert this.
fn autoscaler(window: u32) -> String {
    let behavior = json!({"ScaleDown": {"StabilizationWindowSeconds": window, "SelectPolicy": "Max",
        "Policies": [{"Type": "Pods", "Value": 1, "PeriodSeconds": 60}]}});
    let annotations = json!({"autoscaling.alpha.kubernetes.io/behavior": behavior.to_string()});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = json!({
        "apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web", "annotations": annotations},
        "spec": {"scaleTargetRef": target, "maxReplicas": 2},
    });
    autoscaler.to_string()
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_for_every_version_lets_nothing_past_a_policy_for_one() {
    let plane = ControlPlane::start(&[]);
    plane.apply(WIDGETS).succeeded();
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    enforce(&plane, &policy_for("any", ["*", "*", "*"], "true"));
    let is_slow = "object.spec.?behavior.scaleDown.stabilizationWindowSeconds.orValue(300) >= 60";
    enforce(
        &plane,
        &policy_for("slow", ["autoscaling", "v2", "horizontalpodautoscalers"], is_slow),
    );
    let is_named = "object.apiVersion == 'shop.example/v1' && object.metadata.name != 'bad'";
    enforce(&plane, &policy_for("named", ["shop.example", "v1", "widgets"], is_named));
    let in_core_group = "object.reason != 'Bad' && has(object.involvedObject)";
    enforce(&plane, &policy_for("events", ["", "v1", "events"], in_core_group));

    let event = |reason: &str| {
        let event = json!({
            "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"name": "e"}, "type": "Normal",
            "eventTime": "2026-01-01T00:00:00.000000Z", "reportingController": "shop.example/c",
            "reportingInstance": "a", "action": "Do", "reason": reason, "regarding": {"namespace": "default"},
        });
        plane.dry_run(&event.to_string())
    };
    eventually("it is denied", || event("Bad").stderr.contains("Policy events failed"));
    event("Good").succeeded();
    plane.dry_run(&autoscaler(5)).failed_with("Policy slow failed");
    plane.dry_run(&autoscaler(120)).succeeded();
    for version in ["v1", "v1beta1"] {
        let widget = |name: &str| {
            let api_version = format!("shop.example/{version}");
            plane.dry_run(
                &json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": name}})
                    .to_string(),
            )
        };
        widget("bad").failed_with("Policy named failed");
        widget("good").succeeded();
    }
}
