//! What a guest can write to the log.

use std::fs::{self, File};

use tracing_subscriber::prelude::*;

use crate::support::{Host, ONE_CHECK, guest, load, run_faulty_check};

#[test]
fn logs_are_bounded_and_never_follow_a_secret() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = tracing_subscriber::fmt::layer().with_writer(File::create(&file).unwrap());
    // A subscriber for one thread would race with the other tests, which log without one.
    tracing_subscriber::registry().with(lines).init();
    let chatter = "(call $log (i32.const 2) (local.get $text) (local.get $length))".repeat(30);
    let plugin = load(&guest(ONE_CHECK, &chatter)).unwrap();

    run_faulty_check(&*plugin, "hunter2", &Host { secret: true, ..Host::default() }).unwrap();
    run_faulty_check(&*plugin, &format!("chatter\n{}", "x".repeat(5000)), &Host::default())
        .unwrap();

    let log = fs::read_to_string(&file).unwrap();
    assert!(!log.contains("hunter2"), "{log}");
    let line = format!(r#"chatter\n{}… plugin="tested""#, "x".repeat(1016));
    assert_eq!(
        log.lines().filter(|text| text.contains("WARN") && text.ends_with(&line)).count(),
        20
    );
    assert_eq!(log.matches("the rest are dropped").count(), 1);
}
