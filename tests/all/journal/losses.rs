//! Faults in mid-traffic: admission goes on, earlier records stay, and the loss is a gap.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::*;
use crate::support::{Webhook, eventually, exchange};

fn start(folder: &TempDir, journal: &Path) -> Webhook {
    fs::write(folder.path().join("policy.yaml"), pod_policy("anything", "true")).unwrap();
    Webhook::start(folder.path(), &["--no-tls", "--policy=policy.yaml", &journal_flag(journal)])
}

fn review(number: usize) -> Value {
    let name = number.to_string();
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": name,
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": "CREATE",
        "namespace": "default",
        "name": name,
        "userInfo": {"username": "developer"},
        "object": pod(&name, &"x".repeat(2000)),
    }})
}

fn send(webhook: &Webhook, numbers: Range<usize>) {
    numbers.for_each(|number| assert_eq!(webhook.review(&review(number))["allowed"], true));
}

fn counted(webhook: &Webhook, what: &str) -> usize {
    let (metrics, series) = (webhook.probe("/metrics"), format!("celgate_journal_{what}_total "));
    metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
}

fn stop(mut webhook: Webhook) {
    webhook.signal("TERM");
    assert_eq!(webhook.exit_code(), Some(0));
}

/// Replays against a policy that denies all. Gives the exit code, the requests and the report.
fn recorded(journal: &Path, more: &[&str]) -> (i32, BTreeSet<usize>, Value) {
    let finished =
        replay(&pod_policy("nothing", "false"), &[&[&*journal_flag(journal)], more].concat());
    let report = finished.json();
    let number = |line: &String| line.rsplit(' ').next().unwrap().parse().unwrap();
    (finished.code.unwrap(), listed(&report, "newlyDenied").iter().map(number).collect(), report)
}

