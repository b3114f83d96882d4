//! What stops a runaway rule, and that nothing stops one that Kubernetes would finish.

use celgate_cel::{Arena, Budget, Value, json};
use serde_json::json;

use crate::support::{Outcome, everything, kubernetes, run, run_on};

const COST: &str = "operation cancelled: actual cost limit exceeded";
const WORK: &str = "it copies or compares too much data";
const MEMORY: &str = "it needs more than 256 MiB of memory";

fn numbers(count: usize) -> String {
    json!({"numbers": Vec::from_iter(0..count)}).to_string()
}

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let outcome = run(&kubernetes(), source);
    assert!(
        matches!(&outcome, Outcome::Refused(message) if message.contains(reason)),
        "{outcome:?}"
    );
}

/// `start` put through `step` so many times, as `x`, and then `end`.
fn iterated(start: &str, step: &str, times: usize, end: &str) -> String {
    format!("[dyn({start})]{}.all(x, {end})", format!(".map(x, dyn({step}))").repeat(times))
}

#[test]
fn an_expression_has_at_most_100_000_characters() {
    let of_length = |length: usize| format!("size('{}')", "é".repeat(length - 8));
    assert_eq!(run(&kubernetes(), &of_length(100_000)).value(), "99992");
    assert_refused(&of_length(100_001), "limit of 100,000 characters");
}

#[test]
fn an_expression_nests_at_most_250_deep() {
    let nested = |depth: usize| {
        [
            format!("{}1{}", "(".repeat(depth), ")".repeat(depth)),
            format!("{}1{}", "[".repeat(depth), "]".repeat(depth)),
            format!("1{}", " + 1".repeat(depth)),
            format!("object{}", ".?a".repeat(depth)),
            format!("{}1", "false ? 1 : ".repeat(depth)),
        ]
    };
    for (shallow, deep) in nested(240).iter().zip(nested(251)) {
        run(&kubernetes(), shallow).value();
        assert_refused(&deep, "limit of 250 levels");
    }
    assert_eq!(run(&kubernetes(), &format!("false{}", " || false".repeat(5000))).value(), "false");
}

#[test]
fn a_type_cannot_grow_without_bound() {
    assert_refused(&format!("[1]{}", ".map(x, {x: x})".repeat(40)), "too complex");
}

/// The lengths are the largest at which kube-apiserver 1.34.3 finishes.
#[test]
fn loops_are_cut_where_the_api_server_cuts_them() {
    for (source, max) in [
        ("#.all(a, #.all(b, a + b >= 0))", 377),
        ("#.exists(a, #.exists(b, a + b < 0))", 353),
        ("#.map(a, #.filter(b, a < b)).size() > 0", 323),
        ("#.all(a, #.exists_one(b, a == b))", 575),
        ("#.all(a, #.all(b, string(b).matches('^[0-9]+$') && !has(object.a)))", 332),
        ("#.all(a, #.all(b, object.?a.?b.orValue('1Gi') in ['1Gi', '2Gi']))", 499),
        ("#.all(a, #.all(b, !quantity(string(b)).isGreaterThan(quantity('2Gi'))))", 332),
        ("#.all(a, #.transformMap(i, b, [a, b]).size() > 0)", 257),
        ("#.all(a, #.indexOf(a) == a && sets.contains(#, [a]))", 701),
    ] {
        let source = &source.replace('#', "object.numbers");
        assert!(
            matches!(run_on(&kubernetes(), source, &numbers(max)), Outcome::Value(..)),
            "{source}"
        );
        assert_eq!(
            run_on(&kubernetes(), source, &numbers(max + 1)),
            Outcome::Error(COST.into()),
            "{source}"
        );
    }
}

#[test]
fn nothing_swallows_a_passed_limit() {
    let runaway = "object.numbers.all(a, object.numbers.all(b, a + b >= 0))";
    for wrapper in
        ["# || true", "# && false", "[0, 1].exists(x, x == 1 || #)", "cel.bind(x, #, x || true)"]
    {
        run_on(&everything(), &wrapper.replace('#', runaway), &numbers(1000)).assert_error(COST);
    }
    run(&kubernetes(), &(iterated("'ab'", "x + x", 40, "true") + " || true")).assert_error(MEMORY);
}

#[test]
fn expressions_share_a_budget() {
    let program = kubernetes().compile("lists.range(1000).size() > 0").unwrap();
    let (arena, budget) = (Arena::new(), Budget::new(1500));
    for is_exhausted in [false, true] {
        program.run(&[], &arena, &budget).unwrap();
        assert_eq!(budget.is_exhausted(), is_exhausted);
    }
    assert_eq!(program.run(&[], &arena, &budget).unwrap_err().to_string(), COST);
}

