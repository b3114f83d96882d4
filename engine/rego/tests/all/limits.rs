//! Rego that would take unbounded time or memory. Each case runs in a process of its own, which
//! the system ends at 512 MiB of data or a minute of CPU time.

use std::process::Command;

use serde_json::json;

use crate::support::{pod, run, violation};

const MEMORY: &str = "its values take over 128 MiB";
const TIME: &str = "it ran out of time";
/// In the place of a cause, for a body that must run to its end.
const ENDED: &str = "ended";
const CHILD: &str = "CELGATE_TEST_CASE";

/// `v0 := first`, and then each variable from the one before, which `step` calls `$`.
fn repeated(first: &str, assign: &str, step: &str) -> String {
    let steps = (1..=60)
        .map(|at| format!("v{at} {assign} {}; ", step.replace('$', &format!("v{}", at - 1))));
    format!("v0 := {first}; {} v60 == v59", String::from_iter(steps))
}

/// Asserts that each body ends in an error that has one of its causes. `big` has a million `a`s.
fn assert_stopped(cases: &[(&str, &[&str])]) {
    let Ok(index) = std::env::var(CHILD) else {
        let name = std::thread::current().name().unwrap().to_owned();
        for (index, (body, _)) in cases.iter().enumerate() {
            let mut child = Command::new("sh");
            child.args(["-c", "ulimit -d 524288 && ulimit -t 60 && exec \"$0\" --exact \"$1\""]);
            child.arg(std::env::current_exe().unwrap()).arg(&name).env(CHILD, index.to_string());
            let output = child.output().unwrap();
            let shown = String::from_utf8_lossy(&output.stdout);
            assert!(shown.contains("1 passed"), "{body}: {}\n{shown}", output.status);
        }
        return;
    };
    let (body, causes) = cases[index.parse::<usize>().unwrap()];
    let mut object = pod();
    object["metadata"]["annotations"] = json!({"big": "a".repeat(1_000_000)});
    let helpers = "big = input.review.object.metadata.annotations.big\nsome_numbers = numbers.range(1, 2000)\n\
        pairs[[big, x]] { x := some_numbers[_] }\ntwice(x) = [x, x]\n";
    let rules = format!("{helpers}{}", violation(&format!("{body}; msg := \"ended\"")));
    let told = run(&rules, &object).concat();
    assert_eq!(told.starts_with("error: "), causes != [ENDED], "{told}");
    assert!(causes.iter().any(|it| told.contains(it)), "{told}");
}

#[test]
fn a_loop_ends_at_the_deadline() {
    assert_stopped(&[
        ("some_numbers[_] + some_numbers[_] + some_numbers[_] < 0", &[TIME]),
        ("some_numbers[_]; some_numbers[_]; regex.match(\"b$\", big)", &[TIME]),
    ]);
}

#[test]
fn a_huge_range_is_refused_before_it_is_built() {
    assert_stopped(&[
        ("numbers.range(1, 2000000000)", &[MEMORY]),
        ("numbers.range_step(9000000000000000000, -9000000000000000000, 2)", &[MEMORY]),
        ("[numbers.range(1, 100000) | some_numbers[_]]", &[MEMORY, TIME]),
    ]);
}

#[test]
fn a_string_cannot_keep_doubling() {
    let steps = [
        "concat(\"\", [$, $])",
        "sprintf(\"%v%v\", [$, $])",
        "replace($, \"a\", \"aa\")",
        "hex.encode($)",
        "json.marshal([$, $])",
    ];
    let bodies = steps.map(|step| repeated("big", ":=", step));
    assert_stopped(&bodies.each_ref().map(|it| (it.as_str(), &[MEMORY, TIME][..])));
}

#[test]
fn a_collection_cannot_keep_doubling_even_where_its_parts_are_shared() {
    let bodies = [
        repeated("[big]", ":=", "array.concat($, $)"),
        repeated("big", ":=", "[$, $]"),
        repeated("big", "=", "{\"a\": $, \"b\": $}"),
        repeated("big", ":=", "twice($)"),
        repeated("big", ":=", "[$ | [1, 2][_]]"),
        "count(pairs) > 0".to_owned(),
        "[x | x := some_numbers; some_numbers[_]; some_numbers[_]]".to_owned(),
    ];
    assert_stopped(&bodies.each_ref().map(|it| (it.as_str(), &[MEMORY, TIME][..])));
}

