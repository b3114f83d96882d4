//! Where regorus alone would not give OPA's result. `opa.rs` confirms the same cases with OPA.

use crate::support::{pod, run, violation};

/// What each is about, rules, and their messages for [`pod`].
pub(crate) const CASES: &[(&str, &str, &[&str])] = &[
    (
        "an undefined argument after `not` fails the body",
        r#"ok(x) { x > 0 }
        violation[{"msg": "missing"}] { not ok(input.review.object.spec.priority) }
        violation[{"msg": "nested"}] { not startswith(lower(input.review.object.nothing), "a") }
        violation[{"msg": "unequal"}] { not input.review.object.nothing != 1 }
        violation[{"msg": "counted"}] { not count(input.review.object.nothing) == 1 }
        violation[{"msg": "as key"}] { not input.review.object[input.review.nothing] }
        violation[{"msg": "false"}] { not ok(0) }
        violation[{"msg": "tested"}] { not input.review.object.nothing }
        violation[{"msg": "equal"}] { not input.review.object.nothing == 1 }"#,
        &["equal", "false", "tested"],
    ),
    (
        "a line that starts with a bracket is no call",
        r#"violation[{"msg": "spread"}] {
          spec := input.review.object.spec
          (count(spec.containers) - 1) < 2
          first := spec.containers[0]["name"]
          (first) == "a"
        }"#,
        &["spread"],
    ),
    (
        "each chained body counts",
        r#"kind(x) = "small" { x == 0 } { x == 1 }
        violation[{"msg": msg}] { msg := kind(1) } { msg := "second" } { msg := kind(2) }"#,
        &["second", "small"],
    ),
    (
        "sprintf prints Go's markers",
        r#"violation[{"msg": sprintf("%v and %v", ["a"])}] { true }
        violation[{"msg": sprintf("%v", ["a", 1])}] { true }
        violation[{"msg": sprintf("%d %s", ["a", 1])}] { true }
        violation[{"msg": sprintf("%v %v", [{"b", "a"} - {"c"}, set()])}] { true }"#,
        &[
            "%!d(string=a) %!s(int=1)",
            "a and %!v(MISSING)",
            "a%!(EXTRA int=1)",
            "{\"a\", \"b\"} set()",
        ],
    ),
    (
        "regular expressions are Go's",
        r#"violation[{"msg": "digits"}] { regex.match(`^\d+$`, "12"); not regex.match(`\d`, "٣") }
        violation[{"msg": "any case"}] { regex.match("(?i)^WEB$", input.review.name) }
        violation[{"msg": "quoted"}] { regex.match(`^\Qa.b\E{x$`, "a.b{x") }"#,
        &["any case", "digits", "quoted"],
    ),
    (
        "with replaces the input and the inventory",
        r#"name = input.review.name
        violation[{"msg": msg}] { msg := name with input.review.name as "other" }
        violation[{"msg": msg}] { msg := name with input as {"review": {"name": "whole"}} }
        violation[{"msg": msg}] { msg := name }"#,
        &["other", "web", "whole"],
    ),
    (
        "the functions of version 0 exist",
        r#"violation[{"msg": "old"}] { re_match("^w", "web"); any([false, true]); not all([false, true]) }"#,
        &["old"],
    ),
    (
        "an undefined head drops only its own result",
        r#"ttys[c.tty] { c := input.review.object.spec.containers[_] }
        ports[c.ports[_]] { c := input.review.object.spec.containers[_] }
        tty(c) = c.tty { true } else = "none"
        violation[{"msg": sprintf("%v %v", [ttys, ports])}] { true }
        violation[{"msg": sprintf("%v", [[tty(c) | c := input.review.object.spec.containers[_]]])}] { true }
        violation[{"msg": c.name, "details": c.tty}] { c := input.review.object.spec.containers[_] }"#,
        &["[\"none\", true]", "b", "{true} set()"],
    ),
    (
        "`in` with an undefined operand is undefined, and a scalar has no members",
        r#"import future.keywords.in
        violation[{"msg": "assigned"}] { found := input.nothing in [1]; found == false }
        violation[{"msg": "negated"}] { not input.nothing in [1] }
        violation[{"msg": "scalar"}] { some x in input.review.name }
        violation[{"msg": "member"}] { "web" in input.review.object.metadata.labels }"#,
        &["member"],
    ),
    (
        "a variable may have the name of a rule or of a root",
        r#"name = "rule"
        violation[{"msg": name}] { name := "variable" }
        violation[{"msg": data.app}] { data := input.review.object.metadata.labels }"#,
        &["variable", "web"],
    ),
    (
        "an object in a pattern matches no object with more keys",
        r#"import future.keywords.in
        one = json.unmarshal(`{"a": "one"}`)
        two = json.unmarshal(`{"a": "two", "b": 2}`)
        both = {one, two}
        first({"a": x}) = x
        violation[{"msg": concat(" ", ["key", x])}] { both[{"a": x}] }
        violation[{"msg": concat(" ", ["parameter", first(both[_])])}] { true }
        violation[{"msg": concat(" ", ["unified", x])}] { [{"a": x}] = [[one], [two]][_] }
        violation[{"msg": concat(" ", ["variable", x])}] { it := both[_]; it = {"a": x} }
        violation[{"msg": concat(" ", ["assigned", x])}] { {"a": x} := both[_] }
        violation[{"msg": concat(" ", ["member", x])}] { some {"a": x} in both }
        violation[{"msg": "constant"}] { two = {"a": "two"} } { both[{"a": "two"}] }
        violation[{"msg": "negated"}] { not two = {"a": "two"}; not both[{"a": "two"}] }"#,
        &[
            "assigned one",
            "key one",
            "member one",
            "negated",
            "parameter one",
            "unified one",
            "variable one",
        ],
    ),
    (
        "a function without parameters is a rule",
        r#"one() = "one"
        violation[{"msg": one}] { true }"#,
        &["one"],
    ),
    (
        "a key after `not` is the one that a later statement binds",
        r#"import future.keywords.every
        labels = input.review.object.metadata.labels
        violation[{"msg": key}] { not labels[key]; key = ["app", "tier"][_] }
        violation[{"msg": key}] { every all in [labels] { not all[key] }; key = ["app", "team"][_] }"#,
        &["team", "tier"],
    ),
    (
        "a variable that two parameters name has one value",
        r#"import future.keywords.in
        same(x, x)
        violation[{"msg": "equal"}] { same(1, 1) }
        violation[{"msg": "unequal"}] { same(1, 2) }
        violation[{"msg": "index"}] { some x, x in [1, 0] }"#,
        &["equal"],
    ),
    (
        "strings are measured in characters",
        r#"violation[{"msg": sprintf("%v %v", [count("a😀"), indexof("éa", "a")])}] { true }"#,
        &["2 1"],
    ),
];