#[test]
fn doubling_is_stopped_before_memory_runs_out() {
    for start in ["'ab'", "b'ab'", "[1, 2]"] {
        let program = kubernetes().compile(&iterated(start, "x + x", 60, "true")).unwrap();
        let (arena, budget) = (Arena::new(), Budget::new(u64::MAX));
        let error = program.run(&[], &arena, &budget).unwrap_err();
        assert!(error.to_string().contains(MEMORY), "{error}");
        assert!(arena.allocated_bytes() < 1 << 30);
    }
}

#[test]
fn one_call_cannot_make_a_huge_value() {
    let object = json!({"text": "a".repeat(100_000)}).to_string();
    for (source, limit) in [
        ("object.text.replace('a', object.text)", MEMORY),
        ("object.text.split('').join(object.text)", MEMORY),
        ("regex.replace(object.text, '', object.text)", MEMORY),
        ("quantity('1e2000000000').add(1)", MEMORY),
        ("lists.range(9223372036854775807)", COST),
        ("object.text.split('').distinct()", COST),
        ("sets.intersects(object.text.split(''), object.text.split(''))", COST),
    ] {
        run_on(&everything(), source, &object).assert_error(limit);
    }
}

#[test]
fn a_huge_exponent_is_never_multiplied_out() {
    let source =
        "quantity('1.0000000000000000000001e2000000000').isGreaterThan(quantity('1e2000000000'))
        && quantity('1e-2000000000') == quantity('1n') && !quantity('1e2000000000').isInteger()";
    assert_eq!(run(&kubernetes(), source).value(), "true");
}

/// `[x, x]` doubles what a walk has to visit, and takes no memory.
#[test]
fn a_walk_over_shared_parts_is_stopped() {
    // Comparing long strings uses up most of the work in far less time than a walk would.
    let object = json!({"text": "a".repeat(1_000_000)}).to_string();
    let start = "lists.range(6350).all(n, [object.text] == [object.text])";
    assert_eq!(run_on(&everything(), start, &object).value(), "true");
    for (end, limit) in [
        ("x == x", WORK),
        ("x.indexOf(1) < 0", WORK),
        ("x.flatten(100) == []", WORK),
        ("'%s'.format([x]) == ''", WORK),
        ("json.marshal(x) == ''", WORK),
        ("x.descendants('a') == []", COST),
    ] {
        let source = format!("{start} && {}", iterated("[]", "[x, x]", 60, end));
        run_on(&everything(), &source, &object).assert_error(limit);
    }
}

#[test]
fn a_long_loop_over_large_temporaries_finishes() {
    let object = json!({"text": "a".repeat(200_000), "numbers": Vec::from_iter(0..2000)});
    for source in [
        "object.numbers.all(n, object.text + object.text != '')",
        "object.numbers.filter(n, object.text + object.text == '') == []",
    ] {
        assert_eq!(run_on(&kubernetes(), source, &object.to_string()).value(), "true");
    }
}

#[test]
fn a_pattern_from_the_request_is_compiled_once() {
    // Compiling it at each turn would pass the limit on work.
    let object = json!({"pattern": r"^\pL{1,40}$", "numbers": Vec::from_iter(0..5000)});
    let source = "object.numbers.all(n, 'é'.matches(object.pattern))";
    assert_eq!(run_on(&kubernetes(), source, &object.to_string()).value(), "true");
}

#[test]
fn patterns_are_bounded() {
    for (pattern, reason) in [
        (r"\pL{1000}".repeat(20), "expression too large"),
        (r"\pL".repeat(20_000), "expression too large"),
        ("(".repeat(5000) + &")*".repeat(5000), "expression nests too deeply"),
    ] {
        let object = json!({"pattern": pattern}).to_string();
        run_on(&kubernetes(), "'a'.matches(object.pattern)", &object).assert_error(reason);
    }
    let object = json!({"text": "a".repeat(1_000_000)}).to_string();
    run_on(
        &kubernetes(),
        "matches(object.text, '[ab]{1000}[ab]{1000}[ab]{1000}[ab]{1000}c')",
        &object,
    )
    .assert_error(WORK);
}

#[test]
fn the_constant_patterns_of_an_expression_are_bounded_together() {
    // Each level counts as a copy of what is inside it.
    let pattern = "(?:".repeat(1800) + &"b".repeat(2000) + &")".repeat(1800);
    let source = |count| vec![format!("'a'.matches(r'{pattern}')"); count].join(" || ");
    assert_eq!(run(&kubernetes(), &source(1)).value(), "false");
    assert_refused(&source(8), "too large together");
}

