//! Modules that have no world section, as Go builds them. They run without becoming components.

use crate::support::{Host, ONE_CHECK, PASS, guest_text, load, run_faulty_check};

fn module(code: &str) -> Vec<u8> {
    wat::parse_str(guest_text(ONE_CHECK, code)).unwrap()
}

#[test]
fn an_address_or_a_string_that_is_wrong_ends_the_call() {
    let result = |text: &str, length: u32| {
        format!("(return (call $result (i32.const 0) (i32.const {text}) (i32.const {length})))")
    };
    let list = |text: &str, answer: &str| {
        let strings = format!("(i32.const {text}) (i32.const 2) ").repeat(3);
        format!("(call $list {strings} (i32.const {answer}))")
    };
    let not_utf8 = "(i32.store8 (i32.const 500) (i32.const 255))";
    for (code, reason) in [
        ("(return (i32.const -1))".to_owned(), "an address outside its memory"),
        (result("-4", 8), "an address outside its memory"),
        (result("0", (1 << 20) + 1), "the limit is 1 MiB"),
        (not_utf8.to_owned() + &result("500", 1), "not UTF-8"),
        (list("-1", "16"), "an address outside its memory"),
        (list("100", "-1"), "an address outside its memory"),
        (
            format!("(global.set $heap (i32.const -1)) {}", list("100", "16")),
            "an address outside its memory",
        ),
    ] {
        let plugin = load(&module(&code)).unwrap();
        let error = run_faulty_check(&*plugin, "{}", &Host::default()).unwrap_err();
        assert!(error.contains(reason), "{code}: {error}");
        assert_eq!(plugin.check("probe", "{}", PASS, &Host::default()), Ok(vec![]));
    }
}

#[test]
fn any_version_1_loads_and_no_other() {
    let of_version = |version| {
        load(&wat::parse_str(guest_text(ONE_CHECK, "").replace("1.0.0", version)).unwrap())
    };
    assert_eq!(of_version("1.7.0").unwrap().call("f", "[1]", &Host::default()).unwrap(), "[1]");
    for version in ["2.0.0", "10.0.0"] {
        let reason = of_version(version).err().unwrap();
        assert!(reason.starts_with("it does not follow") && reason.contains(version), "{reason}");
    }
}

#[test]
fn only_a_location_or_a_limit_is_kept_of_an_error_that_could_quote_a_secret() {
    let kept = |code: &str, message: &str| {
        let host = Host { secret: true, ..Host::default() };
        run_faulty_check(&*load(&module(code)).unwrap(), message, &host).unwrap_err();
        host.kept_in_error.take()
    };
    let abort = "(call $abort (local.get $text) (local.get $length))";
    for (message, location) in [
        ("panicked at src/lib.rs:7:9: hunter2", Some("panicked at src/lib.rs:7:9")),
        ("at plugin.py:7: KeyError: hunter2", Some("at plugin.py:7")),
        ("at the key hunter2:7: wrong", None),
        ("at a:hunter2: wrong", None),
        ("hunter2: wrong", None),
    ] {
        assert_eq!(kept(abort, message).as_deref(), location);
    }
    assert_eq!(kept("(call $recurse)", "").unwrap(), "it overflowed its stack");
}
