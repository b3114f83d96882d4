//! Each value here is what kubectl 1.34 makes of the text.

use celgate_cel::{Arena, json};

use super::parse_yaml_value;
use crate::document::Source;
use crate::document::testing::{assert_refused, node, outcomes};

#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    for (yaml, json) in cases {
        assert_eq!(outcomes(&format!("v: {yaml}")), [format!("{{\"v\":{json}}}")], "{yaml}");
    }
}

#[test]
fn plain_scalars_follow_yaml_1_1_and_go() {
    assert_values(&[
        ("[Off, Y, yEs, ~, NULL, 'on']", r#"[false,true,"yEs",null,null,"on"]"#),
        ("[0755, -0x_f, 0O17, -0b11, 1_000, 09]", "[493,-15,15,-3,1000,9]"),
        ("[2.0, 2e2, -.25, .5_0, -0.0]", "[2,200,-0.25,0.5,0]"),
        (
            "[9223372036854775807, 9223372036854775808]",
            "[9223372036854775807,9.223372036854776e18]",
        ),
        (
            "[1e400, ._5, +inf, 0x, 2:30, 2030-01-02]",
            r#"["1e400","._5","+inf","0x","2:30","2030-01-02"]"#,
        ),
    ]);
    assert_refused("v: -.inf", "1:4: JSON has no infinity or NaN");
}

#[test]
fn tags_decide_types() {
    assert_values(&[
        ("[!!str no, !!int '7', !!float 7, ! 7, !Ref 7]", r#"["no",7,7,"7","7"]"#),
        ("[!<tag:yaml.org,2002:bool> 'on', !!binary /2E=]", "[true,\"\u{fffd}a\"]"),
    ]);
    assert_refused("v: !!bool 1", "1:11: the value is not of the type that its tag names");
    assert_refused("v: !a.b(c) || d", "1:13: after `|` or `>`");
}

#[test]
fn keys_become_strings_and_the_last_one_counts() {
    assert_values(&[
        ("{no: a, 0x10: b, 2.50: c, 1e7: d}", r#"{"false":"a","16":"b","2.5":"c","1e+07":"d"}"#),
        ("{a: {b: 1}, a: {c: 2}}", r#"{"a":{"c":2}}"#),
        ("\n  ? a\n  : b\n  ? c", r#"{"a":"b","c":null}"#),
    ]);
    assert_refused("~: a", "1:1: a key cannot be null");
    assert_refused("? [a]\n: b", "1:3: a key cannot be a map or a list");
    let large =
        node(&String::from_iter((0..100).map(|index| format!("k{}: v{index}\n", index % 50))));
    assert_eq!((large.entries().len(), large.text_at(&["k7"])), (50, "v57"));
}

#[test]
fn strings_fold_and_chomp() {
    assert_values(&[
        ("a\n  b\n\n  c # d", r#""a b\nc""#),
        ("\"a \\\n  b\\t\n\n c\"", r#""a b\t\nc""#),
        (">\n a\n b\n\n  c\n d\n\n", r#""a b\n\n c\nd\n""#),
        ("|2-\n    a\n  b\n", r#""  a\nb""#),
        ("|+\r\n a\r\n\r\n", r#""a\n\n""#),
        ("|\n no final newline", r#""no final newline\n""#),
    ]);
}

#[test]
fn what_yaml_1_2_refuses_or_reads_otherwise() {
    assert_values(&[
        ("[\n1,\n{\na: 2\n}]", r#"[1,{"a":2}]"#),
        ("'a\nb'#c", r#""a b""#),
        ("{a:, b:c}", r#"{"a:":null,"b:c":null}"#),
        ("[-, ?a, b: 1]", r#"["-",{"a":null},{"b":1}]"#),
        ("\n|\n a", r#""a\n""#),
        (r#""it\'s""#, r#""it's""#),
    ]);
}

#[test]
fn a_unicode_line_break_cannot_hide_a_field_in_a_comment() {
    for line_break in ['\u{85}', '\u{2028}', '\u{2029}', '\r'] {
        assert_eq!(outcomes(&format!("a: 1 #{line_break}b: 2")), [r#"{"a":1,"b":2}"#]);
    }
}

#[test]
fn merges_apply_where_they_stand() {
    assert_values(&[
        ("{a: 1, <<: {a: 2, b: 2}, b: 3}", r#"{"a":2,"b":3}"#),
        ("[&x {a: 1}, {<<: [*x, {a: 2, b: 2}]}]", r#"[{"a":1},{"b":2,"a":1}]"#),
        ("[{'<<': 1}, &x <<, {*x : 2}]", r#"[{"<<":1},"<<",{"<<":2}]"#),
        ("[&x [&x 1, 2], *x, &y [*x], *y]", "[[1,2],1,[1],[1]]"),
    ]);
    assert_refused("<<: 1", "1:5: the merge key `<<` takes a map");
    assert_refused("a: &x [*x]", "1:8: the alias is inside its own anchor");
    assert_eq!(
        outcomes("a: &x 1\n---\nb: *x")[1],
        "3:4: the alias names no earlier anchor in this document"
    );
}

#[test]
fn aliases_have_limits() {
    let tower = |base: &str, levels: usize, width: usize| {
        let level =
            |index| format!("- &n{} [{}]\n", index + 1, format!("*n{index},").repeat(width));
        format!("- &n0 {base}\n{}", String::from_iter((0..levels).map(level)))
    };
    let last = |text: &str| outcomes(text).pop().unwrap();
    assert!(last(&tower("x", 9, 9)).ends_with("aliases expand past the limit of a million nodes"));
    assert!(last(&tower(&"x".repeat(10_000), 4, 10)).ends_with("past the limit of 64 MiB"));
    assert!(last(&tower("x", 600, 1)).ends_with("deeper than the limit of 512 levels"));
    let many = Source::new("f", (tower("x", 5, 10) + "---\n").repeat(12)).documents();
    assert!(many[0].is_ok() && many[11].as_ref().is_err_and(|e| e.message.contains("a million")));
}

#[test]
fn mistakes_are_named() {
    assert_refused("a:\n\tb: 1", "2:1: indentation must be spaces");
    assert_refused("a: b: c", "1:5: a `:` cannot stand here");
    assert_refused("a: 1\nb\nc: 2", "2:1: expected a key and `:`");
    assert_refused("a:\n    b: 'x'\n  c: 1", "3:3: expected another key");
    assert_refused("a: [1, 2", "1:4: the bracket is never closed");
    assert_refused("a: {b: 1,", "1:4: the bracket is never closed");
    assert_refused("a: \"\\d\"", "1:5: unknown escape in double quotes");
    assert_refused("a: *.example.com", "1:4: `&` and `*` must be followed by an anchor's name");
    assert_refused("a: \u{1b}[0m", "1:4: YAML does not allow control characters");
}

#[test]
fn a_value_is_the_first_document_of_a_text() {
    let arena = Arena::new();
    let parsed =
        |text| parse_yaml_value(text, &arena).map(|value| json::to_string(value, 99).unwrap());
    assert_eq!(parsed("%YAML 1.1\n--- [on]\n--- ]").unwrap(), "[true]");
    assert_eq!(parsed("").unwrap(), "null");
    assert_eq!(parsed("\n'a").unwrap_err(), "line 2: the quote is never closed");
}