#[test]
fn many_groups_take_no_more_memory_than_a_few() {
    let object = json!({"pattern": "(a?)".repeat(10_000)}).to_string();
    let source = r"'a'.find(object.pattern) + regex.replace('a', object.pattern, r'\1\1')";
    assert_eq!(run_on(&everything(), source, &object).value(), r#""aaa""#);
}

#[test]
fn a_run_time_error_does_not_quote_what_it_could_not_read() {
    let object = r#"{"secret": "(hunter2 %z"}"#;
    for call in [
        "int(#)",
        "double(#)",
        "duration(#)",
        "timestamp(#)",
        "timestamp(0).getHours(#)",
        "quantity(#)",
        "url(#)",
        "ip(#)",
        "cidr(#)",
        "semver(#)",
        "image(#)",
        "'a'.matches(#)",
        "random(#)",
        "base64.decode(#)",
        "json.unmarshal(#)",
        "x509.decode(#)",
        "gzip.decompress(bytes(#))",
        "#.format([1])",
    ] {
        let outcome = run_on(&everything(), &call.replace('#', "object.secret"), object);
        assert!(
            matches!(&outcome, Outcome::Error(message) if !message.contains("hunter")),
            "{call}: {outcome:?}"
        );
    }
}

#[test]
fn deep_input_fits_a_small_stack() {
    let deep = |open: &str, inner: &str, close: &str, depth| {
        open.repeat(depth) + inner + &close.repeat(depth)
    };
    let object = json!({
        "json": deep("[", "", "]", json::MAX_DEPTH),
        "pattern": deep("(", "a", ")*", 490),
    });
    let sources = [
        deep("!(", "object.json != ''", ")", 240),
        deep("[", "object.json", "]", 240) + " != []",
        deep("[1].all(x, ", "true", ")", 240),
        format!("size(object.json){} > 0", " + 1".repeat(240)),
        "cel.bind(x, json.unmarshal(object.json), x == x && x.descendants('a') == [])".to_owned(),
        "json.marshal(json.unmarshal(object.json)) == '%s'.format([yaml.parse(object.json)])"
            .to_owned(),
        "'a'.matches(object.pattern)".to_owned(),
    ];
    let small = std::thread::Builder::new().stack_size(128 * 1024);
    let thread = small.spawn(move || {
        for source in sources {
            assert_eq!(
                run_on(&everything(), &source, &object.to_string()).value(),
                "true",
                "{source}"
            );
        }
        let (text, arena) = (deep("[", "", "]", json::MAX_DEPTH), Arena::new());
        assert!(matches!(json::parse(&text, &arena), Ok(Value::List([_]))));
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn a_long_list_costs_the_same_for_each_element_as_a_short_one() {
    let rule = "object.items.filter(it, it.?spec.rules.orValue([]).exists(r, r.host == object.host)).size()";
    let shapes = [
        json!({"spec": {"rules": [{"host": "a"}, {"host": "shop.example.com"}]}}),
        json!({"spec": {"rules": [{"host": ""}, {"host": 1}]}}),
        json!({"spec": {"rules": []}}),
        json!({"spec": null}),
        json!({}),
    ];
    let [one, two, many] = [1, 2, 300].map(|copies| {
        let items = Vec::from_iter(shapes.iter().cycle().take(copies * shapes.len()));
        let object = json!({"items": items, "host": "shop.example.com"}).to_string();
        let outcome = run_on(&kubernetes(), rule, &object);
        let Outcome::Value(found, cost) = outcome else { panic!("{outcome:?}") };
        assert_eq!(found, copies.to_string());
        cost
    });
    assert_eq!(many, one + 299 * (two - one));
}

#[test]
fn comparing_texts_costs_a_tenth_of_the_fewer_characters() {
    let texts =
        [0, 1, 10, 11, 21, 127, 128, 300].map(|length| ["a", "é", "𝄞"].map(|it| it.repeat(length)));
    let cost_of = |left: &str, right: &str| {
        let object = json!({"left": left, "right": right}).to_string();
        let outcome = run_on(&kubernetes(), "object.left == object.right", &object);
        let Outcome::Value(is_equal, cost) = outcome else { panic!("{outcome:?}") };
        assert_eq!(is_equal, (left == right).to_string());
        cost as usize
    };
    for left in texts.as_flattened() {
        for right in texts.as_flattened() {
            let fewer = left.chars().count().min(right.chars().count());
            assert_eq!(
                cost_of(left, right) - cost_of("", ""),
                fewer.div_ceil(10),
                "{left} {right}"
            );
        }
    }
}
