//! Changed files: first through the server, then poll by poll.

use std::fs;
use std::path::{Path, PathBuf};

use celgate::Diagnostic;
use tempfile::TempDir;

use super::fixture::{Fixture, config, eventually, policy_against};
use crate::reload::{Poller, Reloadable};

#[tokio::test]
async fn added_edited_and_deleted_files_take_effect() {
    let fixture = Fixture::start(config());
    fs::write(fixture.file("more.yaml"), policy_against("one")).unwrap();
    eventually(async || !fixture.allows("one").await).await;
    fs::write(fixture.file("more.yaml"), policy_against("two")).unwrap();
    eventually(async || fixture.allows("one").await && !fixture.allows("two").await).await;
    fs::remove_file(fixture.file("more.yaml")).unwrap();
    eventually(async || fixture.allows("two").await).await;
    assert!(!fixture.allows("bad").await);
}

#[tokio::test]
async fn the_last_good_set_stays_whole_while_the_new_one_is_broken_or_gone() {
    let fixture = Fixture::start(config());
    fs::write(fixture.file("broken.yaml"), policy_against("x").replace("!=", "!!")).unwrap();
    fs::write(fixture.file("policy.yaml"), policy_against("new")).unwrap();
    fixture.await_metric("celgate_stale{source=\"policies\"} 1").await;
    assert!(!fixture.allows("bad").await && fixture.allows("new").await);
    fixture.ops("/readyz").await.assert_is(200, "ok");

    fs::remove_file(fixture.file("broken.yaml")).unwrap();
    fixture.await_metric("celgate_stale{source=\"policies\"} 0").await;
    assert!(fixture.allows("bad").await && !fixture.allows("new").await);

    fs::remove_dir_all(fixture.folder.path()).unwrap();
    fixture.await_metric("celgate_stale{source=\"policies\"} 1").await;
    assert!(!fixture.allows("new").await);
}

#[cfg(unix)]
#[tokio::test]
async fn a_mounted_volume_is_followed_through_swaps_that_rename_its_files() {
    use super::fixture::mount;

    let folder = TempDir::new().unwrap();
    let bad = policy_against("bad");
    mount(folder.path(), "0", &[("0.yaml", &bad)]);
    let fixture = Fixture::on(folder, config()).unwrap();
    for round in 1..=5 {
        let version = round.to_string();
        let name = format!("pod-{round}");
        let files = [("fixed.yaml", &*policy_against(&name)), (&format!("{round}.yaml"), &bad)];
        mount(fixture.folder.path(), &version, &files);
        eventually(async || {
            assert!(!fixture.allows("bad").await, "half a set came into force");
            !fixture.allows(&name).await
        })
        .await;
    }
}

#[test]
fn a_broken_set_stops_the_start() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("policy.yaml"), policy_against("x").replace("!=", "!!")).unwrap();
    let error = Fixture::on(folder, config()).err().unwrap().to_string();
    assert!(error.contains("policy.yaml:8:"), "{error}");
}

impl Reloadable for String {
    const SOURCE: &'static str = "text";

    fn on_loaded(&self) {}
}

/// Creates a poller for one file that holds "first". Each load reads the file and then calls
/// `also`, which returns whether the load succeeds.
fn poller(
    mut also: impl FnMut(&Path, &str) -> bool + Send + 'static,
) -> (Poller<String>, PathBuf, TempDir) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("watched.yaml");
    fs::write(&file, "first").unwrap();
    let path = file.clone();
    let load = move |_: Option<&String>| {
        let text = fs::read_to_string(&path).unwrap();
        if also(&path, &text) { Ok(text) } else { Err(vec![Diagnostic::error("refused")]) }
    };
    (Poller::start(vec![file.clone()], Box::new(load)).unwrap(), file, folder)
}

/// Polls `count` times. Returns the current value and the error messages of those polls.
fn after_polls(poller: &mut Poller<String>, count: usize) -> (String, String) {
    let errors = (0..count).filter_map(|_| poller.poll()?.err()).flatten();
    let errors = errors.map(|error| error.message).collect();
    (poller.current.load().to_string(), errors)
}

#[test]
fn a_file_that_is_still_growing_is_not_loaded() {
    let (mut poller, file, _folder) = poller(|_, _| true);
    for text in ["s", "sec", "second"] {
        fs::write(&file, text).unwrap();
        assert_eq!(after_polls(&mut poller, 1).0, "first");
    }
    assert_eq!(after_polls(&mut poller, 1).0, "second");
    assert!(poller.poll().is_none(), "unchanged files were loaded again");
}

#[test]
fn a_load_during_which_the_files_changed_is_thrown_away() {
    let (mut poller, file, _folder) =
        poller(|file, text| text == "whole" || fs::write(file, "whole").is_ok());
    assert_eq!(after_polls(&mut poller, 0).0, "whole");
    fs::write(&file, "half").unwrap();
    for _ in 0..4 {
        assert_eq!(after_polls(&mut poller, 1), ("whole".into(), String::new()));
    }
}

#[test]
fn a_file_that_was_emptied_does_not_drop_its_policies() {
    let (mut poller, file, _folder) = poller(|_, _| true);
    fs::write(&file, "").unwrap();
    let (current, errors) = after_polls(&mut poller, 2);
    assert_eq!(current, "first");
    assert!(errors.contains("watched.yaml is now empty"), "{errors}");
}

#[test]
fn a_failed_load_is_reported_once_and_tried_again_later() {
    let mut succeeds = [true, false, true].into_iter();
    let (mut poller, file, _folder) = poller(move |_, _| succeeds.next().unwrap());
    fs::write(&file, "second").unwrap();
    assert_eq!(after_polls(&mut poller, 100), ("first".into(), "refused".into()));
    assert_eq!(after_polls(&mut poller, 200), ("second".into(), String::new()));
}

#[test]
fn a_panic_in_a_load_is_a_failed_load() {
    let (mut poller, file, _folder) = poller(|_, text| text != "second" || panic!("on purpose"));
    fs::write(&file, "second").unwrap();
    assert!(after_polls(&mut poller, 2).1.contains("failed while loading"));
    fs::write(&file, "third").unwrap();
    assert_eq!(after_polls(&mut poller, 2).0, "third");
}

#[test]
fn standard_input_is_refused_since_it_cannot_be_read_twice() {
    let poller = Poller::<String>::start(vec!["-".into()], Box::new(|_| Ok(String::new())));
    assert!(poller.err().unwrap()[0].message.contains("- cannot be reloaded"));
}
