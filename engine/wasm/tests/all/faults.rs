//! Whatever a guest does is that call's error, and the next call works.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use celgate_wasm::Loader;

use crate::support::{Host, LOADER, ONE_CHECK, PASS, guest, load, load_with, run_faulty_check};

const LOOK_UP: &str = "(call $list (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) \
                       (i32.const 0) (i32.const 0) (i32.const 16))";

/// The error that running `code` in a guest causes.
fn reason_for(code: &str, request: &str, host: impl Fn() -> Host) -> String {
    let plugin = load(&guest(ONE_CHECK, code)).unwrap();
    let reason = run_faulty_check(&*plugin, request, &host()).unwrap_err();
    assert_eq!(plugin.check("probe", "{}", PASS, &Host::default()), Ok(vec![]));
    reason
}

fn reason(code: &str) -> String {
    reason_for(code, "{}", Host::default)
}

fn host_with_short_deadline() -> Host {
    Host { deadline: Instant::now() + Duration::from_millis(200), ..Host::default() }
}

#[test]
fn a_loop_runs_out_of_time() {
    for code in
        ["(loop (br 0))", &format!("(loop {LOOK_UP} (global.set $heap (i32.const 1024)) (br 0))")]
    {
        let reason = reason_for(code, "{}", host_with_short_deadline);
        assert!(reason.starts_with("it ran out of time"), "{reason}");
    }
}

#[test]
fn nothing_starts_once_the_shared_deadline_has_passed() {
    let late = || Host { deadline: Instant::now(), ..Host::default() };
    assert_eq!(reason_for("", "{}", late), "it ran out of time before it could start");
}

#[test]
fn a_guest_over_its_memory_limit_is_stopped_even_if_it_would_carry_on() {
    let hog = "(loop (br_if 0 (i32.ne (memory.grow (i32.const 16)) (i32.const -1))))";
    assert_eq!(reason(hog), "it needs more memory than its limit of 64Mi");
    let table_hog = "(drop (table.grow $table (ref.null func) (i32.const 1000000)))";
    assert_eq!(reason(table_hog), "it needs a table of over 200000 elements");
}

#[test]
fn the_memory_limit_is_the_documents() {
    let module = guest(ONE_CHECK, "(drop (memory.grow (i32.const 2000)))");
    let with_limit = |bytes| load_with(&LOADER, &module, |spec| spec.memory_bytes = bytes);
    assert_eq!(
        run_faulty_check(&*with_limit(128 << 20).unwrap(), "{}", &Host::default()),
        Ok(vec![])
    );
    assert_eq!(with_limit(1 << 20).err().unwrap(), "it needs more memory than its limit of 1Mi");
}

#[test]
fn a_stack_overflow_is_caught_even_on_a_small_thread() {
    let plugin = load(&guest(ONE_CHECK, "(call $recurse)")).unwrap();
    let thread = thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let overflow = run_faulty_check(&*plugin, "{}", &Host::default());
        (overflow, plugin.check("probe", "{}", PASS, &Host::default()))
    });
    let expected = (Err("it overflowed its stack".to_owned()), Ok(vec![]));
    assert_eq!(thread.unwrap().join().unwrap(), expected);
}

#[test]
fn a_trap_is_named() {
    assert!(reason("(unreachable)").contains("`unreachable` instruction"));
    let stray = "(drop (i32.load (i32.const -8)))";
    assert_eq!(reason(stray), "it overflowed its stack or reached outside its memory");
}

#[test]
fn a_guests_own_message_is_kept_to_one_short_line() {
    let abort = "(call $abort (local.get $text) (local.get $length))";
    let error = "(return (call $result (i32.const 1) (local.get $text) (local.get $length)))";
    for code in [abort, error] {
        assert_eq!(reason_for(code, "oh\n\x1b[2J", Host::default), r"oh\n\u{1b}[2J");
        assert_eq!(reason_for(code, &"é".repeat(5000), Host::default), "é".repeat(1024) + "…");
    }
}

