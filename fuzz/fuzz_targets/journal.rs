//! Any bytes as a journal's segment and as an audit log, whose requests are then replayed.
#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use celgate::State;
use celgate_fuzz::{ENGINE, assert_answers};
use celgate_journal::{Coverage, Entry, Window, read_audit_log, read_journals};

static SEGMENT: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::temp_dir().join(format!("20300101T000000Z-{:08x}-000000.journal", std::process::id()))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The input is also tried with checksums added, since a fuzzer would never guess one.
    let with_checksum =
        |line| [format!("{:08x} ", crc32fast::hash(line)).as_bytes(), line, b"\n"].concat();
    let summed = Vec::from_iter(bytes.split(|byte| *byte == b'\n').flat_map(with_checksum));
    let mut sources = Vec::from_iter(read_audit_log("log", bytes, &["privileged"], &mut replay));
    for segment in [bytes, &summed] {
        fs::write(&*SEGMENT, segment).unwrap();
        sources.extend(read_journals(&[SEGMENT.clone()], &mut replay).unwrap_or_default());
        fs::remove_file(&*SEGMENT).unwrap();
    }
    let coverage = Coverage::of(sources, Window::default());
    coverage.registration("", "pods", "CREATE");
});

fn replay(entry: Entry) {
    entry.summary();
    entry.time().to_string();
    if let Ok((decision, _)) = entry.judge(&ENGINE, &State::default(), None) {
        assert_answers(&decision);
    }
}
