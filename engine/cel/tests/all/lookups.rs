//! The functions that reach outside: the questions that they put, and what they make of answers.

use std::cell::RefCell;

use celgate_cel::{AccessCheck, Arena, Env, Error, Library, Question, Scope, Type, Value, json};

use crate::support::{Outcome, everything, run, run_in};

struct Recorder<'a> {
    authorizer: Value<'a>,
    answer: Value<'a>,
    asked: RefCell<Vec<String>>,
}

impl Scope for Recorder<'_> {
    fn global(&self, _: usize) -> Result<Value<'_>, Error> {
        Ok(self.authorizer)
    }

    fn ask(&self, question: &Question<'_>) -> Result<Value<'_>, Error> {
        self.asked.borrow_mut().push(format!("{question:?}").replace('"', "'"));
        Ok(self.answer)
    }
}

/// The outcome, and the questions as they print.
fn ask(namespaced: bool, source: &str, answer: &str) -> (Outcome, Vec<String>) {
    let env = Env::new(Library::kubernetes().with_kyverno(namespaced)).with_global(
        "authorizer",
        0,
        Type::AUTHORIZER,
    );
    let arena = Arena::new();
    let recorder = Recorder {
        authorizer: AccessCheck::default().into_value(&arena),
        answer: json::parse(answer, &arena).unwrap(),
        asked: RefCell::default(),
    };
    (run_in(&env, source, &recorder), recorder.asked.take())
}

#[track_caller]
fn assert_asks(namespaced: bool, source: &str, answer: &str, parts: &[&str]) {
    let (outcome, asked) = ask(namespaced, source, answer);
    assert_eq!(outcome.value(), "true", "{source}");
    let last = asked.last().unwrap();
    assert!(parts.iter().all(|part| last.contains(part)), "{source} asked {last}");
}

#[test]
fn resources() {
    let pods = "api_version: 'v1', resource: 'pods', namespace: Some('shop')";
    assert_asks(
        false,
        "resource.Get('v1', 'pods', 'shop', 'web') == null",
        "null",
        &["Get", pods, "name: 'web'"],
    );
    assert_asks(
        false,
        "resource.list('v1', 'pods', 'shop', {'app': 'a'}).items == [1]",
        "[1]",
        &["List", pods, "'app'"],
    );
    assert_asks(
        false,
        "resource.get(resource.ToGVR('v1', 'Pod'), 'shop', 'web') == 'pods'",
        r#""pods""#,
        &["Get", pods],
    );
    assert_asks(
        false,
        "resource.Post('v1', 'pods', 'shop', {'a': 1}).b",
        r#"{"b": true}"#,
        &["Post", pods, "Int(1)"],
    );
    assert_asks(false, "resource.Post('v1', 'nodes', {}) == {}", "{}", &["namespace: Some('')"]);
    ask(false, "resource.List('v1', 'pods', '', dyn({'a': 1}))", "[]")
        .0
        .assert_error("no such overload");
}

#[test]
fn a_namespaced_policy_names_no_namespace_and_has_no_http() {
    for source in [
        "resource.Get('v1', 'pods', 'web')",
        "resource.List('v1', 'pods').items",
        "resource.Post('v1', 'pods', {})",
    ] {
        assert_asks(true, &format!("{source} == {{}}"), "{}", &["namespace: None"]);
    }
    for (source, reason) in [
        ("resource.Get('v1', 'pods', 'other', 'web')", "no matching overload"),
        ("resource.List('v1', 'pods', 'other')", "no matching overload"),
        ("resource.Post('v1', 'pods', 'other', {})", "no matching overload"),
        ("http.Get('https://example.com')", "undeclared reference to 'http'"),
    ] {
        let (outcome, _) = ask(true, source, "{}");
        assert!(
            matches!(&outcome, Outcome::Refused(message) if message.contains(reason)),
            "{outcome:?}"
        );
    }
    let (outcome, asked) = ask(true, "resource.List('v1', 'pods', dyn('other'))", "[]");
    outcome.assert_error("no such overload");
    assert!(asked.is_empty());
}

#[test]
fn an_http_body_gains_the_status_if_it_is_an_object() {
    let object = r#"{"statusCode": 404, "body": {"a": 1, "statusCode": 200}}"#;
    assert_asks(
        false,
        "http.Get('u') == {'a': 1, 'statusCode': 404}",
        object,
        &["url: 'u', body: None"],
    );
    let list = r#"{"statusCode": 200, "body": [1]}"#;
    assert_asks(
        false,
        "http.Client('pem').post('u', 7, {'k': 'v'}).body == [1]",
        list,
        &["body: Some(Int(7))", "'k'", "ca_bundle: 'pem'"],
    );
}

#[test]
fn images_and_global_context() {
    assert_asks(
        false,
        "image.getMetadata('nginx').a == 1",
        r#"{"a": 1}"#,
        &["ImageMetadata('nginx')"],
    );
    assert_asks(false, "globalContext.Get('a') == 1", "1", &["name: 'a', projection: ''"]);
    assert_asks(false, "globalContext.get('a', 'b') == 1", "1", &["name: 'a', projection: 'b'"]);
}

#[test]
fn the_authorizer_is_asked_at_most_twice() {
    let answer = r#"{"allowed": true, "reason": "", "error": ""}"#;
    let check = "authorizer.serviceAccount('shop', 'ci').group('apps').resource('deployments').name('web').check('get').allowed()";
    assert_asks(
        false,
        check,
        answer,
        &["Some(('shop', 'ci'))", "verb: 'get'", "group: 'apps'", "name: 'web'"],
    );
    let (outcome, asked) = ask(false, &[check; 3].join(" && "), answer);
    outcome.assert_error("cost limit exceeded");
    assert_eq!(asked.len(), 2);
}

#[test]
fn a_question_that_nobody_answers_is_an_error_that_names_the_function() {
    for (name, arguments) in [
        ("resource.Get", "'v1', 'pods', '', 'a'"),
        ("http.Post", "'u', 1"),
        ("image.GetMetadata", "'a'"),
        ("time.now", ""),
    ] {
        run(&everything(), &format!("{name}({arguments})"))
            .assert_error(&format!("{name}: nobody answers"));
    }
}
