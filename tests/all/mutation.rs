//! Generated MutatingAdmissionPolicies, run by a real API server and by `celgate mutate`.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::mutation::{mutating_policy, mutation};
use crate::support::{ControlPlane, celgate, eventually, run};

const CASES: usize = 150;
const VERSION: &str = "admissionregistration.k8s.io/v1beta1";

fn some_names(rng: &mut Rng) -> Vec<&'static str> {
    let mut names = vec!["a", "b", "c", "d"];
    rng.shuffle(&mut names);
    names.truncate(rng.usize(1..=3));
    names
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn apply_configuration(rng: &mut Rng) -> String {
    let names = some_names(rng);
    let container = |name| {
        let variable = |name| {
            format!(
                "Object.spec.containers.env{{name: '{name}', value: object.spec.containers[0].imagePullPolicy}}"
            )
        };
        let env = format!(
            "env: [{}]",
            Vec::from_iter(some_names(rng).into_iter().map(variable)).join(", ")
        );
        let field = pick(
            rng,
            &[
                &env,
                &env,
                &env,
                "tty: true",
                "args: ['x']",
                "env: []",
                "ports: [Object.spec.containers.ports{containerPort: 80, name: 'web'}]",
                "resources: Object.spec.containers.resources{requests: {'cpu': '0.5'}}",
            ],
        );
        format!("Object.spec.containers{{name: '{name}', image: 'new:{name}', {field}}}")
    };
    let containers = Vec::from_iter(names.into_iter().map(container)).join(", ");
    format!("Object{{spec: Object.spec{{containers: [{containers}]}}}}")
}

fn json_patch(rng: &mut Rng) -> String {
    let operation = |_| {
        let index = pick(rng, &["0", "0", "1", "-1", "-"]);
        let args = format!("/spec/containers/0/args/{index}");
        let path = pick(
            rng,
            &[
                &args,
                &args,
                "/metadata/labels/app",
                "/metadata/labels/a~1b",
                "/metadata/annotations/x",
                "/spec/hostname",
            ],
        );
        match pick(rng, &["add", "add", "add", "replace", "remove", "copy", "move", "test"]) {
            "remove" => format!("JSONPatch{{op: 'remove', path: '{path}'}}"),
            op @ ("copy" | "move") => format!(
                "JSONPatch{{op: '{op}', from: '/spec/containers/0/args/0', path: '{path}'}}"
            ),
            op => {
                format!("JSONPatch{{op: '{op}', path: '{path}', value: '{}'}}", some_names(rng)[0])
            }
        }
    };
    format!("[{}]", Vec::from_iter((0..2).map(operation)).join(", "))
}

/// A policy and its binding, and the one Pod that they select.
fn case(name: &str, rng: &mut Rng) -> (String, Value) {
    let mut spec = mutating_policy(name, "")["spec"].take();
    let generate =
        |_| mutation(&if rng.bool() { apply_configuration(rng) } else { json_patch(rng) });
    spec["mutations"] = (0..2).map(generate).collect();
    spec["failurePolicy"] = pick(rng, &["Fail", "Ignore", "Ignore"]).into();
    spec["reinvocationPolicy"] = pick(rng, &["Never", "IfNeeded"]).into();
    spec["matchConstraints"]["objectSelector"] = json!({"matchLabels": {"case": name}});
    let documents = [
        ("MutatingAdmissionPolicy", spec),
        ("MutatingAdmissionPolicyBinding", json!({"policyName": name})),
    ]
    .map(|(kind, spec)| {
        format!(
            "---\n{}\n",
            json!({"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
        )
    });
    let container = |name| {
        let env = Value::from_iter(
            some_names(rng).into_iter().map(|name| json!({"name": name, "value": "old"})),
        );
        json!({"name": name, "image": "old:1", "env": env, "args": some_names(rng)})
    };
    let containers = Value::from_iter(["b", "a"].map(container));
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"case": name, "app": "a"}},
        "spec": {"containers": containers, "automountServiceAccountToken": false}});
    (documents.concat(), pod)
}

#[test]
#[ignore = "needs a control plane"]
fn generated_policies_give_the_api_server_s_own_objects_and_refusals() {
    let plane = ControlPlane::start(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        &format!("--runtime-config={VERSION}=true"),
    ]);
    let mut rng = Rng::with_seed(1);
    let cases = Vec::from_iter((0..CASES).map(|index| case(&format!("case-{index}"), &mut rng)));
    plane
        .kubectl(&["create", "--filename=-"], &String::from_iter(cases.iter().map(|it| &*it.0)))
        .succeeded();
    let (last, marked) = case("last", &mut rng);
    let mut documents = last.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut policy = documents.next().unwrap();
    policy["spec"]["mutations"] =
        json!([mutation("Object{spec: Object.spec{hostname: 'loaded'}}")]);
    plane.apply(&format!("{policy}\n{}", documents.next().unwrap())).succeeded();
    eventually("the policies are loaded", || {
        plane.dry_run(&marked.to_string()).stdout.contains("loaded")
    });

    let file = plane.folder().join("policy.yaml");
    let mut refused = 0;
    for (documents, pod) in &cases {
        fs::write(&file, documents).unwrap();
        let ours = run(
            celgate().args(["mutate", "-", "--output=json", "--policy"]).arg(&file),
            &pod.to_string(),
        );
        let theirs = plane.dry_run(&pod.to_string());
        let context = format!(
            "{documents}{pod}\ncelgate: {}\nthe API server: {}",
            ours.stderr, theirs.stderr
        );
        assert_eq!(ours.code, theirs.code, "{context}");
        if ours.code == Some(1) {
            assert!(theirs.stderr.contains("denied request"), "{context}");
            refused += 1;
            continue;
        }
        // With the label gone no policy applies, so the API server adds only its defaults.
        let (mut ours, mut theirs) = (ours.json(), theirs.json());
        ours["metadata"]["labels"]["case"] = "none".into();
        theirs["metadata"]["labels"]["case"] = "none".into();
        let ours = plane.dry_run(&ours.to_string()).succeeded().json();
        for pointer in ["/spec", "/metadata/labels", "/metadata/annotations"] {
            assert_eq!(ours.pointer(pointer), theirs.pointer(pointer), "{context}");
        }
    }
    assert!((CASES / 10..CASES / 2).contains(&refused), "{refused}");
}
