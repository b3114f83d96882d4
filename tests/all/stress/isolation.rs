//! One request, plugin, file or log reader does not take the server down for the others.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::thread;

use super::*;
use crate::support::{KillOnDrop, celgate, eventually, run};

#[test]
fn explaining_many_denials_at_once_stays_within_the_memory_limit() {
    let unique = "dyn(object).data.all(a, dyn(object).data.exists_one(b, a.name == b.name))";
    let server = Server::start(&policy_on("pods", "unique", json!([{"expression": unique}])));
    let names = (0..1000)
        .map(|index| json!({"name": format!("V{}", if index == 999 { 120 } else { index })}));
    let review = review("Pod", "web").replace("\"DATA\"", &Value::from_iter(names).to_string());
    let mut clients = Vec::from_iter((0..40).map(|_| server.connect()));
    clients.iter_mut().for_each(|client| client.send(&review));
    let answers = Vec::from_iter(clients.iter_mut().map(|client| client.receive().1));
    assert!(answers.iter().any(|answer| answer.contains("data[120]")), "{answers:?}");
    assert!(answers.iter().all(|answer| !answer.contains(r#""allowed":true"#)));
    server.webhook.assert_peak_under(512 * MIB);
}

#[test]
fn a_plugin_that_spins_under_audit_denies_nothing() {
    let using = |name: &str, check: &str, action: &str| {
        policy_on(
            "pods",
            name,
            json!([{"plugin": {"name": "guest", "check": check}, "action": action}]),
        )
    };
    let plugin = document("Plugin", "guest", json!({"source": "guest.wasm"}));
    let server =
        Server::start(&(plugin + &using("a", "spin", "Audit") + &using("b", "pass", "Deny")));
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| {
                let response = server.connect().judge(&review("Pod", "web"));
                assert_eq!(response["allowed"], true, "{response}");
            });
        }
    });
}

#[test]
fn denials_go_on_while_nobody_reads_the_log() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("p.yaml"), cheap_policy()).unwrap();
    let mut command = celgate();
    command.args([
        "serve",
        "--no-tls",
        "-p=p.yaml",
        "--listen=127.0.0.1:0",
        "--ops-listen=127.0.0.1:0",
    ]);
    let mut process =
        KillOnDrop(command.current_dir(&folder).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let listening = log.find(|line| line.contains("listening")).unwrap();
    let (before, _) = listening.split_once("/validate").unwrap();
    let mut client = Client::connect(before.rsplit('/').next().unwrap().parse().unwrap());
    for _ in 0..12_000 {
        assert_eq!(client.judge(&review("Pod", "bad"))["allowed"], false);
    }
    let reader = thread::spawn(move || log.any(|line| line.contains("log lines were dropped")));
    eventually("the loss is logged", || reader.is_finished());
    assert!(reader.join().unwrap());
}

#[test]
fn a_pipe_or_a_dangling_link_drops_no_policy_and_ends_no_reloading() {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    ["policies", "team"].into_iter().for_each(|name| fs::create_dir(path(name)).unwrap());
    fs::write(path("team/p.yaml"), cheap_policy()).unwrap();
    fs::write(
        path("policies/other.yaml"),
        policy_on("services", "other", json!([{"expression": "true"}])),
    )
    .unwrap();
    symlink("../team", path("policies/team")).unwrap();
    let webhook = Webhook::start(folder.path(), &["--no-tls", "-p", "policies"]);
    let allows = |name| {
        webhook.review(&serde_json::from_str(&review("Pod", name)).unwrap())["allowed"] == true
    };

    fs::rename(path("team"), path("moved")).unwrap();
    webhook.await_line("a link to ../team");
    assert!(!allows("bad"));
    run(Command::new("mkfifo").arg(path("policies/x.yaml")), "").succeeded();
    fs::rename(path("moved"), path("team")).unwrap();
    webhook.await_line("it is not a regular file");
    assert!(!allows("bad"));

    fs::remove_file(path("policies/x.yaml")).unwrap();
    fs::write(path("team/p.yaml"), cheap_policy().replace("'bad'", "'odd'")).unwrap();
    eventually("the edit is in force", || !allows("odd"));
}
