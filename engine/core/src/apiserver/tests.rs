//! What needs no API server. The end-to-end tests compare whole objects with a real one.

use serde_json::{Value as Json, json};

use super::{create, decode};
use crate::document::Node;
use crate::document::edit::Edit;
use crate::document::testing::node;
use crate::schema::{Kinds, Resource, guess_plural};

fn normalized(kinds: &Kinds, text: &str) -> Node {
    let mut object = node(text);
    create(kinds, &mut object).unwrap();
    object
}

fn pod(spec: &str) -> Json {
    Node::to_json(&normalized(
        &Kinds::default(),
        &format!("{{apiVersion: v1, kind: Pod, spec: {spec}}}"),
    ))
}

fn with_widgets(spec_schema: &str) -> Kinds {
    let mut kinds = Kinds::default();
    kinds.add_definition(&node(&format!(
        "spec:
          group: example.com
          scope: Cluster
          names: {{kind: Widget, plural: widgetry}}
          versions:
          - {{name: v0, served: false}}
          - {{name: v1, served: true, schema: {{openAPIV3Schema: {{properties: {{spec: {spec_schema}}}}}}}}}"
    )));
    kinds
}

#[test]
fn resources_are_found_by_kind_and_by_plural() {
    let kinds = with_widgets("{}");
    let ingress = Resource { kind: "Ingress", plural: "ingresses", namespaced: true };
    assert_eq!(kinds.of_kind("networking.k8s.io/v1", "Ingress"), Some(ingress));
    assert_eq!(kinds.of_kind("v1", "Ingress"), None);
    let widget = Resource { kind: "Widget", plural: "widgetry", namespaced: false };
    assert_eq!(kinds.of_plural("example.com/v1", "widgetry"), Some(widget));
    assert_eq!(kinds.of_kind("example.com/v0", "Widget"), None);
    assert_eq!(
        ["Policy", "Class", "Endpoints", "Gateway", "Widget"].map(guess_plural),
        ["policies", "classes", "endpoints", "gatewaies", "widgets"]
    );
}

#[test]
fn zeros_go_unless_go_keeps_a_pointer() {
    let spec =
        &pod("{hostPID: false, hostUsers: false, nodeName: '', volumes: [], os: null}")["spec"];
    let present =
        ["hostPID", "hostUsers", "nodeName", "volumes", "os"].map(|key| spec.get(key).is_some());
    assert_eq!(present, [false, true, false, false, false]);
}

#[test]
fn a_container_gets_its_defaults() {
    let object =
        pod("{containers: [{name: a, image: b, resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}");
    let amounts = json!({"cpu": "500m", "memory": "1Gi"});
    let expected = json!({
        "name": "a", "image": "b", "imagePullPolicy": "Always",
        "resources": {"limits": amounts, "requests": amounts},
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"
    });
    assert_eq!(object["spec"]["containers"][0], expected);
    assert_eq!(object["status"], json!({"phase": "Pending", "qosClass": "Guaranteed"}));
}

#[test]
fn a_misplaced_field_goes_and_a_new_one_stays() {
    let object = pod("{securityContext: {readOnlyRootFilesystem: true, fromTheFuture: true}}");
    assert_eq!(object["spec"]["securityContext"], json!({"fromTheFuture": true}));
}

#[test]
fn string_data_moves_with_its_positions() {
    let text = "apiVersion: v1\nkind: Secret\ndata: {a: eA==, b: eA==}\nstringData: {b: hi}";
    let secret = normalized(&Kinds::default(), text);
    assert_eq!(Node::to_json(secret.get("data").unwrap()), json!({"a": "eA==", "b": "aGk="}));
    assert_eq!(secret.at(&["data", "b"]).unwrap().position.unwrap().line, 4);
    assert!(!secret.has("stringData") && secret.get("type").unwrap().position.is_none());
}

#[test]
fn only_creation_resets_the_status() {
    let text = "{apiVersion: apps/v1, kind: Deployment, status: {replicas: 2}}";
    let mut stored = node(text);
    decode(&Kinds::default(), &mut stored).unwrap();
    assert_eq!(Node::to_json(&stored)["status"], json!({"replicas": 2}));
    assert_eq!(Node::to_json(&normalized(&Kinds::default(), text))["status"], json!({}));
}

#[test]
fn what_cannot_be_decoded_is_a_fault_that_quotes_no_value() {
    for (kind, body, expected) in [
        ("Pod", "spec: {hostPID: 'true'}", "`spec.hostPID` must be a boolean, not a string"),
        ("Pod", "spec: {containers: {a: b}}", "`spec.containers` must be a list, not a map"),
        ("Pod", "spec: {containers: [a]}", "`spec.containers[0]` must be a map, not a string"),
        ("Pod", "spec: {priority: 4294967296}", "`spec.priority` must be within 32 bits"),
        (
            "Pod",
            "spec: {overhead: {cpu: 1GB}}",
            "`spec.overhead.cpu` must be a quantity, such as 500m or 2Gi",
        ),
        ("Secret", "data: {key: hunter2!}", "`data.key` must be base64 text"),
        (
            "Secret",
            "stringData: {pin: 1234}",
            "`stringData.pin` must be a string, not an integer; put it in quotes",
        ),
        ("Unknown", "metadata: {labels: [a]}", "`metadata.labels` must be a map, not a list"),
    ] {
        let mut object = node(&format!("apiVersion: v1\nkind: {kind}\n{body}"));
        let fault = create(&Kinds::default(), &mut object).unwrap_err();
        assert_eq!((fault.message.as_str(), fault.position.unwrap().line), (expected, 3));
    }
}

#[test]
fn a_definition_prunes_and_defaults() {
    let kinds =
        with_widgets("{properties: {a: {default: 1}, b: {}, c: {nullable: true, default: 2}}}");
    let text =
        "{apiVersion: example.com/v1, kind: Widget, spec: {a: null, b: null, c: null, d: 1}}";
    assert_eq!(Node::to_json(&normalized(&kinds, text))["spec"], json!({"a": 1, "c": null}));
    let unknown = Node::to_json(&normalized(&Kinds::default(), text));
    assert_eq!(unknown["spec"], Node::to_json(&node(text))["spec"]);
}

#[test]
fn defaults_cannot_fill_the_memory() {
    let kinds = with_widgets(&format!("{{items: {{default: {}}}}}", "x".repeat(100_000)));
    let mut object = node(&format!(
        "{{apiVersion: example.com/v1, kind: Widget, spec: [{}]}}",
        "~,".repeat(1000)
    ));
    assert!(create(&kinds, &mut object).unwrap_err().message.ends_with("the limit of 64 MiB"));
}

#[test]
fn the_deepest_document_fits_a_small_stack() {
    let schema = "{items: ".repeat(500) + "{}" + &"}".repeat(500);
    let text = format!(
        "{{apiVersion: example.com/v1, kind: Widget, spec: {}{}}}",
        "[".repeat(500),
        "]".repeat(500)
    );
    assert_eq!(normalized(&with_widgets(&schema), &text).get("spec").unwrap().items().len(), 1);
    let crd = format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
          spec: {{versions: [{{schema: {{openAPIV3Schema: {}}}}}]}}}}",
        schema.replace("items", "not")
    );
    assert_eq!(
        normalized(&Kinds::default(), &crd).text_at(&["spec", "conversion", "strategy"]),
        "None"
    );
}