#[test]
fn each_known_fault_of_the_interpreter_is_remedied() {
    for (about, rules, expected) in CASES {
        assert_eq!(run(rules, &pod()), *expected, "{about}");
    }
}

#[test]
fn an_error_in_a_function_is_the_error_of_the_rule_at_its_own_line() {
    for (call, cause) in [
        ("to_number(\"100m\")", "to_number: \"100m\" is not a number"),
        ("count(null)", "count: it takes a collection or a string, but got null"),
        ("regex.match(\"(\", \"\")", "regex.match: "),
        ("units.parse_bytes(\"lots\")", "units.parse_bytes: could not parse number"),
        ("units.parse(\"1x\")", "units.parse: it has no result"),
        ("regex.replace(\"a\", \"(?P<n>a)\", \"$n\")", "can name only `${0}` to `${9}`"),
        ("startswith(1, \"a\")", "`startswith` expects string"),
        ("1 / 0", "divide by zero"),
    ] {
        let rules = format!(
            "\n# A comment\nf(x) {{ x == 0 }} {{\n  text := `a\nb`\n  not {call} == text\n}}\n{}",
            violation("f(1); msg := \"\"")
        );
        let told = run(&rules, &pod()).concat();
        assert!(told.starts_with("error: ") && told.contains("line 6 of its Rego: "), "{told}");
        assert!(told.contains(cause), "{told}");
    }
}

#[test]
fn a_violation_without_a_message_does_not_vanish() {
    for member in ["{\"message\": \"a\"}", "\"a\"", "{\"msg\": 1}"] {
        let told = run(&format!("violation[{member}] {{ true }}"), &pod()).concat();
        assert!(told.contains("a violation has no string as `msg`"), "{told}");
    }
}

/// Gatekeeper's library has such a call.
#[test]
fn a_function_without_parameters_can_be_called() {
    assert_eq!(run(&format!("one() = \"one\"\n{}", violation("msg := one()")), &pod()), ["one"]);
}
