//! Each limit, just under and just over, in a process whose memory and processor time are capped.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    MIB, REVIEW_LIMIT, cheap_policy, guest, plugin_policies, policy_on, review, review_of_length,
};
use crate::support::{Finished, celgate, run};

const MAX_MEMORY_KIB: usize = 1 << 20;
/// Generous, since a debug build is some twenty times slower.
const MAX_SECONDS: usize = 60;
const ALLOWED: &str = r#""allowed":true"#;
const COST: &str = "actual cost limit exceeded";

/// Runs in a folder with these files. Passing a cap ends the process with a signal.
fn capped(arguments: &str, files: &[(&str, &[u8])], stdin: &str) -> Finished {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let caps = format!("ulimit -c 0 && ulimit -d {MAX_MEMORY_KIB} && ulimit -t {MAX_SECONDS}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{caps} && exec \"$0\" {arguments}")]).arg(celgate().get_program());
    shell.env("CELGATE_CACHE_DIR", folder.path()).env("RAYON_NUM_THREADS", "2");
    run(shell.current_dir(&folder), stdin)
}

#[track_caller]
fn assert_ends(finished: Finished, code: i32, words: &str) {
    let output = finished.stdout + &finished.stderr;
    let start = String::from_iter(output.chars().take(1000));
    assert!(finished.code == Some(code) && output.contains(words), "{:?}: {start}", finished.code);
}

fn answer(policies: &str, review: &str) -> Finished {
    capped("review -p p.yaml", &[("p.yaml", policies.as_bytes())], review)
}

/// One rule's verdict on a Pod with this as its `data`.
fn judge(expression: &str, data: Value) -> Finished {
    let policy = policy_on("pods", "rule", json!([{"expression": expression}]));
    answer(&policy, &review("Pod", "web").replace("\"DATA\"", &data.to_string()))
}

fn read(document: &str) -> Finished {
    capped("eval 'has(object.a)' --object -", &[], document)
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + inner + &close.repeat(depth)
}

