//! Which fields a failure is blamed on, and where they are.

#![allow(clippy::unwrap_used)]

use celgate::{Field, Request, State};

use crate::support::*;

const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {app.kubernetes.io/name: Shop}
spec:
  initContainers:
    - {name: init, image: 'busybox:latest'}
  containers:
    - name: a
      image: ok.example/a:1
      securityContext:
        capabilities: {add: [CHOWN, NET_ADMIN], drop: [KILL]}
    - name: b
      image: 'b:latest'
      securityContext: {privileged: true}
      env: [{name: K, valueFrom: {secretKeyRef: {name: theirs, key: k}}}]
";

fn fields_of(rule: &str, object: &str) -> Vec<Field> {
    let all = "variables: [{name: all, expression: 'object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])'}]";
    let engine = engine(&ours(&format!("{PODS}, {all}, {}", rules(&[rule]))));
    let decision = engine.check(&manifest(object), &State::default()).unwrap();
    assert!(!decision.allowed(), "{rule}");
    decision.results()[0].fields().to_vec()
}

#[track_caller]
fn blames(rule: &str, paths: &[&str]) {
    let found = fields_of(rule, POD)
        .into_iter()
        .map(|field| if field.missing { field.path + "?" } else { field.path });
    assert_eq!(Vec::from_iter(found), paths, "{rule}");
}

#[test]
fn every_offender_is_named_however_the_rule_is_written() {
    let latest = ["spec.containers[1].image", "spec.initContainers[0].image"];
    for rule in [
        "variables.all.all(c, !c.image.endsWith(':latest'))",
        "!variables.all.exists(c, c.image.split(':')[1] == 'latest')",
        "variables.all.filter(c, c.image.endsWith(':latest')).size() == 0",
        "variables.all.map(c, c.image).all(i, !i.endsWith(':latest'))",
        "variables.all.all(i, c, c.image.endsWith(':latest') ? false : true)",
        "[object.spec.containers, object.spec.initContainers].flatten().all(c, !c.image.endsWith('latest'))",
        "['containers', 'initContainers'].all(k, object.spec[k].all(c, !c.image.endsWith('latest')))",
        "sets.contains(['ok.example/a:1'], variables.all.map(c, c.image))",
        "variables.all.all(c, ['ok.example/', 'also.example/'].exists(r, c.image.startsWith(r)))",
        "object.spec.containers.all(c, !c.image.endsWith('latest')) && object.spec.initContainers.all(c, !c.image.endsWith('latest'))",
        "request.object.descendants('image').all(i, !i.endsWith('latest'))",
        "cel.bind(all, variables.all, all.all(c, c.?image.optMap(i, !i.endsWith('latest')).orValue(true)))",
        "object.kind != 'Pod' || variables.all.all(c, !c.image.endsWith('latest'))",
    ] {
        blames(rule, &latest);
    }
}

#[test]
fn guards_are_not_blamed() {
    let privileged = ["spec.containers[1].securityContext.privileged"];
    blames(
        "variables.all.all(c, !has(c.securityContext) || !has(c.securityContext.privileged) || !c.securityContext.privileged)",
        &privileged,
    );
    blames(
        "!variables.all.exists(c, has(c.securityContext) && has(c.securityContext.privileged) && c.securityContext.privileged)",
        &privileged,
    );
    blames(
        "variables.all.filter(c, has(c.securityContext)).all(c, !c.securityContext.?privileged.orValue(false))",
        &privileged,
    );
}

#[test]
fn a_missing_field_is_named_by_its_whole_path() {
    blames(
        "object.spec.?securityContext.?runAsNonRoot.orValue(false)",
        &["spec.securityContext.runAsNonRoot?"],
    );
    blames(
        "has(object.spec.affinity) && has(object.spec.affinity.nodeAffinity)",
        &["spec.affinity.nodeAffinity?"],
    );
    blames("'team' in object.metadata.labels", &["metadata.labels.team?"]);
    blames(
        "['a/b'].all(k, object.metadata.?annotations[?k].hasValue())",
        &["metadata.annotations['a/b']?"],
    );
    blames("object.spec.nope.deeper == 1", &["spec.nope.deeper?"]);
}

