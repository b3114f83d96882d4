//! The limits on a rule's size, each just under and just over.

use super::*;

fn denying_on(key: &str) -> String {
    let condition = serde_json::json!({"key": key, "operator": "Equals", "value": "web"});
    for_widgets(&format!("validate: {{deny: {{conditions: {{all: [{condition}]}}}}}}"))
}

/// `policy` gives a rule of that size, which must deny up to `limit` and be refused past it.
#[track_caller]
fn assert_limit(limit: usize, cause: &str, policy: impl Fn(usize) -> String) {
    let object = widget("a: web, web: web, none: ''");
    assert_eq!(outcome(&policy(limit), &object), "fail");
    assert_has(&refusal(&policy(limit + 1)), &["policy.yaml", cause]);
    assert_has(&refusal(&policy(30 * limit)), &["policy.yaml"]);
}

#[test]
fn a_query_may_have_150_operators() {
    capped(|| {
        assert_limit(150, "more than 150 operators", |count| {
            denying_on(&format!(
                "{{{{ not_null(request.object.spec.a{}) }}}}",
                ", a.b".repeat(count - 4)
            ))
        });
    });
}

#[test]
fn a_text_may_have_100_variables() {
    capped(|| {
        assert_limit(100, "over 100 variables", |count| {
            denying_on(&("web".to_owned() + &"{{ request.object.spec.none }}".repeat(count)))
        });
    });
}

#[test]
fn variables_may_nest_4_deep() {
    capped(|| {
        assert_limit(4, "nests variables over 4 deep", |depth| {
            denying_on(&("{{ request.object.spec.".repeat(depth) + "a" + &" }}".repeat(depth)))
        });
    });
}

#[test]
fn a_rule_may_nest_32_deep() {
    capped(|| {
        assert_limit(32, "nests deeper than the limit of 32", |depth| {
            // `spec.rules[0].validate.pattern` is five levels.
            let maps = depth - 5;
            let pattern = "{k: ".repeat(maps) + "web" + &"}".repeat(maps);
            for_widgets(&format!("validate: {{pattern: {pattern}}}"))
        });
    });
}

#[test]
fn a_rule_that_is_too_large_to_translate_is_refused() {
    capped(|| {
        let with_keys = |count| {
            let keys = String::from_iter((0..count).map(|index| format!("k{index}: web, ")));
            for_widgets(&format!("validate: {{pattern: {{spec: {{{keys}}}}}}}"))
        };
        let counts = Vec::from_iter(1..2048);
        let most = counts.partition_point(|count| builder(&with_keys(*count)).build().is_ok());
        assert!(most >= 500, "{most}");
        assert_eq!(outcome(&with_keys(most), &widget("k0: web")), "fail");
        assert_has(&refusal(&with_keys(most + 1)), &["the limit of 100,000 characters"]);
        assert_has(&refusal(&with_keys(50_000)), &["is too large; split the rule"]);
    });
}

#[test]
fn a_rule_may_have_200_conditions() {
    let denying = |key: &'static str, count: usize| {
        let conditions =
            (0..count).map(|it| format!("{{key: '{key}', operator: NotEquals, value: v{it}}}"));
        for_widgets(&format!(
            "validate: {{deny: {{conditions: {{all: [{}]}}}}}}",
            Vec::from_iter(conditions).join(", ")
        ))
    };
    capped(|| {
        assert_limit(200, "has over 200 conditions", |count| denying("web", count));
        // Those that can fail nest, and so meet CEL's limit first.
        let reading = "{{ request.object.spec.a }}";
        assert_eq!(outcome(&denying(reading, 50), &widget("a: web")), "fail");
        assert_has(&refusal(&denying(reading, 200)), &["deeper than the limit of 250 levels"]);
    });
}

#[test]
fn a_list_may_have_1000_items() {
    let repeating = |item: &str, count: usize| {
        Vec::from_iter((0..count).map(|index| item.replace('#', &index.to_string()))).join(", ")
    };
    capped(|| {
        assert_limit(1000, "has over 1000 items", |count| {
            let entries = repeating("{name: v#, variable: {value: 1}}", count);
            for_widgets(&format!("context: [{entries}], validate: {{deny: {{}}}}"))
        });
        // Each of these is translated whole, and then found to be too long.
        for (body, item) in [
            ("validate: {anyPattern: [ITEMS]}", "{spec: {a: v#}}"),
            ("validate: {foreach: [ITEMS]}", "{list: request.object.spec.list, pattern: {a: v#}}"),
            ("validate: {pattern: {^(list): [ITEMS]}}", "{a: v#}"),
        ] {
            let policy = |count| for_widgets(&body.replace("ITEMS", &repeating(item, count)));
            assert_has(&refusal(&policy(1000)), &["rule 'r'"]);
            assert_has(&refusal(&policy(1001)), &["has over 1000 items"]);
        }
    });
}