#[test]
fn one_call_cannot_take_much_more_than_its_arguments() {
    assert_stopped(&[
        ("replace(big, \"a\", big)", &[MEMORY]),
        ("concat(big, split(substring(big, 0, 1000), \"\"))", &[MEMORY]),
        ("regex.replace(big, \"a\", big)", &[MEMORY]),
        (
            "strings.replace_n({\"a\": substring(big, 0, 9000)}, substring(big, 0, 20000))",
            &[MEMORY],
        ),
        ("sprintf(replace(substring(big, 0, 9000), \"a\", \"%[1]v\"), [big])", &[MEMORY]),
        ("sprintf(replace(substring(big, 0, 9000), \"a\", \"%65000[1]d\"), [1])", &[MEMORY]),
        (
            "json.unmarshal(concat(\"\", [\"[\", replace(big, \"a\", `{\"\":0},`), \"0]\"]))",
            &[MEMORY],
        ),
        ("trim(big, big)", &["too large to compare"]),
        (
            "object.subset(numbers.range(1, 9000), numbers.range(1, 4000))",
            &["too large to compare"],
        ),
        ("json.filter({}, [replace(big, \"a\", \"a/\")])", &["a path has over 200 keys"]),
        ("regex.match(\"(a{1000}){1000}\", big)", &["regex.match: "]),
        ("yaml.unmarshal(replace(substring(big, 0, 90000), \"a\", \"[\"))", &["yaml.unmarshal: "]),
    ]);
}

#[test]
fn numbers_and_depth_have_a_limit() {
    let nested = String::from_iter((1..300).map(|at| format!("v{at} := [v{}]; ", at - 1)));
    assert_stopped(&[
        (&repeated("3", ":=", "$ * $"), &["over 4096 bits"]),
        ("product(some_numbers)", &["over 4096 bits"]),
        ("bits.lsh(1, 4000000000)", &["0 to 1024 bits"]),
        ("to_number(\"1e999999999\")", &["exponent of over three digits"]),
        ("units.parse(\"1e999999999k\")", &["exponent of over three digits"]),
        (&format!("v0 := 1; {nested} true"), &["nested over 200 deep"]),
    ]);
}

#[test]
fn the_deepest_calls_fit_a_small_stack() {
    let chain =
        String::from_iter((0..60).map(|at| format!("f{at}(x) = [y | y := f{}(x)]\n", at + 1)));
    let rules = format!("{chain}f60(x) = x\n{}", violation("f0(1); msg := \"ended\""));
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(move || run(&rules, &pod()));
    let told = thread.unwrap().join().unwrap().concat();
    assert!(told.starts_with("error: ") && told.contains("nesting exceeds limit 64"), "{told}");
}

#[test]
fn many_violations_are_counted_and_a_large_object_is_still_judged() {
    let told = run(&violation("msg := format_int(numbers.range(1, 500)[_], 10)"), &pod());
    assert_eq!((told.len(), told[100].as_str()), (101, "and 400 more violations"));
    let mut object = pod();
    object["spec"]["containers"] =
        (0..20_000).map(|at| json!({"name": format!("c{at}")})).collect();
    let rule = violation("msg := format_int(count(input.review.object.spec.containers), 10)");
    assert_eq!(run(&rule, &object), ["20000"]);
}

#[test]
fn each_limit_lets_through_what_is_just_under_it() {
    let nested = |depth: usize| {
        let steps = (1..=depth).map(|at| format!("v{at} := [v{}]; ", at - 1));
        format!("v0 := 1; {} true", String::from_iter(steps))
    };
    let power = |bits: usize| {
        format!("k := bits.lsh(1, 1024); n := k * k * k * bits.lsh(1, {}); n > 0", bits - 3073)
    };
    let repeating = |megabytes: usize| {
        format!("count(replace(substring(big, 0, {megabytes}), \"a\", big)) > 0")
    };
    let bodies =
        [nested(200), nested(201), power(4096), power(4097), repeating(120), repeating(135)];
    let causes =
        [ENDED, "nested over 200 deep", ENDED, "over 4096 bits", ENDED, MEMORY].map(|it| [it]);
    assert_stopped(&Vec::from_iter(
        bodies.iter().zip(&causes).map(|(it, cause)| (&**it, &cause[..])),
    ));
}