#[test]
fn a_search_that_finds_nothing_blames_the_list() {
    blames("object.spec.containers.exists(c, c.name == 'proxy')", &["spec.containers"]);
    blames("size(variables.all) <= 2", &["spec.containers", "spec.initContainers"]);
    blames(
        "object.spec.containers.all(c, 'ALL' in c.securityContext.?capabilities.?drop.orValue([]))",
        &[
            "spec.containers[0].securityContext.capabilities.drop",
            "spec.containers[1].securityContext.capabilities.drop?",
        ],
    );
}

#[test]
fn elements_keys_and_descendants_have_paths() {
    blames(
        "object.spec.containers[0].securityContext.capabilities.add.all(a, a in ['CHOWN'])",
        &["spec.containers[0].securityContext.capabilities.add[1]"],
    );
    blames(
        "object.metadata.labels.all(k, v, v == v.lowerAscii())",
        &["metadata.labels['app.kubernetes.io/name']"],
    );
    blames(
        "object.descendants('secretKeyRef').all(r, r.name == 'ours')",
        &["spec.containers[1].env[0].valueFrom.secretKeyRef.name"],
    );
}

#[test]
fn a_field_has_its_value_and_its_place() {
    let [field] = &fields_of("object.spec.containers[1].image == ''", POD)[..] else { panic!() };
    let at = field.location.as_ref().unwrap();
    assert_eq!(field.value.as_deref(), Some("\"b:latest\""));
    assert_eq!(
        (at.line, &at.excerpt.as_ref().unwrap()[at.column - 1..][..at.width]),
        (15, "'b:latest'")
    );

    let [field] = &fields_of("object.spec.containers[0].imagePullPolicy == 'Always'", POD)[..]
    else {
        panic!()
    };
    assert_eq!(
        (field.defaulted, field.value.as_deref(), field.location.as_ref().unwrap().line),
        (true, Some("\"IfNotPresent\""), 10)
    );
}

#[test]
fn paths_in_a_controller_are_the_controllers_own() {
    let job = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {jobTemplate: {spec: {template: {spec: {hostPID: true}}}}}}";
    let paths = fields_of(
        "!object.spec.hostPID && object.metadata.name == 'x' && has(object.metadata.labels)",
        job,
    )
    .into_iter()
    .map(|field| field.path);
    let template = "spec.jobTemplate.spec.template";
    assert_eq!(
        Vec::from_iter(paths),
        [
            &format!("{template}.metadata.labels"),
            "metadata.name",
            &format!("{template}.spec.hostPID")
        ]
    );
}

#[test]
fn an_explained_request_says_why_and_shows_each_step() {
    let services = document(
        "celgate.dev/v1",
        "ValidatingPolicy",
        "q",
        &format!("{}, {}", PODS.replace("pods", "services"), rules(&["true"])),
    );
    let engine = engine(
        &(ours(&format!("{PODS}, {}", rules(&["size(object.metadata.name) > 5"]))) + &services),
    );
    let decision =
        engine.judge(&Request::new(&plain_pod()).explained(), &State::default()).unwrap();
    let summaries = Vec::from_iter(
        decision
            .explanations()
            .iter()
            .map(|explanation| format!("{} {}", explanation.policy, explanation.summary)),
    );
    let mismatch =
        "q does not match: no resource rule covers CREATE of pods (group '', version v1)";
    assert_eq!(summaries, ["p matches", "p validation 0 is false", mismatch]);
    let steps = decision.explanations()[1]
        .steps
        .iter()
        .map(|step| (step.depth, step.expression.as_str(), step.value.as_str()));
    let expected = [
        (0, "size(object.metadata.name) > 5", "false"),
        (1, "size(object.metadata.name)", "3"),
        (2, "object.metadata.name", "\"web\""),
    ];
    assert_eq!(Vec::from_iter(steps), expected);
}
