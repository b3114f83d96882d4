//! Generated rules and their conversions agree on generated Pods.
//!
//! The Pods have no `*` in their values, and no text where a rule expects a number. There the
//! conversion drops a quirk on purpose, and says so in a comment.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::*;

type Values = BoxedStrategy<Value>;

fn one_of(values: Value) -> Values {
    select(values.as_array().unwrap().clone()).boxed()
}

fn list_of(item: Values, sizes: std::ops::Range<usize>) -> Values {
    vec(item, sizes).prop_map(Value::from).boxed()
}

/// A map in which each field has one of `keys`, where `k` stands for its name and "" leaves it out.
fn map_with(keys: &'static [&'static str], fields: Vec<(&'static str, Values)>) -> Values {
    let entries = fields.into_iter().map(|(name, value)| {
        (select(keys), value).prop_map(move |(key, value)| (key.replace('k', name), value))
    });
    let without_absent =
        |entries: Vec<(String, Value)>| entries.into_iter().filter(|it| !it.0.is_empty()).collect();
    Vec::from_iter(entries).prop_map(without_absent).boxed()
}

fn object(fields: Vec<(&'static str, Values)>) -> Values {
    map_with(&["k", "k", ""], fields)
}

fn pods() -> Values {
    let flag = || one_of(json!([true, false]));
    let security =
        || object(vec![("runAsNonRoot", flag()), ("runAsUser", one_of(json!([0, 1000, 2000])))]);
    let container = object(vec![
        (
            "securityContext",
            (
                security(),
                object(vec![("drop", one_of(json!([["ALL"], ["KILL", "ALL"], ["KILL"]])))]),
            )
                .prop_map(|(mut security, capabilities)| {
                    security["capabilities"] = capabilities;
                    security
                })
                .boxed(),
        ),
        (
            "resources",
            object(vec![(
                "limits",
                object(vec![("memory", one_of(json!(["512Mi", "1Gi", "3G"])))]),
            )]),
        ),
        (
            "ports",
            one_of(
                json!([[{"containerPort": 80}], [{"containerPort": 8080, "name": "web"}, {"containerPort": 9, "hostPort": 9}]]),
            ),
        ),
        ("workingDir", one_of(json!(["/", "/app"]))),
    ]);
    let container = (container, one_of(json!(["x/web:1", "x/db:latest", "web", "y.io/web:2"])))
        .prop_map(|(mut container, image)| {
            container["image"] = image;
            container
        })
        .boxed();
    let spec = object(vec![
        ("hostPID", flag()),
        ("securityContext", security()),
        ("initContainers", list_of(container.clone(), 1..3)),
        (
            "volumes",
            one_of(
                json!([[{"name": "a", "hostPath": {"path": "/data/a"}}], [{"name": "a", "emptyDir": {}}, {"name": "b", "hostPath": {"path": "/etc"}}]]),
            ),
        ),
    ]);
    let labels = object(vec![
        ("app", one_of(json!(["web", "db", ""]))),
        ("team", one_of(json!(["web", "shop"]))),
    ]);
    let assemble = |(mut spec, containers, labels): (Value, Value, Value)| {
        spec["containers"] = containers;
        for list in ["containers", "initContainers"] {
            for (index, container) in
                spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().enumerate()
            {
                container["name"] = format!("{}{index}", &list[..1]).into();
            }
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": labels}, "spec": spec})
    };
    (spec, list_of(container, 1..3), labels).prop_map(assemble).boxed()
}

fn anchored(fields: Vec<(&'static str, Values)>) -> Values {
    map_with(&["k", "k", "=(k)", "=(k)", "(k)", "<(k)", "X(k)", "", "", "", "", "", "", ""], fields)
}

fn security_patterns() -> Values {
    anchored(vec![
        ("runAsNonRoot", one_of(json!([true, false, "true", "*"]))),
        ("runAsUser", one_of(json!([1000, ">0", "<1500", "1-1000", "!0", "0 | 2000", null]))),
        ("capabilities", anchored(vec![("drop", one_of(json!([["ALL"], "?*", "!KILL"])))])),
    ])
}

fn container_patterns() -> Values {
    anchored(vec![
        ("image", one_of(json!(["x/*", "!*:latest", "*:* & !y*", "web | x/web:?", "?*"]))),
        ("workingDir", one_of(json!(["/app", "!/", "*", "?*", null]))),
        ("securityContext", security_patterns()),
        (
            "resources",
            anchored(vec![(
                "limits",
                anchored(vec![("memory", one_of(json!(["<=1Gi", "?*", ">600Mi", "1024Mi"])))]),
            )]),
        ),
        (
            "ports",
            list_of(
                anchored(vec![
                    ("containerPort", one_of(json!(["<1024", 80]))),
                    ("name", one_of(json!(["*", "web"]))),
                    ("hostPort", one_of(json!([0, "!9"]))),
                ]),
                1..2,
            ),
        ),
    ])
}

fn patterns() -> Values {
    let containers = || list_of(container_patterns(), 1..2);
    let lists = map_with(
        &["k", "k", "=(k)", "^(k)", "(k)", "", ""],
        vec![("containers", containers()), ("initContainers", containers())],
    );
    let others = anchored(vec![
        ("hostPID", one_of(json!([true, false]))),
        ("securityContext", security_patterns()),
    ]);
    let labels = anchored(vec![(
        "app",
        one_of(json!(["?*", "web", "!db", "{{ request.object.metadata.name }}"])),
    )]);
    let assemble = |(mut spec, others, metadata): (Value, Value, Value)| {
        spec.as_object_mut().unwrap().extend(others.as_object().unwrap().clone());
        json!({"spec": spec, "metadata": metadata})
    };
    (lists, others, anchored(vec![("labels", labels)])).prop_map(assemble).boxed()
}

/// Conditions on the keys in `texts`, `lists` and `numbers`, whose queries start at `root`.
fn conditions(root: &'static str, [texts, lists, numbers]: [&'static [&'static str]; 3]) -> Values {
    let with = |keys: &'static [&'static str], operators: Value, values: Value| {
        (select(keys), one_of(operators), one_of(values)).prop_map(move |(key, operator, value)| {
            json!({"key": format!("{{{{ {} }}}}", key.replace('$', root)), "operator": operator, "value": value})
        })
    };
    let of_sets = || json!(["AnyIn", "AllIn", "AnyNotIn", "AllNotIn"]);
    let sets = || json!([["ALL"], ["x/*", "web"], ["/data/*", ""], ["KILL", "ALL", "db"], "web"]);
    let condition = prop_oneof![
        with(texts, json!(["Equals", "NotEquals"]), json!(["web", "", "x/*", "/app", "?*"])),
        with(texts, of_sets(), sets()),
        with(lists, of_sets(), sets()),
        with(
            numbers,
            json!([
                "Equals",
                "NotEquals",
                "GreaterThan",
                "LessThanOrEquals",
                "GreaterThanOrEquals"
            ]),
            json!([0, 1, 2, 1000])
        ),
    ];
    (select(&["any", "all"][..]), vec(condition, 1..3))
        .prop_map(|(mode, all)| json!({mode: all}))
        .boxed()
}

fn pod_conditions() -> Values {
    conditions(
        "request.object",
        [
            &[
                "$.metadata.labels.app || ''",
                "$.metadata.labels.team || 'web'",
                "$.metadata.labels.app",
                "$.spec.containers[0].image",
                "$.spec.containers[-1].workingDir || ''",
            ],
            &[
                "$.spec.[containers, initContainers][].image",
                "$.spec.containers[].securityContext.capabilities.drop[]",
                "$.spec.volumes[].hostPath.path",
                "$.spec.volumes[].hostPath.path || `[]`",
                "$.spec.initContainers[?securityContext.runAsNonRoot].workingDir || ''",
                "values($.metadata.labels || `{}`)",
            ],
            &[
                "length($.spec.containers[?securityContext.runAsUser == `0`])",
                "$.spec.containers[?!(workingDir) || starts_with(image, 'x/')] | length(@)",
                "length($.spec.initContainers || `[]`)",
                "$.spec.securityContext.runAsUser || `1`",
                "$.spec.securityContext.runAsUser",
            ],
        ],
    )
}

fn element_conditions() -> Values {
    conditions(
        "element",
        [
            &[
                "$.image",
                "$.workingDir || ''",
                "$.workingDir",
                "split($.image, ':')[0]",
                "to_lower($.image)",
            ],
            &[
                "$.securityContext.capabilities.drop || `[]`",
                "$.securityContext.capabilities.drop[] || ''",
                "$.securityContext.capabilities.drop",
                "$.ports[].name",
            ],
            &[
                "length($.ports || `[]`)",
                "$.securityContext.runAsUser || `0`",
                "length($.ports[?hostPort] || '')",
            ],
        ],
    )
}

fn rules() -> Values {
    let list = one_of(json!([
        "request.object.spec.containers",
        "request.object.spec.initContainers",
        "request.object.spec.[initContainers, containers][]"
    ]));
    let each = prop_oneof![
        container_patterns().prop_map(|it| json!({"pattern": it})),
        element_conditions().prop_map(|it| json!({"deny": {"conditions": it}})),
    ];
    let each = (list, each, proptest::option::of(element_conditions())).prop_map(
        |(list, mut each, preconditions)| {
            each["list"] = list;
            // After a missing key, the conversion goes on to the rest of an `any`, and says so.
            let first_list =
                |conditions: Value| conditions.as_object().unwrap().values().next().cloned();
            each["preconditions"] = json!(preconditions.and_then(first_list));
            each
        },
    );
    let body = prop_oneof![
        2 => patterns().prop_map(|it| json!({"pattern": it})),
        1 => vec(patterns(), 2).prop_map(|it| json!({"anyPattern": it})),
        2 => pod_conditions().prop_map(|it| json!({"deny": {"conditions": it}})),
        2 => vec(each, 1..3).prop_map(|it| json!({"foreach": it})),
    ];
    let preconditions = proptest::option::weighted(0.2, pod_conditions());
    (body, preconditions)
        .prop_map(|(body, preconditions)| json!({"validate": body, "preconditions": preconditions}))
        .boxed()
}

#[test]
fn a_rule_and_its_conversion_give_the_same_verdict() {
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        max_shrink_iters: 400,
        ..Config::default()
    };
    let verdicts = std::cell::Cell::new([0, 0]);
    let outcome = TestRunner::new(config).run(&(rules(), vec(pods(), 12)), |(fields, pods)| {
        let written = rule(&format!(
            "{FOR_PODS}, preconditions: {}, validate: {}",
            fields["preconditions"], fields["validate"]
        ));
        let conversion = converted(&written);
        let engines = [engine(&written), engine(&conversion)];
        for pod in pods {
            let object = manifest(&pod.to_string());
            let [original, converted] =
                engines.each_ref().map(|it| it.check(&object, &State::default()).unwrap());
            prop_assert!(
                original.allowed() == converted.allowed(),
                "{written}\n{conversion}\n{pod}\n{:?}\n{:?}",
                told(&original),
                told(&converted)
            );
            let mut counts = verdicts.get();
            counts[usize::from(original.allowed())] += 1;
            verdicts.set(counts);
        }
        Ok(())
    });
    if let Err(proptest::test_runner::TestError::Fail(reason, _)) = &outcome {
        unreachable!("{reason}");
    }
    assert!(outcome.is_ok() && verdicts.get().iter().all(|count| *count > 500), "{verdicts:?}");
}
