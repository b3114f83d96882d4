//! The client for the API server heeds `HTTPS_PROXY` and `NO_PROXY`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::{fs, thread};

use super::*;
use crate::support::{celgate, run};

/// An HTTP proxy that tunnels everything to `target`. The channel gets each request's first line.
fn start_proxy(target: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (url, (seen, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty());
            seen.send(Vec::from_iter(head).remove(0)).unwrap();
            let server = TcpStream::connect(&target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, requests)
}

#[test]
#[ignore = "needs a control plane"]
fn an_audit_goes_through_the_proxy_unless_no_proxy_lists_the_cluster() {
    let plane = ControlPlane::start(&[]);
    apply(&plane, &pod("default", "web")).succeeded();
    let kubeconfig = plane.folder().join("kubeconfig");
    let config: Value = serde_json::from_slice(&fs::read(&kubeconfig).unwrap()).unwrap();
    let server =
        config["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
    let (proxy, requests) = start_proxy(server.clone());
    let audit = |no_proxy: &str| {
        let mut command = celgate();
        command
            .args(["audit", "--pack=pod-security/baseline", "--output=json"])
            .env("KUBECONFIG", &kubeconfig);
        command.env("HTTPS_PROXY", &proxy).env("NO_PROXY", no_proxy).env_remove("no_proxy");
        assert_eq!(run(&mut command, "").succeeded().json()["summary"]["pass"], 12);
    };
    audit("other.example,127.0.0.0/8");
    assert_eq!(requests.try_recv().ok(), None);
    audit("other.example");
    assert_eq!(requests.try_recv().unwrap(), format!("CONNECT {server} HTTP/1.1"));
}
