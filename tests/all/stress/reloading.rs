//! Policies that never stop changing, under load.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::{env, fs, thread};

use serde_json::json;

use super::{MIB, Server, policy_on, review};
use crate::support::eventually;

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

/// `bench/soak` runs this over a million requests.
#[test]
fn every_answer_is_from_one_whole_set_and_memory_stays_flat() {
    let wanted = env::var("CELGATE_SOAK_REQUESTS").map_or(20_000, |it| it.parse().unwrap());
    let server = Server::start(&set(0));
    let (answered, newest) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let is_done = || answered.load(Relaxed) >= wanted && newest.load(Relaxed) >= FEWEST_RELOADS;
    let ask = |going_on: Weak<()>| {
        let (mut client, review, mut previous) = (server.connect(), review("Pod", "web"), 0);
        while going_on.strong_count() > 0 {
            let number = set_behind(&client.judge(&review)["warnings"].to_string());
            assert!(number >= previous, "set {number} came back after set {previous}");
            previous = number;
            newest.fetch_max(number, Relaxed);
            answered.fetch_add(1, Relaxed);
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
