//! What is refused when a template loads.

use celgate::{Diagnostic, Engine, Source, State};
use serde_json::json;

use crate::support::{builder, documents, pod, request, review, told, violation};

fn first_error(rego: &str, libs: &[&str]) -> Diagnostic {
    let error = builder(&documents(rego, libs, json!({}))).build().unwrap_err();
    error.diagnostics()[0].clone()
}

#[test]
fn a_fault_is_refused_with_its_line_even_where_no_request_gets_to() {
    for (statement, cause, is_unsupported) in [
        ("no_such(1)", "there is no function `no_such`", false),
        ("count(1, 2, 3)", "`count` takes 1 arguments, but has 3", false),
        ("x := 1; x := 2", "`x` is declared above", false),
        ("y > 1", "variable `y` is unsafe", false),
        ("violation[_]", "`violation` is recursive", false),
        ("data.secrets.x", "`data.secrets` is neither the inventory nor a library", false),
        ("0e999999999", "an exponent of over three digits", false),
        ("x := := 1", "expecting expression", false),
        ("http.send({})", "`http.send` is off, since it reaches the network", true),
        ("external_data({})", "`external_data` is off", true),
        ("rand.intn(\"a\", 2)", "its result cannot be repeated", true),
        ("net.cidr_expand(\"::/0\")", "its result has no bound", true),
        ("io.jwt.decode(\"\")", "not among the functions that celgate has", true),
        ("count([]) with count as 1", "`with` can replace only", true),
        ("data[_]", "a package cannot be read as a whole", true),
    ] {
        let rules = violation(&format!("\nfalse\n{statement}\nmsg := \"\""));
        let rego = format!("package t\n{rules}");
        let error = first_error(&rego, &[]);
        assert!(error.message.contains("`spec.targets[0].rego`, line 4: "), "{error}");
        assert!(error.message.contains(cause), "{error}");
        let skipping = builder(&documents(&rego, &[], json!({}))).pack("pod-security/baseline");
        assert_eq!(skipping.skip_unsupported().build().is_ok(), is_unsupported, "{error}");
    }
}

#[test]
fn a_fault_in_a_library_names_the_library() {
    let libs = ["package lib.a", "package lib.b\n\nunused { no_such(1) }"];
    let error = first_error(&format!("package t {}", violation("msg := \"\"")), &libs);
    assert!(error.message.contains("`spec.targets[0].libs[1]`, line 3: there is no"), "{error}");
}

#[test]
fn the_error_points_into_the_yaml() {
    let template = "\
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: t}
spec:
  crd: {spec: {names: {kind: T}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package t

        violation[{\"msg\": \"\"}] {
          no_such(1)
        }
";
    for text in [template.to_owned(), template.replace('\n', "\r\n")] {
        let error = builder(&text).build().unwrap_err().to_string();
        assert!(error.starts_with("t.yaml:12:"), "{error}");
    }
}

#[test]
fn a_template_must_have_violations_and_nothing_after_its_rules() {
    for (rego, cause) in [
        ("package t\ndeny[1] { true }", "there is no rule `violation`"),
        ("package t\nviolation[1] { true }\n\"text\"", "line 3: expecting identifier"),
        ("violation[1] { true }", "expecting `package`"),
    ] {
        let error = first_error(rego, &[]);
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_chain_of_rules_and_a_nest_of_brackets_have_a_limit() {
    let chain = String::from_iter((0..5000).map(|at| format!("r{at} {{ r{} }}\n", at + 1)));
    let brackets = format!("r0 = {}1{}", "[".repeat(50_000), "]".repeat(50_000));
    for (rules, cause) in [(chain, "nested over 64 deep"), (brackets, "nesting too deep")] {
        let error =
            first_error(&format!("package t\n{rules}\n{}", violation("r0; msg := \"\"")), &[]);
        assert!(error.message.contains(cause), "{}", error.message);
    }
}

#[test]
fn version_1_is_chosen_in_the_source_of_the_engine() {
    let rego = "package t\nviolation contains {\"msg\": \"one\"} if 1 in [1]";
    let plain = format!("\"libs\":[],\"rego\":{}", json!(rego));
    let code = json!([{"engine": "Rego", "source": {"version": "v1", "rego": rego}}]);
    let policies = documents(rego, &[], json!({}));
    assert!(
        builder(&policies)
            .build()
            .unwrap_err()
            .to_string()
            .contains("line 2: `contains` needs `import rego.v1`")
    );
    let engine = builder(&policies.replace(&plain, &format!("\"code\":{code}"))).build().unwrap();
    assert_eq!(told(&review(&engine, &request(&pod()), &State::default())), ["one"]);
}

#[test]
fn an_engine_without_the_interpreter_refuses_rego() {
    let policies = documents(&format!("package t {}", violation("msg := \"\"")), &[], json!({}));
    let error = Engine::builder().source(Source::new("t.yaml", policies)).build().unwrap_err();
    assert!(error.to_string().contains("built without a Rego interpreter"), "{error}");
}
