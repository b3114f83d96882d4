//! Policies that never stop changing, under load.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::{env, fs, thread};

use serde_json::json;
use tempfile::TempDir;

use super::{MIB, Server, document, policy_on, review};
use crate::support::{MixedRequest, MixedWorkload, eventually, guest};

const FEWEST_RELOADS: usize = 16;

/// Three policies that warn of every Pod with the set's number, among enough others for a leaked set
/// to show. No name or expression is in two sets.
fn set(number: usize) -> String {
    String::from_iter((0..300).map(|index| {
        let expression = format!("object.metadata.name.matches('^[a-z]{{9}}-{number}-{index}$')");
        let rule = json!({"expression": expression, "message": format!("set <{number}>"), "action": "Warn"});
        let resource = if index % 100 == 0 { "pods" } else { "services" };
        policy_on(resource, &format!("p-{number}-{index}"), json!([rule]))
    }))
}

/// The number of the set that answered, once it is known to be one whole set.
fn set_behind(message: &str) -> usize {
    let numbers = message.split("set <").skip(1).map(|rest| rest.split('>').next().unwrap());
    let numbers = Vec::from_iter(numbers);
    assert_eq!(numbers, [numbers[0]; 3], "{message}");
    numbers[0].parse().unwrap()
}

#[test]
fn every_answer_is_from_one_whole_set_and_memory_stays_flat() {
    let review = review("Pod", "web").parse().unwrap();
    let request = MixedRequest { path: "/validate".to_owned(), review, is_allowed: true };
    soak(&Server::start(&set(0)), &[request], 20_000);
}

#[test]
fn the_same_holds_under_the_mixed_workload_with_a_journal() {
    let folder = TempDir::new().unwrap();
    let mixed = MixedWorkload::write(folder.path());
    let plugin = folder.path().join("plugin.yaml");
    let check = json!([{"plugin": {"name": "guest", "check": "pass"}}]);
    let source = json!({"source": "guest.wasm"});
    fs::write(folder.path().join("guest.wasm"), guest::module(1)).unwrap();
    fs::write(&plugin, document("Plugin", "guest", source) + &policy_on("pods", "plugin", check))
        .unwrap();

    let mut flags =
        vec!["--journal=journal", "--journal-size=16Mi", "-p", plugin.to_str().unwrap()];
    for (flag, values) in
        [("-p", &mixed.files), ("--pack", &mixed.packs), ("--state", &mixed.state)]
    {
        flags.extend(values.iter().flat_map(|value| [flag, value]));
    }
    soak(&Server::start_with(&set(0), &flags), &mixed.requests, 2_000);
}

/// Sends `requests` in turn while the sets change. `bench/soak` makes their number a million.
fn soak(server: &Server, requests: &[MixedRequest], usual_number: usize) {
    let wanted = env::var("CELGATE_SOAK_REQUESTS").map_or(usual_number, |it| it.parse().unwrap());
    let bodies = Vec::from_iter(requests.iter().map(|it| (it, it.review.to_string())));
    let (answered, newest) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let is_done = || answered.load(Relaxed) >= wanted && newest.load(Relaxed) >= FEWEST_RELOADS;
    let ask = |going_on: Weak<()>| {
        let (mut client, mut previous) = (server.connect(), 0);
        for (request, body) in bodies.iter().cycle().take_while(|_| going_on.strong_count() > 0) {
            let response = client.post(&request.path, body);
            answered.fetch_add(1, Relaxed);
            assert_eq!(response["allowed"], request.is_allowed, "{response}");
            assert_eq!(response["patch"].is_string(), request.path == "/mutate", "{response}");
            if request.path != "/validate" || request.object()["kind"] != "Pod" {
                continue;
            }
            let number = set_behind(&response["warnings"].to_string());
            assert!(number >= previous, "set {number} came back after set {previous}");
            previous = number;
            newest.fetch_max(number, Relaxed);
        }
    };
    let mut memory = Vec::new();
    thread::scope(|scope| {
        // The clients stop when this is dropped, as it also is by a failure.
        let going_on = Arc::new(());
        let clients = [(); 2].map(|()| Arc::downgrade(&going_on)).map(|it| scope.spawn(|| ask(it)));
        let has_ended = || clients.iter().any(|client| client.is_finished());
        for number in (1..).take_while(|_| !is_done() && !has_ended()) {
            let [draft, file] = [".draft", "policies.yaml"].map(|it| server.folder.path().join(it));
            fs::write(&draft, set(number)).unwrap();
            fs::rename(draft, file).unwrap();
            eventually("the new set answers", || newest.load(Relaxed) == number || has_ended());
            memory.push(server.webhook.bytes_of("VmRSS"));
        }
    });

    // The allocator gives memory back in its own time, so the low points are what a leak raises.
    let quarter = memory.len() / 4;
    let lowest = |samples: &[usize]| samples.iter().min().unwrap() / MIB;
    let (early, late) = (lowest(&memory[quarter..2 * quarter]), lowest(&memory[3 * quarter..]));
    let reloads = memory.len();
    println!("{answered:?} requests, {reloads} reloads: {early} MiB early, {late} MiB late");
    assert!(late <= early + 10, "{memory:?}");
}
