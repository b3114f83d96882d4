//! Operators, JMESPath and `foreach`.

use super::*;

const SPEC: &str = "text: web, number: 3, empty: '', list: [a, b], star: '*', nested: [{k: [1, 2]}, {k: [3]}, {j: 0}], map: {x: '1', z: '2'}, code: '{{ request.userInfo.username }}'";

/// `true` or `false`, or the message of an error.
fn holds(condition: &str) -> String {
    let policy =
        for_widgets(&format!("validate: {{deny: {{conditions: {{all: [{{{condition}}}]}}}}}}"));
    if let Err(error) = builder(&policy).build() {
        return error.to_string();
    }
    match &*check(&policy, &widget(SPEC))[0] {
        told if told.starts_with("fail") => "true".to_owned(),
        told if told.starts_with("pass") => "false".to_owned(),
        error => error.to_owned(),
    }
}

#[test]
fn every_operator_coerces_as_in_kyverno() {
    let wrong = Vec::from_iter(
        [
            ("web", "Equals", "'w*'", true),
            ("'w*'", "Equals", "web", false),
            ("3", "Equals", "'3'", true),
            ("1Gi", "Equals", "1024Mi", true),
            ("1h", "Equals", "3600", true),
            ("true", "Equals", "'true'", false),
            ("[a, b]", "Equals", "[a, b]", true),
            ("web", "NotEquals", "db", true),
            ("null", "NotEquals", "db", false),
            ("[a, c]", "AnyIn", "[a, b]", true),
            ("[a, c]", "AllIn", "[a, b]", false),
            ("[a, c]", "AnyNotIn", "[a, b]", true),
            ("[a, c]", "AllNotIn", "[a, b]", false),
            ("['*']", "AnyIn", "[a]", true),
            ("[80]", "AnyIn", "['80']", true),
            ("[80, 99]", "AllIn", "1-100", true),
            ("a", "AnyIn", "'[\"a\", \"b\"]'", true),
            ("[a]", "AnyNotIn", "null", false),
            ("a", "In", "[a, b]", true),
            ("[a, c]", "NotIn", "[a, b]", true),
            ("2Gi", "GreaterThan", "2G", true),
            ("90s", "GreaterThanOrEquals", "1m30s", true),
            ("1.10.0", "LessThan", "1.9.0", false),
            ("web", "LessThanOrEquals", "3", false),
            ("2h", "DurationGreaterThan", "3600", true),
            ("2h", "DurationLessThanOrEquals", "1h", false),
        ]
        .into_iter()
        .filter(|(key, operator, value, expected)| {
            holds(&format!("key: {key}, operator: {operator}, value: {value}"))
                != expected.to_string()
        }),
    );
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// `$` in the query stands for the Widget's `spec`.
fn gives(query: &str, json: &str) -> String {
    let key = format!("{{{{ ({}) == `{json}` }}}}", query.replace("$.", "request.object.spec."));
    holds(&format!("key: {}, operator: Equals, value: true", serde_json::json!(key)))
}

#[test]
fn jmespath_and_kyverno_s_functions_give_their_values() {
    let wrong = Vec::from_iter(
        [
            ("$.nested[].k[]", "[1, 2, 3]"),
            ("$.nested[?k].k[0]", "[1, 3]"),
            ("$.nested[-1].j", "0"),
            ("$.list[::-1]", r#"["b", "a"]"#),
            ("$.[text, absent]", r#"["web", null]"#),
            ("$.{a: number} | a", "3"),
            ("sort($.map.*)", r#"["1", "2"]"#),
            ("$.empty || $.absent || 'default'", r#""default""#),
            ("$.text && !($.absent)", "true"),
            ("length(keys($.map))", "2"),
            ("max_by($.nested[?k], &length(k)).k", "[1, 2]"),
            ("join('-', map(&to_string(@), $.nested[0].k))", r#""1-2""#),
            ("regex_match('^w', $.text)", "true"),
            ("regex_replace_all('(e)(b)', $.text, '${2}$1')", r#""wbe""#),
            ("label_match({x: '1'}, $.map)", "true"),
            ("label_match($.map, {x: '1'})", "false"),
            ("split('a/b', '/')", r#"["a", "b"]"#),
            ("base64_decode(base64_encode($.text))", r#""web""#),
            ("parse_yaml('a: [1]').a[0]", "1"),
            ("parse_json('[true]')[0]", "true"),
            ("to_upper(replace_all($.text, 'e', 'o'))", r#""WOB""#),
            ("sum(['1Gi', '1Gi'])", r#""2Gi""#),
            ("subtract('1h', '30m1s')", r#""29m59s""#),
            ("divide('1Gi', '512Mi')", "2"),
            ("round(`1.26`, `1`)", "1.3"),
            ("length(random('[a-z]{5}'))", "5"),
            ("time_add('2030-01-01T00:00:00Z', '36h')", r#""2030-01-02T12:00:00Z""#),
            ("time_since('', '2030-01-01T00:00:00Z', '2030-01-01T01:30:00Z')", r#""1h30m0s""#),
            ("time_to_cron('2030-01-02T03:04:00Z')", r#""4 3 2 1 3""#),
            ("time_after(time_now_utc(), '2020-01-01T00:00:00Z')", "true"),
            ("semver_compare('1.2.3', '>=1.2.0 <2.0.0')", "true"),
            ("$.map.\"{{ $.list[0] | replace_all(@, 'a', 'x') }}\"", r#""1""#),
        ]
        .into_iter()
        .map(|(query, json)| (query, gives(query, json)))
        .filter(|(_, result)| result != "true"),
    );
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_missing_key_is_an_error_unless_something_catches_it() {
    let of = |query| {
        holds(&format!(
            "key: \"{{{{ request.object.spec.{query} }}}}\", operator: Equals, value: x"
        ))
    };
    assert_has(&of("absent.deeper"), &["error deny", "Unknown key \"absent\" in path"]);
    assert_eq!(of("absent.deeper || 'x'"), "true");
    assert_eq!(of("absent[].deeper"), "false");
    assert_has(&gives("length($.absent)", "0"), &["error deny", "length"]);
}

#[test]
fn an_object_cannot_inject_an_expression() {
    let policy =
        for_widgets("validate: {message: 'bad: {{ request.object.spec.code }}', deny: {}}");
    assert_eq!(check(&policy, &widget(SPEC)), ["fail deny: bad: {{ request.userInfo.username }}"]);
    let nested = for_widgets(
        r#"validate: {deny: {conditions: [{key: "{{ contains(`[\"a\"]`, '{{ request.object.spec.text }}') }}", operator: Equals, value: false}]}}"#,
    );
    assert_eq!(outcome(&nested, &widget("text: a")), "pass");
    assert_eq!(outcome(&nested, &widget(r#"text: "b') || !contains('a', 'b""#)), "fail");
}

#[test]
fn foreach_binds_each_depth_and_gives_no_result_if_it_judged_nothing() {
    let inner = "{list: element.k, deny: {conditions: [{key: '{{ element1 }}', operator: GreaterThan, value: '{{ element0.max }}'}]}}";
    let policy = for_widgets(&format!(
        "validate: {{message: 'item {{{{ elementIndex0 }}}} has {{{{ element }}}}', foreach: [{{list: request.object.spec.items, \
         preconditions: [{{key: '{{{{ element.max }}}}', operator: NotEquals, value: 0}}], foreach: [{inner}]}}]}}"
    ));
    assert_eq!(
        outcome(&policy, &widget("items: [{max: 2, k: [1, 2]}, {max: 0, k: [5]}, {k: [5]}]")),
        "pass"
    );
    assert_eq!(outcome(&policy, &widget("other: 1")), "");
    let told = check(&policy, &widget("items: [{max: 2, k: [1]}, {max: 2, k: [1, 7, 8]}]"));
    assert_has(&told[0], &["fail deny: validation failure: ", "item 1 has 7"]);
}

#[test]
fn false_preconditions_skip() {
    let policy = for_widgets(
        "preconditions: {any: [{key: '{{ request.object.spec.a }}', operator: Equals, value: 1}]}, validate: {deny: {}}",
    );
    assert_eq!(check(&policy, &widget("a: 2")), ["skip deny: preconditions not met"]);
    assert_eq!(outcome(&policy, &widget("a: 1")), "fail");
    assert_has(
        &check(&policy, &widget("b: 1"))[0],
        &["error deny: failed to evaluate preconditions"],
    );
}