#[test]
fn an_oversized_or_unreadable_answer_is_refused() {
    let answer = |address: i32, length: i32| {
        format!("(return (call $result (i32.const 0) (i32.const {address}) (i32.const {length})))")
    };
    assert_eq!(reason(&answer(0, 1_048_577)), "its answer has 1048577 bytes; the limit is 1 MiB");
    assert!(reason(&answer(-16, 8)).contains("out of bounds"));
    let not_text = format!("(i32.store (i32.const 32) (i32.const -1)) {}", answer(32, 4));
    assert!(reason(&not_text).contains("invalid utf-8"));
}

#[test]
fn a_malformed_answer_is_no_pass() {
    let plugin = load(&guest(ONE_CHECK, "")).unwrap();
    for (answer, cause) in [
        ("", "expected a JSON object"),
        ("[[]]", "expected a JSON object"),
        ("{}", "missing field `findings`"),
        (r#"{"findings": null}"#, "invalid type: null"),
        (r#"{"findings": [{}]}"#, "missing field `message`"),
        (r#"{"findings": [{"message": "m"}], "findings": []}"#, "duplicate field"),
        (r#"{"findings": []} x"#, "trailing characters"),
    ] {
        let reason = plugin.check("probe", "{}", answer, &Host::default()).unwrap_err();
        assert!(reason.starts_with(&format!("its answer is malformed: {cause}")), "{reason}");
    }
    let reason = plugin.call("echo", "[1,", &Host::default()).unwrap_err();
    assert!(reason.starts_with("its answer is malformed: EOF"), "{reason}");
    let reason = plugin.call("echo", &format!("{:?}", "a".repeat(1 << 20)), &Host::default());
    assert!(reason.unwrap_err().ends_with("the limit is 1 MiB"));
}

#[test]
fn a_refused_lookup_ends_the_call() {
    let refusing = || Host { found: Err("Secret is not listed".to_owned()), ..Host::default() };
    assert_eq!(reason_for(LOOK_UP, "{}", refusing), "Secret is not listed");
    let reason = load(&guest(ONE_CHECK, "")).unwrap().validate_settings("probe", "{}");
    assert_eq!(reason.unwrap_err(), "it cannot look anything up while a policy loads");
}

#[test]
fn nothing_passes_from_one_call_to_the_next() {
    // Marks its data, its first pages and pages that it adds, and crashes on finding a mark.
    let marks = [99, 70_000, 3_000_000].map(|address| {
        format!(
            "(if (i32.load8_u (i32.const {address})) (then (unreachable)))
             (i32.store8 (i32.const {address}) (i32.const 1))"
        )
    });
    let code = format!("(drop (memory.grow (i32.const 32))) {}", marks.concat());
    let plugin = load(&guest(ONE_CHECK, &code)).unwrap();
    for _ in 0..200 {
        assert_eq!(run_faulty_check(&*plugin, "{}", &Host::default()), Ok(vec![]));
    }
}

#[test]
fn more_calls_than_the_pool_holds_wait_their_turn() {
    const CALLS: usize = 150;
    let plugin = load_with(&Loader::with_cache(None), &guest(ONE_CHECK, LOOK_UP), |_| {}).unwrap();
    let (start, counts) = (Barrier::new(CALLS), Arc::new([const { AtomicUsize::new(0) }; 2]));
    let call = || {
        let counts = counts.clone();
        let pause = Box::new(move || {
            let [inside, most] = &*counts;
            most.fetch_max(inside.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            thread::sleep(Duration::from_millis(50));
            inside.fetch_sub(1, Ordering::SeqCst);
        });
        start.wait();
        assert_eq!(
            run_faulty_check(&*plugin, "{}", &Host { pause, ..Host::default() }),
            Ok(vec![])
        );
    };
    thread::scope(|scope| (0..CALLS).for_each(|_| drop(scope.spawn(call))));
    assert!((2..=64).contains(&counts[1].load(Ordering::SeqCst)), "{counts:?}");
}
