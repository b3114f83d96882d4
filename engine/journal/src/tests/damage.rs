//! Damage costs only the records that it touches, and never goes unreported.

use super::*;
use crate::Time;
use crate::format::{Header, Record};
use crate::read::read_segment;

fn segment() -> Vec<u8> {
    let folder = Folder::new();
    let reviews = ["a", "b", "c"].map(|name| review("Pod", name, Value::Null));
    folder.record(&engine("true"), &State::default(), &reviews);
    folder.text().into_bytes()
}

fn read_bytes(bytes: &[u8]) -> (Vec<String>, Vec<Cause>) {
    let mut entries = Vec::new();
    let source = read_segment(bytes, &mut |entry| entries.push(entry)).unwrap();
    (names(&entries), causes(&Coverage::of(vec![source], Window::default())))
}

fn lines(segment: &[u8]) -> Vec<&[u8]> {
    segment.split_inclusive(|byte| *byte == b'\n').collect()
}

fn is_request(line: &[u8]) -> bool {
    line[9..].starts_with(br#"{"request""#)
}

#[test]
fn a_segment_that_is_torn_anywhere_keeps_every_whole_record() {
    let segment = segment();
    for length in 0..segment.len() - 1 {
        let whole = lines(&segment[..=length]).into_iter().filter(|line| line.ends_with(b"\n"));
        let (names, causes) = read_bytes(&segment[..length]);
        assert_eq!(names, ["a", "b", "c"][..whole.filter(|line| is_request(line)).count()]);
        assert_eq!(causes, [Cause::Crash], "at {length}");
    }
    assert_eq!(read_bytes(&segment).1, []);
}

#[test]
fn a_changed_byte_is_a_gap_and_costs_at_most_the_records_beside_it() {
    let segment = segment();
    let mut random = fastrand::Rng::with_seed(7);
    for offset in 0..segment.len() {
        let mut changed = segment.clone();
        changed[offset] ^= random.u8(1..);
        let (names, causes) = read_bytes(&changed);
        let least = if segment[offset] == b'\n' { 1 } else { 2 };
        assert!(names.len() >= least && !causes.is_empty(), "at {offset}: {names:?} {causes:?}");
    }
}

#[test]
fn a_record_that_was_removed_whole_is_missed_by_the_next_watermark() {
    let segment = segment();
    let mut lines = lines(&segment);
    lines.remove(lines.iter().position(|line| is_request(line)).unwrap());
    let (names, causes) = read_bytes(&lines.concat());
    assert_eq!((names, causes), (vec!["b".to_owned(), "c".to_owned()], vec![Cause::Damage]));
}

#[test]
fn any_missing_segment_is_a_gap() {
    let folder = Folder::new();
    let journal = folder.open();
    (0..9).for_each(|_| send(&journal, "a", 20_000));
    journal.close();
    let segments = folder.segments();
    let aside = folder.path().join("aside");
    assert_eq!(segments.len(), 3);
    for (segment, cause) in segments.iter().zip([Cause::Damage, Cause::Damage, Cause::Crash]) {
        fs::rename(segment, &aside).unwrap();
        let (entries, coverage) = folder.read();
        assert_eq!((entries.len(), causes(&coverage)), (6, vec![cause]));
        fs::rename(&aside, segment).unwrap();
    }
}

#[test]
fn a_later_version_is_refused_by_name() {
    let header = Header {
        version: 2,
        replica: String::new(),
        started: Time::now(),
        before: 0,
        rotated: None,
    };
    let error = read_segment(&Record::Segment(header).to_line(), &mut drop).unwrap_err();
    assert_eq!(error.to_string(), "it is a journal of version 2, and this celgate reads version 1");
}
