//! Places and subresources that a rule does not see.

use super::*;

const PODS: &str = "pods pods/ephemeralcontainers=UPDATE pods/resize=UPDATE";
const ALL: &str = "(object.spec.containers + object.spec.?initContainers.orValue([]) \
                   + object.spec.?ephemeralContainers.orValue([]))";

#[test]
fn a_field_that_is_read_in_some_of_its_places_is_a_blind_spot() {
    let rule = "object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))";
    let texts =
        ["blind-spot «privileged»", "reads `securityContext.privileged` in 1 of 3 places in Pod"];
    let paths =
        ["ephemeral", "init"].map(|it| format!("spec.{it}Containers[].securityContext.privileged"));
    assert_eq!(finds(policy("pods", rule), &texts).unread, paths);

    let rule = format!("{ALL}.all(c, c.?securityContext.?runAsUser.orValue(1) != 0)");
    let finding = finds(policy(PODS, &rule), &["3 of 4"]);
    assert_eq!(finding.unread, ["spec.securityContext.runAsUser"]);

    let rule = "object.spec.?main.?secretRef.?name.orValue('') != 'root'";
    let finding =
        finds(policy("example.com:widgets", rule), &["`secretRef.name` in 1 of 2 places"]);
    assert_eq!(finding.unread, ["spec.steps[].secretRef.name"]);
    assert_eq!(finding.schemaless, ["spec.extra"]);
}

#[test]
fn places_are_followed_through_variables_lists_and_comprehensions() {
    let lists = "[object.spec.containers, object.spec.?initContainers.orValue([])]";
    for containers in [
        "object.spec.containers + object.spec.?initContainers.orValue([])".to_owned(),
        "object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : [])".to_owned(),
        format!("{lists}.flatten()"),
        format!("{lists}.flatten().filter(c, true).map(c, {{'image': c.image}})"),
        "['containers', 'initContainers'].map(key, object.spec[?key].orValue([])).flatten()".to_owned(),
    ] {
        let variables = named(&[("containers", &containers), ("images", "variables.containers.map(c, c.image)")]);
        let policy = policy_with(PODS, "!('a' in variables.images)", json!({"variables": variables}));
        assert_eq!(finds(policy, &["2 of 3"]).unread, ["spec.ephemeralContainers[].image"]);
    }
}

#[test]
fn a_rule_that_leaves_no_way_round_is_let_be() {
    for expression in [
        format!("{ALL}.all(c, c.image != 'a')"),
        "object.descendants('containers').flatten().size() < 9".to_owned(),
        "object.spec.descendants('privileged').all(privileged, !privileged)".to_owned(),
        // Each container must say so itself, whatever the Pod says.
        format!("{ALL}.all(c, c.?securityContext.?runAsNonRoot.orValue(false))"),
        // One container is enough.
        "object.spec.containers.exists(c, c.image == 'a')".to_owned(),
        // The other places are forbidden outright.
        "!has(object.spec.initContainers) && !has(object.spec.ephemeralContainers) \
         && object.spec.containers.all(c, c.image != 'a')"
            .to_owned(),
        // An ephemeral container can have no ports.
        "(object.spec.containers + object.spec.?initContainers.orValue([]))\
         .all(c, c.?ports.orValue([]).all(port, !has(port.hostPort)))"
            .to_owned(),
    ] {
        is_clean(policy(PODS, &expression));
    }
}

#[test]
fn fields_that_merely_share_a_name_are_no_peers() {
    for (resources, expression) in [
        ("pods", "object.spec.?volumes.orValue([]).all(v, v.name != 'a')"),
        ("pods", "object.spec.?volumes.orValue([]).all(v, v.?hostPath.?path.orValue('') != '/')"),
        ("pods", "object.spec.?tolerations.orValue([]).all(t, has(t.key))"),
        ("pods", "object.spec.restartPolicy != 'Never'"),
        ("apps:deployments", "has(object.metadata.labels) && object.metadata.name != 'a'"),
        ("apps:deployments", "has(object.spec.selector.matchLabels)"),
        (
            "networking.k8s.io:networkpolicies",
            "object.spec.?ingress.orValue([]).all(i, i.?ports.orValue([]).all(p, has(p.port)))",
        ),
        ("example.com:widgets", "!has(object.spec.?fromSecret.reference.name)"),
    ] {
        is_clean(policy(resources, expression));
    }
}

#[test]
fn a_subresource_that_goes_round_the_rule_is_named() {
    let debugging = format!("{ALL}.all(c, c.image != 'a')");
    let resizing = format!("{ALL}.all(c, !has(c.resources.limits))");
    is_clean(policy("pods", &format!("{ALL}.all(c, !c.resources.?limits.?gpu.hasValue())")));
    is_clean(policy("pods", &format!("{ALL}.all(c, c.resources.?limits.?cpu.orValue('') != '')")));
    for (resources, expression, subresource) in [
        (
            "apps:deployments",
            "object.spec.?replicas.orValue(0) < 9",
            "apps:deployments/scale=UPDATE",
        ),
        ("pods", &debugging, "pods/ephemeralcontainers=UPDATE"),
        ("pods", &resizing, "pods/resize=UPDATE"),
        ("pods=DELETE", "request.name != 'a'", "pods/eviction=CREATE"),
    ] {
        let name = subresource.rsplit(':').next().unwrap().split('=').next().unwrap();
        finds(policy(resources, expression), &["subresource-bypass", name]);
        is_clean(policy(&format!("{resources} {subresource}"), expression));
    }
    finds(
        policy("example.com:widgets", "object.spec.size < 9"),
        &["`spec.size` through widgets/scale"],
    );
}
