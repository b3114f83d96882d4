//! Every way to lose a request leaves a gap, and nothing else does.

use super::*;
use crate::{Ending, Registration, Time};

fn run(folder: &Folder, names: &[&str]) {
    let journal = folder.open();
    names.iter().for_each(|name| send(&journal, name, 0));
    journal.close();
}

fn since(time: Option<Time>) -> Window {
    Window { since: time, until: None }
}

#[test]
#[cfg(unix)]
fn a_whole_run_has_no_gap_and_only_its_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new();
    let reviews = ["a", "b"].map(|name| review("Pod", name, Value::Null));
    folder.record(&engine("object.metadata.name == 'a'"), &State::default(), &reviews);
    let (entries, coverage) = folder.read();
    assert_eq!(names(&entries), ["a", "b"]);
    assert!(entries[0].allowed() && !entries[1].allowed());
    assert_eq!(entries[1].violations()[0].policy, "p");
    assert_eq!((causes(&coverage), coverage.sources[0].ending), (vec![], Ending::Stopped));

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let segment = &folder.segments()[0];
    assert_eq!((mode(folder.path()), mode(segment)), (0o700, 0o600));
    fs::set_permissions(segment, fs::Permissions::from_mode(0o660)).unwrap();
    folder.open().close();
    assert_eq!(mode(segment), 0o600);
    assert_eq!(causes(&folder.read().1), [], "a run that never served covers and loses nothing");
}

#[test]
fn a_running_journal_is_covered_up_to_its_watermark_and_a_copy_of_it_is_cut() {
    let (folder, copy) = (Folder::new(), Folder::new());
    let journal = folder.open();
    send(&journal, "a", 0);
    eventually(|| {
        let (entries, coverage) = folder.read();
        entries.first().is_some_and(|entry| coverage.window.until > Some(entry.time()))
    });
    let (_, coverage) = folder.read();
    assert_eq!((causes(&coverage), coverage.sources[0].ending), (vec![], Ending::Running));
    let later = Window { since: None, until: Some(Time::now().plus(Duration::from_secs(3600))) };
    assert_eq!(causes(&read(&[&folder], later).1), [Cause::Unwritten]);

    let segment = &folder.segments()[0];
    fs::create_dir(copy.path()).unwrap();
    fs::copy(segment, copy.path().join(segment.file_name().unwrap())).unwrap();
    let (_, coverage) = copy.read();
    assert_eq!((causes(&coverage), coverage.gaps[0].to), (vec![Cause::Crash], None));
    let before = Window { since: None, until: coverage.gaps[0].from };
    assert_eq!(causes(&read(&[&copy], before).1), []);

    journal.close();
    let (entries, coverage) = read(&[&copy, &folder, &folder], Window::default());
    assert_eq!((names(&entries), causes(&coverage)), (vec!["a".to_owned()], vec![]));
}

#[test]
fn downtime_is_a_gap_unless_another_replica_was_up() {
    let (restarted, steady) = (Folder::new(), Folder::new());
    let other = steady.open();
    send(&other, "x", 0);
    run(&restarted, &["a"]);
    run(&restarted, &["b"]);
    other.close();

    let (entries, alone) = restarted.read();
    assert_eq!(causes(&alone), [Cause::Downtime]);
    assert!(Some(entries[0].time()) < alone.gaps[0].from);
    assert!(alone.gaps[0].to < Some(entries[1].time()));
    assert_eq!(causes(&read(&[&restarted], since(alone.gaps[0].to)).1), []);
    let (entries, together) = read(&[&restarted, &steady], Window::default());
    assert_eq!((entries.len(), causes(&together)), (3, vec![]));

    let (first, last) = together.window.since.zip(together.window.until).unwrap();
    let (earlier, later) = (Some(first.minus(Time::TICK)), Some(last.plus(Time::TICK)));
    for (since, until) in [(earlier, None), (None, earlier), (later, None), (None, later)] {
        let (_, beyond) = read(&[&steady], Window { since, until });
        assert_eq!(causes(&beyond), [Cause::Downtime], "{since:?} {until:?}");
    }
}

