//! What a refusal says and underlines.

use celgate_cel::{Env, Library, Type};

use crate::support::{everything, kubernetes};

fn env() -> Env {
    let request = Type::object("Request", [("operation", Type::String), ("dryRun", Type::Bool)]);
    let mut env = kubernetes().with_global("request", 1, request);
    env.declare_variable("containers", Type::list(Type::Dyn));
    env
}

#[track_caller]
fn assert_refusal(env: &Env, source: &str, underlined: &str, message: &str, help: &str) {
    let error = env.compile(source).expect_err(source);
    assert_eq!(&source[error.span.clone()], underlined, "{source}: {error:?}");
    assert!(error.message.contains(message), "{source}: {error:?}");
    let found = error.help.clone().unwrap_or_default();
    assert!(found.contains(help) && found.is_empty() == help.is_empty(), "{source}: {error:?}");
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    for (source, underlined, meant) in [
        ("objcet.spec == 1", "objcet", "object"),
        ("object.all(item, itme > 0)", "itme", "item"),
        ("'é'.startswith('a')", "startswith", "startsWith"),
        ("object.exist(x, true)", "exist", "exists"),
        ("quantiy('1')", "quantiy", "quantity"),
        ("sets.contain([1], [1])", "sets", "sets.contains"),
        ("containers == []", "containers", "variables.containers"),
    ] {
        assert_refusal(
            &env(),
            source,
            underlined,
            "undeclared reference",
            &format!("did you mean `{meant}`?"),
        );
    }
    assert_refusal(&env(), "request.operaton", "operaton", "undefined field", "`operation`");
    assert_refusal(&env(), "variables.container", "container", "undefined field", "`containers`");
    assert_refusal(&env(), "zebra == 1", "zebra", "undeclared reference", "");
}

#[test]
fn syntax_errors_point_at_the_token() {
    for (source, underlined, message, help) in [
        ("object.a = 1", "=", "unexpected character", "`==`"),
        ("true and false", "and", "expected an operator", "`&&`"),
        ("object.a == “b”", "“", "unexpected character", "straight quotes"),
        ("1 + 'é\n'", "'é", "no closing quote", ""),
        (r"'é'.matches('\d')", r"\d", "not a valid escape", "raw string"),
        ("[1, 2", "", "expected `]`, but the expression ends", ""),
        ("object.`a-b`", "`a-b`", "backquotes", "['a-b']"),
        ("namespace == 'a'", "namespace", "reserved word", ""),
        ("1 < 99999999999999999999", "99999999999999999999", "out of range", ""),
    ] {
        assert_refusal(&env(), source, underlined, message, help);
    }
}

#[test]
fn type_errors_say_how_to_go_on() {
    for (source, underlined, message, help) in [
        ("1 + 1.0", "+", "'(int, double)'", "convert one side"),
        ("object.?a == 'x'", "==", "optional_type(dyn)", "`.orValue(…)`"),
        ("quantity('1') < quantity('2')", "<", "kubernetes.Quantity", "`.isLessThan(…)`"),
        ("'a'.startsWith(1)", "startsWith", "'string.(int)'", "string.startsWith(string)"),
        ("true && request.?dryRun", "request.?dryRun", "expected type 'bool'", "`.orValue(…)`"),
        ("[1, 'a']", "'a'", "expected type 'int' but found 'string'", "`dyn(…)`"),
        ("type(object) in [int, double]", "double", "found 'type(double)'", "`dyn(…)`"),
        ("'a'.size", "size", "does not support field selection", "`size()`"),
        ("object.?a.all(x, true)", "object.?a", "cannot be looped over", "`.orValue([])`"),
        ("has(object['a'])", "object['a']", "invalid argument to has()", "'key' in map"),
        ("object.all(x)", "all", "does not take 1 arguments", ".all(x, …)"),
        ("object.all(x.y, true)", "x.y", "must be a simple name", ""),
    ] {
        assert_refusal(&env(), source, underlined, message, help);
    }
}

#[test]
fn a_bad_literal_argument_is_underlined() {
    for (source, underlined, message) in [
        ("object.a.matches('ab(?=c)')", "'ab(?=c)'", "unsupported Perl syntax: `(?=c)`"),
        ("true && duration('1d') > object.a", "duration('1d')", "type conversion error"),
        ("'%d'.format(['a'])", "['a']", "decimal clause can only be used on integers"),
        ("'%z'.format([1])", "'%z'", "unrecognized formatting clause \"z\""),
    ] {
        assert_refusal(&env(), source, underlined, message, "");
    }
}

#[test]
fn each_library_has_only_its_own_functions() {
    let kyverno = Env::new(Library::kubernetes().with_kyverno(false));
    for (env, source) in [
        (&env(), "cel.bind(x, 1, x)"),
        (&env(), "math.least(1, 2)"),
        (&env(), "sha256('a')"),
        (&kyverno, "{}.descendants('a')"),
        (&kyverno, "yaml.parse('1')"),
    ] {
        let message = env.compile(source).expect_err(source).message;
        assert!(message.starts_with("undeclared reference"), "{source}: {message}");
        everything().compile(source).unwrap();
    }
}