#[test]
fn a_sigkill_in_mid_traffic_is_a_gap_after_intact_records() {
    let folder = TempDir::new().unwrap();
    let journal = folder.path().join("journal");
    let mut webhook = start(&folder, &journal);
    let (answered, address) =
        (AtomicUsize::new(0), webhook.connect("webhook").peer_addr().unwrap());
    let try_send = |number| {
        let (body, mut reply) = (review(number).to_string(), String::new());
        let mut socket = std::net::TcpStream::connect(address).ok()?;
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        socket
            .write_all(format!("POST /validate HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())
            .ok()?;
        socket.read_to_string(&mut reply).ok().filter(|_| reply.contains(" 200 OK"))
    };
    let written = std::thread::scope(|scope| {
        scope.spawn(|| {
            while try_send(answered.load(Ordering::SeqCst)).is_some() {
                answered.fetch_add(1, Ordering::SeqCst);
            }
        });
        eventually("requests are recorded", || counted(&webhook, "recorded") >= 100);
        let written = counted(&webhook, "recorded");
        webhook.signal("KILL");
        written
    });
    assert_eq!(webhook.exit_code(), None);

    let (code, found, report) = recorded(&journal, &[]);
    assert!(found.len() >= written && found.iter().copied().eq(0..found.len()), "{found:?}");
    assert!(found.len() <= answered.into_inner() + 1);
    let [gap] = gaps(&report) else { panic!("{report}") };
    assert_eq!((code, &gap["cause"], &gap["to"]), (2, &json!("crash"), &Value::Null));
    assert_eq!(recorded(&journal, &["--allow-gaps"]).0, 1);
    assert_eq!(recorded(&journal, &["--until", gap["from"].as_str().unwrap()]).0, 1);

    let restarted = start(&folder, &journal);
    send(&restarted, 1_000_000..1_000_003);
    stop(restarted);
    let (code, all, report) = recorded(&journal, &[]);
    let [gap] = gaps(&report) else { panic!("{report}") };
    assert_eq!((code, &gap["cause"], all.len()), (2, &json!("crash"), found.len() + 3));
    let (code, later, _) = recorded(&journal, &["--since", gap["to"].as_str().unwrap()]);
    assert_eq!((code, later), (1, BTreeSet::from_iter(1_000_000..1_000_003)));
}

#[test]
fn a_request_that_got_no_verdict_is_a_gap_but_a_malformed_one_is_not() {
    let folder = TempDir::new().unwrap();
    let journal = folder.path().join("journal");
    let webhook = start(&folder, &journal);
    let post = |body: &str| {
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        let request = format!("POST /validate?timeout=0s HTTP/1.0\r\n{headers}\r\n\r\n{body}");
        exchange(webhook.connect("webhook"), &request)
    };
    assert!(post("{}").contains(" 400 "));
    let mut slow = review(0);
    slow["request"]["object"]["padding"] = vec![1; 500_000].into();
    eventually("a review times out", || post(&slow.to_string()).contains(" 504 "));
    stop(webhook);
    let (code, _, report) = recorded(&journal, &[]);
    let [gap] = gaps(&report) else { panic!("{report}") };
    assert_eq!((code, &gap["cause"], &gap["lost"]), (2, &json!("noVerdict"), &json!(1)));
}

/// A file system of 1 MiB, mounted in a namespace that lasts as long as this.
struct SmallDisk {
    holder: Child,
    path: PathBuf,
}

impl SmallDisk {
    fn mount(at: &Path) -> SmallDisk {
        fs::create_dir(at).unwrap();
        let script = r#"mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && exec cat"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(at);
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "a tmpfs could not be mounted in a user namespace; see stderr");
        SmallDisk { path: format!("/proc/{}/root{}", holder.id(), at.display()).into(), holder }
    }

    fn fill(&self) {
        let error = fs::write(self.path.join("ballast"), vec![0; 1 << 20]).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.path.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        let _ = self.holder.wait();
    }
}

/// Sends from `first` on until a request is recorded again. Gives the next number.
fn send_until_recorded(webhook: &Webhook, first: usize) -> usize {
    let (before, mut next) = (counted(webhook, "recorded"), first);
    eventually("the journal is written again", || {
        send(webhook, next..next + 1);
        next += 1;
        counted(webhook, "recorded") > before
    });
    next
}

#[test]
#[ignore = "needs user namespaces; use tests/run"]
fn a_full_disk_in_mid_traffic_is_a_gap_between_intact_records() {
    let folder = TempDir::new().unwrap();
    let disk = SmallDisk::mount(&folder.path().join("disk"));
    let journal = disk.path.join("journal");
    let webhook = start(&folder, &journal);
    send(&webhook, 0..50);
    eventually("they are recorded", || counted(&webhook, "recorded") == 50);
    disk.fill();
    send(&webhook, 50..150);
    let settled = || counted(&webhook, "recorded") + counted(&webhook, "lost");
    eventually("the loss is counted", || settled() == 150);
    assert!(webhook.logged("the journal has a gap", "cause").contains("No space left"));
    eventually("the loss shows while the disk is full", || recorded(&journal, &[]).0 == 2);

    disk.free();
    let sent = send_until_recorded(&webhook, 150);
    stop(webhook);
    let (code, found, report) = recorded(&journal, &[]);
    assert!(code == 2 && (0..50).chain([sent - 1]).all(|number| found.contains(&number)));
    assert!(gaps(&report).iter().all(|gap| gap["cause"] == "diskFull"), "{report}");
    let lost: u64 = gaps(&report).iter().map(|gap| gap["lost"].as_u64().unwrap()).sum();
    assert!(lost > 90 && found.len() + lost as usize == sent, "{lost} lost of {sent}");
}

#[test]
#[ignore = "needs user namespaces; use tests/run"]
fn a_disk_that_is_full_from_start_to_stop_hinders_no_admission_and_still_shows() {
    let folder = TempDir::new().unwrap();
    let disk = SmallDisk::mount(&folder.path().join("disk"));
    let journal = disk.path.join("journal");
    let webhook = start(&folder, &journal);
    send(&webhook, 0..3);
    stop(webhook);
    disk.fill();
    let webhook = start(&folder, &journal);
    send(&webhook, 3..6);
    stop(webhook);
    let (code, found, report) = recorded(&journal, &[]);
    assert_eq!((code, found), (2, BTreeSet::from_iter(0..3)));
    assert_eq!(gaps(&report).last().unwrap()["cause"], "crash");
}

#[test]
fn a_journal_that_cannot_be_kept_stops_the_start() {
    for (arguments, cause) in [
        ("--journal=Cargo.toml/journal", "cannot keep a journal in Cargo.toml/journal"),
        ("--journal=unused --journal-size=10Ki", "at least 1Mi"),
        ("--journal=unused --journal-size=lots", "such as 500Mi"),
        ("--journal=unused --journal-keep=secrets", "configmaps, env"),
        ("--journal-size=1Gi", "--journal <DIR>"),
    ] {
        let mut serve = celgate();
        serve.args(["serve", "--listen=127.0.0.1:0", "--pack=pod-security/baseline"]);
        assert_eq!(run(serve.args(arguments.split(' ')), "").failed_with(cause).code, Some(2));
    }
}