#[test]
fn a_review_has_16_mib() {
    let of_length = |length| answer(&cheap_policy(), &review_of_length(length));
    assert_ends(of_length(REVIEW_LIMIT), 0, r#""allowed":false"#);
    assert_ends(of_length(REVIEW_LIMIT + 1), 2, "16 MiB");
}

#[test]
fn a_document_has_64_mib() {
    for (open, close) in [("a: ", "\n"), ("{\"a\": \"", "\"}")] {
        let text = |length: usize| "b".repeat(length - open.len() - close.len());
        let of_length = |length| read(&format!("{open}{}{close}", text(length)));
        assert_ends(of_length(64 * MIB), 0, "true");
        assert_ends(of_length(64 * MIB + 1), 2, "limit of 64 MiB");
    }
}

#[test]
fn a_document_and_a_review_nest_512_deep() {
    for open in ["{a: ", "{\"a\": "] {
        assert_ends(read(&nested(open, "1", "}", 512)), 0, "true");
        assert_ends(read(&nested(open, "1", "}", 513)), 2, "limit of 512");
        assert_ends(read(&nested(open, "1", "}", 100_000)), 2, "limit of 512");
    }
    let of_depth = |depth: usize| {
        let data = nested("[", "", "]", depth - 3);
        answer(&cheap_policy(), &review("Pod", "web").replace("\"DATA\"", &data))
    };
    assert_ends(of_depth(512), 0, ALLOWED);
    assert_ends(of_depth(513), 2, "limit of 512");
}

#[test]
fn aliases_expand_to_a_million_nodes() {
    let (thousand_nodes, aliases) = (["0"; 999].join(","), ["*a"; 1000].join(","));
    let million = format!("a: &a [{thousand_nodes}]\nb: [{aliases}]\nc: &c 0\n");
    assert_ends(read(&million), 0, "true");
    assert_ends(read(&(million + "d: *c")), 2, "limit of a million nodes");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let levels = String::from_iter((1..30).map(level));
    assert_ends(read(&format!("a0: &a0 lol\n{levels}")), 2, "limit of a million nodes");
    assert_ends(read(&format!("a0: &a0 {}\n{levels}", "a".repeat(MIB))), 2, "limit of 64 MiB");
}

#[test]
fn an_expression_has_100_000_characters() {
    let of_length = |length: usize| format!("'{}' != ''", "é".repeat(length - 8));
    assert_ends(judge(&of_length(100_000), json!(0)), 0, ALLOWED);
    assert_ends(judge(&of_length(100_001), json!(0)), 2, "limit of 100,000 characters");
}

#[test]
fn an_expression_nests_250_deep() {
    let of_depth = |depth: usize| judge(&nested("(", "true", ")", depth - 1), json!(0));
    assert_ends(of_depth(250), 0, ALLOWED);
    assert_ends(of_depth(251), 2, "limit of 250 levels");
    assert_ends(of_depth(49_000), 2, "limit of 250 levels");
}

#[test]
fn an_expression_costs_a_million_and_a_policy_ten() {
    let pairs = "object.data.all(a, object.data.all(b, a + b >= 0))";
    let numbers = |count| json!(Vec::from_iter(0..count));
    assert_ends(judge(pairs, numbers(377)), 0, ALLOWED);
    assert_ends(judge(&format!("{pairs} || true"), numbers(378)), 0, COST);

    let review = review("Pod", "web").replace("\"DATA\"", &numbers(377).to_string());
    let policy =
        |rules| policy_on("pods", "rule", json!(vec![json!({"expression": pairs}); rules]));
    assert_ends(answer(&policy(10), &review), 0, ALLOWED);
    assert_ends(answer(&policy(11), &review), 0, "running out of cost budget");
}

#[test]
fn a_string_or_a_list_that_doubles_is_stopped() {
    for (start, most) in [(json!("ab"), 24), (json!([1, 2]), 19)] {
        let doubled = |times| {
            let steps = ".map(x, dyn(x + x))".repeat(times);
            judge(&format!("[object.data]{steps}.size() == 1 || true"), start.clone())
        };
        assert_ends(doubled(most), 0, ALLOWED);
        assert_ends(doubled(most + 3), 0, "more than 256 MiB of memory");
        assert_ends(doubled(60), 0, "more than 256 MiB of memory");
    }
}

#[test]
fn a_huge_regex_is_refused() {
    let matching = |pattern: &str| judge("!'0'.matches(object.data)", json!(pattern));
    assert_ends(matching("a{1000}"), 0, ALLOWED);
    assert_ends(matching("a{1001}"), 0, "invalid repeat count");
    assert_ends(matching("((a{1000}){1000}){1000}"), 0, "invalid repeat count");
    assert_ends(matching(r"\pL{100}"), 0, ALLOWED);
    assert_ends(matching(&r"\pL{1000}".repeat(1000)), 0, "expression too large");
    assert_ends(matching(&nested("(", "a", ")*", 100_000)), 0, "nests too deeply");
}

#[test]
fn a_huge_exponent_is_compared_but_not_multiplied_out() {
    let greater = "quantity(object.data).isGreaterThan(quantity('1Ei'))";
    assert_ends(judge(greater, json!("1e2000000000")), 0, ALLOWED);
    let sum = "sign(quantity(object.data).add(1)) == 1";
    assert_ends(judge(sum, json!("1e1000000")), 0, ALLOWED);
    assert_ends(judge(sum, json!("1e2000000000")), 0, "more than 256 MiB of memory");
}

/// A search of the map for each key would pass the cap on processor time.
#[test]
fn each_of_many_offending_keys_is_located() {
    let rule = json!([{"expression": "object.data.all(key, object.data[key] == '')"}]);
    let policy = policy_on("configmaps", "rule", rule);
    let keys = String::from_iter((0..100_000).map(|index| format!("  k{index}: a\n")));
    let object = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n{keys}");
    let checked = capped("check -p p.yaml -o json -", &[("p.yaml", policy.as_bytes())], &object);
    assert_ends(checked, 1, "100004");
}

fn call_plugin(module: &[u8], limits: Value, kind: &str) -> Finished {
    let policies = plugin_policies(limits);
    let files = [("p.yaml", policies.as_bytes()), ("guest.wasm", module)];
    capped("review -p p.yaml", &files, &review(kind, "web"))
}

#[test]
fn a_plugin_has_32_mib_on_disk() {
    let of_length = |length: usize| {
        // A custom section with no name: its id, then its size in four bytes of LEB128.
        let mut module = guest::module(1);
        let size = length - module.len() - 5;
        module.push(0);
        module.extend([0, 7, 14].map(|shift| (size >> shift) as u8 | 0x80));
        module.push((size >> 21) as u8);
        module.resize(length, 0);
        call_plugin(&module, json!({"timeout": "30s"}), "Pod")
    };
    assert_ends(of_length(32 * MIB), 0, ALLOWED);
    assert_ends(of_length(32 * MIB + 1), 0, "limit of 32 MiB");
}

#[test]
fn a_plugin_has_64_mib_of_memory() {
    let with_pages = |pages| call_plugin(&guest::module(pages), json!({"timeout": "30s"}), "Pod");
    assert_ends(with_pages(1024), 0, ALLOWED);
    assert_ends(with_pages(1025), 0, "limit of 64Mi");
}

#[test]
fn a_plugin_has_a_second() {
    assert_ends(call_plugin(&guest::module(1), json!({}), "Pod"), 0, ALLOWED);
    assert_ends(call_plugin(&guest::module(1), json!({}), "Service"), 0, "its limit is 1s");
}
