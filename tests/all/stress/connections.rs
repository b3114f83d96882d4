//! Clients that hold connections or memory do not keep ordinary requests out.

use std::io::Write;
use std::sync::Barrier;
use std::thread;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

use super::{MIB, REVIEW_LIMIT, Server, cheap_policy, head, review, review_of_length};
use crate::support::eventually;

const MAX_CONNECTIONS: usize = 1024;

#[test]
fn three_times_too_many_idle_slow_and_half_sent_requests() {
    let most_files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files }).unwrap();
    let server = Server::start(&cheap_policy());
    let beginnings = [
        String::new(),
        format!("POST /validate HTTP/1.1\r\npadding: {}", "a".repeat(30_000)),
        head(60_000) + &" ".repeat(59_000),
        head(REVIEW_LIMIT) + &" ".repeat(59_000),
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_owned(),
    ];
    let (mut regular, mut held) = (server.connect(), Vec::new());
    for (count, beginning) in beginnings.iter().cycle().take(3 * MAX_CONNECTIONS).enumerate() {
        let mut client = server.connect();
        client.write(beginning);
        held.push(client);
        if count % 100 == 0 {
            server.assert_judges();
            assert_eq!(regular.judge(&review("Pod", "bad"))["allowed"], false);
        }
    }
    server.assert_judges();
    let files = || std::fs::read_dir(format!("/proc/{}/fd", server.webhook.id())).unwrap().count();
    eventually("the surplus is closed", || files() < MAX_CONNECTIONS + 50);
    assert!(!server.webhook.probe("/metrics").contains("celgate_connections_shed_total 0\n"));
    server.webhook.assert_peak_under(350 * MIB);
}

#[test]
fn more_idle_connections_than_file_descriptors() {
    let server = Server::start(&cheap_policy());
    let process = Pid::from_raw(server.webhook.id() as i32);
    prlimit(process, Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();
    let idle = Vec::from_iter((0..200).map(|_| server.connect()));
    server.assert_judges();
    assert!(idle[idle.len() - 1].is_waiting(), "the idle connections only timed out");
}

/// A gigabyte in all. Each client holds back its last byte until all have sent the rest.
#[test]
fn many_bodies_at_the_size_limit_at_once() {
    const CLIENTS: usize = 64;
    let server = Server::start(&cheap_policy());
    let request = head(REVIEW_LIMIT) + &review_of_length(REVIEW_LIMIT);
    let (most, last) = request.split_at(request.len() - 1);
    let all_sent = Barrier::new(CLIENTS + 1);
    let answers = thread::scope(|scope| {
        let send = || {
            let mut client = server.connect();
            let sent = client.0.get_mut().write_all(most.as_bytes());
            all_sent.wait();
            all_sent.wait();
            sent.unwrap();
            client.write(last);
            client.receive()
        };
        let clients = Vec::from_iter((0..CLIENTS).map(|_| scope.spawn(send)));
        all_sent.wait();
        let meanwhile = scope.spawn(|| server.assert_judges()).join();
        all_sent.wait();
        meanwhile.unwrap();
        Vec::from_iter(clients.into_iter().map(|client| client.join().unwrap()))
    });
    for (status, body) in &answers {
        match status {
            200 => assert!(body.contains(r#""allowed":false"#), "{body}"),
            _ => assert!(*status == 503 && body.contains("overloaded"), "{status} {body}"),
        }
    }
    assert!(answers.iter().any(|(status, _)| *status == 200));
    assert_eq!(server.connect().judge(&review_of_length(REVIEW_LIMIT))["allowed"], false);
    server.webhook.assert_peak_under(350 * MIB);
}

/// A list of zeros is what takes the most memory once it is parsed.
#[test]
fn the_densest_bodies_at_the_size_limit_at_once() {
    let server = Server::start(&cheap_policy());
    let zeros = format!("[{}0]", "0,".repeat(REVIEW_LIMIT / 2 - 500));
    let body = review("Pod", "bad").replace("\"DATA\"", &zeros);
    let mut clients = [(); 6].map(|()| server.connect());
    clients.iter_mut().for_each(|client| client.send(&body));
    server.assert_judges();
    for (status, body) in clients.each_mut().map(|client| client.receive()) {
        assert!(status > 500 || body.contains(r#""allowed":false"#), "{status} {body}");
    }
    server.webhook.assert_peak_under(900 * MIB);
}