#[test]
fn what_the_queue_or_the_cap_cannot_hold_is_counted() {
    let mut folder = Folder::new();
    folder.settings.queue_bytes = 1 << 20;
    let journal = folder.open();
    send(&journal, "a", 0);
    send(&journal, "over-the-cap", 500_000);
    send(&journal, "over-the-queue", 2 << 20);
    send(&journal, "again", 2 << 20);
    journal.record_no_verdict();
    send(&journal, "over-a-segment", 100_000);
    journal.close();

    let (entries, coverage) = folder.read();
    assert_eq!(names(&entries), ["a", "over-a-segment"]);
    for (cause, count) in [(Cause::TooLarge, 1), (Cause::QueueFull, 2), (Cause::NoVerdict, 1)] {
        let gaps = coverage.gaps.iter().filter(|gap| gap.cause == cause);
        assert_eq!(gaps.map(|gap| gap.lost.unwrap()).sum::<u64>(), count, "{cause:?}");
    }
    assert_eq!(causes(&read(&[&folder], since(Some(entries[1].time()))).1), []);
}

#[test]
fn each_request_of_a_flood_is_recorded_or_counted_as_lost() {
    let mut folder = Folder::new();
    folder.settings.queue_bytes = 20_000;
    folder.settings.most_bytes = 16 << 20;
    let journal = folder.open();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..500).for_each(|_| send(&journal, "a", 0)));
        }
    });
    journal.close();
    let (entries, coverage) = folder.read();
    assert!(coverage.gaps.iter().all(|gap| gap.cause == Cause::QueueFull), "{coverage:?}");
    let lost: u64 = coverage.gaps.iter().map(|gap| gap.lost.unwrap()).sum();
    assert_eq!(entries.len() as u64 + lost, 2000);
}

#[test]
fn rotation_keeps_to_the_cap_and_leaves_a_gap_up_to_what_is_left() {
    let folder = Folder::new();
    run(&folder, &["of-an-earlier-run"]);
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    let journal = folder.open();
    (0..150).for_each(|index| send(&journal, &index.to_string(), 20_000));
    eventually(|| folder.read().0.last().is_some_and(|last| last.summary().name == "149"));
    send(&journal, "150", 0);
    journal.close();

    assert!((700_000..=1 << 20).contains(&folder.text().len()), "{}", folder.text().len());
    assert!(folder.path().join("notes.txt").exists());
    let (entries, coverage) = folder.read();
    let newest = Vec::from_iter((151 - entries.len()..151).map(|index| index.to_string()));
    assert_eq!(names(&entries), newest);
    assert_eq!((causes(&coverage), coverage.gaps[0].from), (vec![Cause::Rotation], None));
    assert_eq!(causes(&read(&[&folder], since(coverage.gaps[0].to)).1), []);
}

#[test]
fn replicas_that_share_a_folder_share_its_cap_and_spare_each_other_s_open_segment() {
    let folder = Folder::new();
    let (quiet, busy) = (folder.open(), folder.open());
    send(&quiet, "quiet", 0);
    (0..100).for_each(|_| send(&busy, "busy", 20_000));
    busy.close();
    quiet.close();
    assert!(folder.text().len() <= 1 << 20);
    let (entries, coverage) = folder.read();
    assert_eq!(names(&entries)[0], "quiet");
    assert!(causes(&coverage).contains(&Cause::Rotation));
}

#[test]
fn a_folder_that_is_deleted_under_the_writer_comes_back_with_a_gap() {
    let folder = Folder::new();
    let journal = folder.open();
    send(&journal, "a", 0);
    eventually(|| folder.read().0.len() == 1);
    fs::remove_dir_all(folder.path()).unwrap();
    eventually(|| {
        send(&journal, "b", 0);
        folder.path().exists()
    });
    journal.close();
    assert_eq!(causes(&folder.read().1)[0], Cause::Damage);
}

#[test]
fn what_the_webhook_was_registered_for_is_known_for_each_time() {
    let folder = Folder::new();
    let journal = folder.open();
    let pods = Engine::builder().pack("pod-security/baseline").build().unwrap();
    for engine in [pods, engine("true")] {
        journal.record_registration(&engine);
        send(&journal, "a", 0);
    }
    journal.close();

    let (entries, whole) = folder.read();
    let early = read(&[&folder], Window { since: None, until: Some(entries[0].time()) }).1;
    let late = read(&[&folder], since(Some(entries[1].time()))).1;
    let of = |resource| [&early, &whole, &late].map(|it| it.registration("", resource, "CREATE"));
    assert_eq!(of("pods"), [Registration::Always; 3]);
    assert_eq!(of("services"), [Registration::Never, Registration::Partly, Registration::Always]);
    assert_eq!(of("pods/eviction"), [Registration::Never; 3]);
}
