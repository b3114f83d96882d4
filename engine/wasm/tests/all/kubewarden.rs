//! Kubewarden's protocol and its WASI, with guests that go wrong on purpose.

use std::time::{Duration, Instant};

use celgate::{Finding, Plugin};
use serde_json::{Value, json};

use crate::support::{Host, LOADER, load, load_with};

const ACCEPTED: &str = r#"{"accepted": true}"#;

/// Where a guest keeps its texts, 256 bytes apart, and where it has room to work.
const TEXTS: usize = 1024;
const FREE: usize = 8192;

/// A guest that answers `protocol_version` with `version`, and runs `body` for other operations.
/// There `#0`, `#1`… are the address and length of each of `texts`, and `#free` is an address.
fn module(version: &str, more: &str, body: &str, texts: &[&str]) -> Vec<u8> {
    let mut body = body.replace("#free", &format!("(i32.const {FREE})"));
    let mut data = String::new();
    for (index, text) in texts.iter().enumerate() {
        let address = format!("(i32.const {})", TEXTS + 256 * index);
        body = body.replace(&format!("#{index}"), &format!("{address} (i32.const {})", text.len()));
        data += &format!("(data {address} {text:?})");
    }
    let length = version.len();
    let text = format!(
        r#"(module
  (import "wapc" "__guest_request" (func $request (param i32 i32)))
  (import "wapc" "__guest_response" (func $respond (param i32 i32)))
  (import "wapc" "__guest_error" (func $fail (param i32 i32)))
  (import "wapc" "__console_log" (func $log (param i32 i32)))
  (import "wapc" "__host_call" (func $ask (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "wapc" "__host_response" (func $response (param i32)))
  (import "wapc" "__host_response_len" (func $response_length (result i32)))
  (import "wapc" "__host_error" (func $error (param i32)))
  (import "wapc" "__host_error_len" (func $error_length (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  {more}
  (memory (export "memory") 32)
  (data (i32.const 512) {version:?}) {data}
  (func $recurse (call $recurse))
  (func (export "__guest_call") (param $operation i32) (param $length i32) (result i32)
    (if (i32.eq (local.get $operation) (i32.const 16))
      (then (call $respond (i32.const 512) (i32.const {length})))
      (else {body}))
    (i32.const 1)))"#
    );
    wat::parse_str(text).unwrap()
}

fn guest(more: &str, body: &str, texts: &[&str]) -> Vec<u8> {
    module(r#""v1""#, more, body, texts)
}

fn check_request(plugin: &dyn Plugin, host: &Host) -> Result<Vec<Finding>, String> {
    plugin.check("validate", r#"{"name": "web", "options": null}"#, r#"{"a":null}"#, host)
}

fn outcome(module: &[u8]) -> Result<Vec<Finding>, String> {
    check_request(&*load(module)?, &Host::default())
}

fn guest_answering(answer: &str) -> Vec<u8> {
    guest("", "(call $respond #0)", &[answer])
}

#[track_caller]
fn assert_fails<T>(result: Result<T, String>, words: &str) {
    let reason = result.err().unwrap_or_else(|| panic!("no error with {words:?}"));
    assert!(reason.contains(words), "no {words:?} in {reason:?}");
}

#[test]
fn a_rejection_is_a_finding() {
    let finding = |message| Ok(vec![Finding::new(message, "")]);
    for (answer, expected) in [
        (r#"{"accepted": true, "message": "fine", "mutated_object": null}"#, Ok(vec![])),
        (r#"{"accepted": false, "message": "no", "code": 400}"#, finding("no")),
        (r#"{"accepted": false}"#, finding("the policy rejected the request")),
    ] {
        assert_eq!(outcome(&guest_answering(answer)), expected);
    }
}

#[test]
fn only_a_plain_acceptance_passes() {
    for (answer, reason) in [
        (r#"{"accepted": true, "mutated_object": {}}"#, "it mutated the object"),
        (r#"{"accepted": "true"}"#, "malformed: invalid type"),
        (r#"{"valid": true}"#, "malformed: missing field `accepted`"),
        ("[true, null, null]", "malformed: expected a JSON object"),
        ("", "malformed: expected a JSON object"),
    ] {
        assert_fails(outcome(&guest_answering(answer)), reason);
    }
    for (after, reason) in [
        ("(return (i32.const 0))", "its validate failed without a reason"),
        ("(call $fail #1)", "second thoughts"),
        ("(call $exit (i32.const 0))", "it exited with code 0"),
    ] {
        let body = format!("(call $respond #0) {after}");
        assert_fails(outcome(&guest("", &body, &[ACCEPTED, "second thoughts"])), reason);
    }
}

#[test]
fn the_guest_gets_the_request_without_nulls_and_the_settings() {
    let body = "(call $request (i32.const 0) #free) (call $fail #free (local.get $length))";
    let plugin = load(&guest("", body, &[])).unwrap();
    assert_eq!(plugin.checks(), ["validate"]);
    let payload = r#"{"request":{"name":"web"},"settings":{"a":null}}"#;
    assert_eq!(check_request(&*plugin, &Host::default()).unwrap_err(), payload);
    assert_eq!(plugin.validate_settings("validate", r#"{"a":1}"#).unwrap_err(), r#"{"a":1}"#);
}

#[test]
fn settings_are_refused_with_the_guests_reason() {
    let validate =
        |answer| load(&guest_answering(answer)).unwrap().validate_settings("validate", "{}");
    assert_eq!(validate(r#"{"valid": true}"#), Ok(()));
    assert_eq!(validate(r#"{"valid": false, "message": "too few"}"#).unwrap_err(), "too few");
    assert_eq!(validate(r#"{"valid": false}"#).unwrap_err(), "it gave no reason");
}

#[test]
fn a_module_that_cannot_run_does_not_load() {
    assert_fails(load(&module(r#""v2""#, "", "", &[])), r#"Kubewarden's protocol "v2""#);
    assert_fails(load(&guest(r#"(import "env" "fetch" (func))"#, "", &[])), "`env::fetch`");
    let failing = r#"(func (export "_start") (call $exit (i32.const 3)))"#;
    assert_fails(load(&guest(failing, "", &[])), "it exited with code 3");
    let idle = wat::parse_str(r#"(module (import "wapc" "__console_log" (func)))"#).unwrap();
    assert_fails(load(&idle), "does not export __guest_call");
}

#[test]
fn each_call_has_a_fresh_instance_that_is_started_once() {
    let step = |digit| {
        let shifted = "(i32.mul (global.get $steps) (i32.const 10))";
        format!("(global.set $steps (i32.add {shifted} (i32.const {digit})))")
    };
    let more = format!(
        r#"(global $steps (mut i32) (i32.const 0))
        (func (export "wapc_init") {}) (func (export "_initialize") {})
        (func (export "_start") {} (call $exit (i32.const 0)))"#,
        step(3),
        step(1),
        step(2),
    );
    let check = "(if (i32.eq (global.get $steps) (i32.const 1234)) (then (call $respond #0)))";
    let plugin = load(&guest(&more, &(step(4) + check), &[ACCEPTED])).unwrap();
    for _ in 0..2 {
        assert_eq!(check_request(&*plugin, &Host::default()), Ok(vec![]));
    }
}

#[test]
fn the_sandboxs_limits_hold() {
    for (body, reason) in [
        ("(drop (memory.grow (i32.const 2000)))", "more memory than its limit of 64Mi"),
        ("(call $recurse)", "it overflowed its stack"),
        ("(unreachable)", "it crashed"),
        ("(call $respond (i32.const 0) (i32.const 1048577))", "the limit is 1 MiB"),
        ("(call $respond (i32.const -1) (i32.const 2))", "an address outside its memory"),
        ("(call $log (i32.const 1) (i32.const -1))", "an address outside its memory"),
        ("(call $request (i32.const 0) (i32.const 2097150))", "an address outside its memory"),
    ] {
        assert_fails(outcome(&guest("", body, &[])), reason);
    }
    let small = load_with(&LOADER, &guest_answering(ACCEPTED), |spec| spec.memory_bytes = 1 << 20);
    assert_fails(small, "more memory than its limit of 1Mi");
    let endless = load(&guest("", "(loop (br 0))", &[])).unwrap();
    let host = Host { deadline: Instant::now() + Duration::from_millis(50), ..Host::default() };
    assert_fails(check_request(&*endless, &host), "it ran out of time");
}

/// A guest that makes one host call. Its error shows the host's reply.
fn host_call_error(name: &str, lookup: &Value, host: &Host) -> String {
    let body = "(if (call $ask #0 #1 #2 #3)
      (then (call $response #free) (call $fail #free (call $response_length)))
      (else (call $error (i32.const 7))
        (call $fail (i32.const 0) (i32.add (call $error_length) (i32.const 7)))))";
    let mark = r#"(data (i32.const 0) "error: ")"#;
    let (namespace, operation) = name.split_once('/').unwrap();
    let module = guest(mark, body, &["kubewarden", namespace, operation, &lookup.to_string()]);
    check_request(&*load(&module).unwrap(), host).unwrap_err()
}

#[test]
fn a_guest_gets_and_lists_objects() {
    let pod = |name: &str| json!({"metadata": {"name": name, "labels": {"app": name}}});
    let host = Host { found: Ok(Some(pod("a").to_string())), ..Host::default() };
    let get = json!({"api_version": "v1", "kind": "Pod", "namespace": "shop", "name": "a"});
    assert_eq!(host_call_error("kubernetes/get_resource", &get, &host), pod("a").to_string());
    assert_eq!(host.asked.take(), ["v1/Pod/shop/a"]);
    assert_eq!(
        host_call_error("kubernetes/get_resource", &get, &Host::default()),
        "error: Cannot find v1/Pod named 'a' inside of namespace 'shop'"
    );

    let host = Host { found: Ok(Some(format!("{},{}", pod("a"), pod("b")))), ..Host::default() };
    for (operation, key, value, names) in [
        ("by_namespace", "namespace", "shop", vec!["a", "b"]),
        ("all", "label_selector", "app in (b,c)", vec!["b"]),
        ("all", "field_selector", "metadata.name=c", vec![]),
    ] {
        let lookup = json!({"api_version": "v1", "kind": "Pod", key: value});
        let list =
            host_call_error(&format!("kubernetes/list_resources_{operation}"), &lookup, &host);
        let items = Value::from_iter(names.into_iter().map(pod));
        assert_eq!(
            serde_json::from_str::<Value>(&list).unwrap(),
            json!({"apiVersion": "v1", "kind": "PodList", "metadata": {}, "items": items})
        );
    }
    assert_eq!(host.asked.take(), ["v1/Pod/shop/*", "v1/Pod//*", "v1/Pod//*"]);
}

#[test]
fn any_other_lookup_error_ends_the_call_and_is_not_given_to_the_guest() {
    let host = Host { found: Err("it may not look up Pod".to_owned()), ..Host::default() };
    let pods = json!({"api_version": "v1", "kind": "Pod", "name": "a"});
    let odd = json!({"api_version": "v1", "kind": "Pod", "label_selector": "a b"});
    for (name, lookup, reason) in [
        ("kubernetes/get_resource", &pods, "it may not look up Pod"),
        ("kubernetes/list_resources_all", &pods, "it may not look up Pod"),
        ("kubernetes/list_resources_all", &odd, "cannot read its label selector"),
        ("kubernetes/get_resource", &odd, "its lookup is malformed: missing field `name`"),
        ("kubernetes/get_resource", &json!({}), "its lookup is malformed: missing field"),
        ("kubernetes/can_i", &pods, "it uses the capability kubewarden/kubernetes/can_i,"),
        ("oci/v2/verify", &pods, "it uses the capability kubewarden/oci/v2/verify,"),
    ] {
        let error = host_call_error(name, lookup, &host);
        assert!(error.starts_with(reason), "{error}");
    }
}

/// A guest that calls a WASI function, and accepts if that gives `errno` and `holds` is true.
fn using_wasi(name: &str, arguments: &[&str], errno: u32, holds: &str) -> Vec<u8> {
    let typed = |argument: &&str| match argument.strip_suffix('L') {
        Some(number) => (" i64", format!("(i64.const {number})")),
        None => (" i32", format!("(i32.const {argument})")),
    };
    let (types, values): (String, String) = arguments.iter().map(typed).unzip();
    let import = format!(
        r#"(import "wasi_snapshot_preview1" "{name}" (func $wasi (param{types}) (result i32)))"#
    );
    let gave = format!("(i32.eq (call $wasi {values}) (i32.const {errno}))");
    guest(&import, &format!("(if (i32.and {gave} {holds}) (then (call $respond #0)))"), &[ACCEPTED])
}

#[test]
fn wasi_has_clocks_and_random_bytes_and_grants_nothing() {
    let always = "(i32.const 1)";
    let filled = "(i64.ne (i64.load (i32.const 0)) (i64.const 0))";
    let cleared = "(i32.eqz (i32.load (i32.const 512)))";
    let after_2020 = "(i64.gt_u (i64.load (i32.const 0)) (i64.const 1600000000000000000))";
    for (name, arguments, errno, holds) in [
        ("args_sizes_get", &["512", "0"][..], 0, cleared),
        ("environ_sizes_get", &["512", "0"], 0, cleared),
        ("clock_time_get", &["0", "1L", "0"], 0, after_2020),
        ("clock_time_get", &["1", "1L", "0"], 0, filled),
        ("clock_time_get", &["9", "1L", "0"], 28, always),
        ("random_get", &["0", "8"], 0, filled),
        ("random_get", &["0", "2000000"], 28, always),
        ("poll_oneoff", &["64", "128", "1", "0"], 0, filled),
        ("fd_prestat_get", &["3", "0"], 8, always),
        ("fd_read", &["0", "0", "1", "0"], 8, always),
        ("fd_write", &["3", "0", "1", "0"], 8, always),
        ("path_open", &["3", "0", "0", "1", "0", "0L", "0L", "0", "0"], 8, always),
        ("sock_accept", &["3", "0", "0"], 8, always),
    ] {
        assert_eq!(outcome(&using_wasi(name, arguments, errno, holds)), Ok(vec![]), "{name}");
    }
}

#[test]
fn a_crash_is_reported_with_what_the_guest_wrote_to_stderr() {
    let write = r#"(import "wasi_snapshot_preview1" "fd_write"
        (func $write (param i32 i32 i32 i32) (result i32)))
      (func $print (param i32 i32)
        (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1))
        (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 8))))"#;
    let body = "(call $print #0) (call $print #1) (call $exit (i32.const 2))";
    assert_eq!(
        outcome(&guest(write, body, &["panic: no", " luck\n\tmain.go:7\n"])).unwrap_err(),
        "it exited with code 2; its stderr: panic: no luck main.go:7"
    );
}

#[test]
fn a_mutated_object_becomes_a_patch() {
    let plugin =
        load(&guest_answering(r#"{"accepted": true, "mutated_object": {"a": 1}}"#)).unwrap();
    let answer = plugin.mutate("validate", "{}", "{}", &Host::default()).unwrap();
    assert_eq!(answer.patch.unwrap(), r#"[{"op":"replace","path":"","value":{"a": 1}}]"#);
}
