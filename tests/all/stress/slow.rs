//! Cheap requests are answered while more slow ones are running than there are workers.

use std::fs;

use serde_json::json;

use super::{Client, MIB, Server, cheap_policy, plugin_policies, policy_on, review};
use crate::support::eventually;

/// The threads that are on a core or waiting for one.
fn running_threads(server: &Server) -> usize {
    let threads = fs::read_dir(format!("/proc/{}/task", server.webhook.id())).unwrap();
    let states = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("stat")).ok());
    states.filter(|state| state.contains(") R ")).count()
}

/// Reviews of a Service must be slow.
fn assert_cheap_requests_overtake(server: &Server) {
    let mut slow = [(); 12].map(|()| server.connect());
    slow.iter_mut().for_each(|client| client.send(&review("Service", "slow")));
    eventually("all are running", || running_threads(server) >= slow.len());
    (0..10).for_each(|_| server.assert_judges());
    assert!(server.webhook.probe("/readyz").contains(" 200 "));
    assert!(slow.iter().all(Client::is_waiting));
    server.webhook.assert_peak_under(350 * MIB);
}

#[test]
fn rules_that_burn_their_whole_budget() {
    let rule =
        json!({"expression": "lists.range(999).all(a, lists.range(999).all(b, a + b >= 0))"});
    let burning =
        |resource, name: &str, rules| policy_on(resource, name, json!(vec![&rule; rules]));
    let many =
        String::from_iter((0..50).map(|index| burning("services", &format!("p{index}"), 10)));
    let server = Server::start(&(cheap_policy() + &burning("secrets", "one", 1) + &many));

    let denial = server.connect().judge(&review("Secret", "slow"));
    assert!(denial["status"]["message"].as_str().unwrap().contains("cost limit exceeded"));
    assert_cheap_requests_overtake(&server);
}

#[test]
fn rules_that_need_much_memory_take_turns() {
    let doubling = ".map(text, dyn(text + text))".repeat(40);
    let rule = json!({"expression": format!("[object.data]{doubling}.size() == 1")});
    let server = Server::start(&(cheap_policy() + &policy_on("services", "large", json!([rule]))));

    let mut large = [(); 32].map(|()| server.connect());
    large.iter_mut().for_each(|client| client.send(&review("Service", "large")));
    server.assert_judges();
    for client in &mut large {
        let (status, body) = client.receive();
        assert!(status == 200 && body.contains("more than 256 MiB of memory"), "{status} {body}");
    }
    server.webhook.assert_peak_under(800 * MIB);
}

/// The cheap requests call the same plugin.
#[test]
fn plugins_that_spin() {
    let policies = cheap_policy() + &plugin_policies(json!({"timeout": "30s"}));
    assert_cheap_requests_overtake(&Server::start(&policies));
}
