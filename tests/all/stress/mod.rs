//! The binary under load and at its limits. Memory is read from /proc, so these run on Linux only.
#![cfg(target_os = "linux")]

mod connections;
mod isolation;
mod limits;
mod reloading;
mod slow;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{MIB, Webhook, guest};

const REVIEW_LIMIT: usize = 16 * MIB;

fn document(kind: &str, name: &str, spec: Value) -> String {
    let metadata = json!({"name": name});
    let document =
        json!({"apiVersion": "celgate.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
    format!("---\n{document}\n")
}

fn policy_on(resource: &str, name: &str, validations: Value) -> String {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    document("ValidatingPolicy", name, spec)
}

/// Denies the Pod named `bad`.
fn cheap_policy() -> String {
    policy_on("pods", "cheap", json!([{"expression": "object.metadata.name != 'bad'"}]))
}

/// The Plugin in `guest.wasm`. It passes Pods, and spins on Services.
fn plugin_policies(limits: Value) -> String {
    let using = |resource, check| {
        policy_on(resource, check, json!([{"plugin": {"name": "guest", "check": check}}]))
    };
    let plugin = document("Plugin", "guest", json!({"source": "guest.wasm", "limits": limits}));
    plugin + &using("pods", "pass") + &using("services", "spin")
}

/// Creates an object of a kind such as `Pod`.
fn review(kind: &str, name: &str) -> String {
    let resource = kind.to_lowercase() + "s";
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "name": name, "namespace": "default",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": resource},
        "object": {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": "DATA"},
    }})
    .to_string()
}

/// A review of the Pod named `bad`.
fn review_of_length(length: usize) -> String {
    let review = review("Pod", "bad");
    review.replace("DATA", &"a".repeat(length + "DATA".len() - review.len()))
}

fn head(length: usize) -> String {
    head_for("/validate", length)
}

fn head_for(path: &str, length: usize) -> String {
    let headers = format!("host: x\r\ncontent-type: application/json\r\ncontent-length: {length}");
    format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n")
}

/// A webhook on the file `policies.yaml`, in a folder that also holds `guest.wasm`.
struct Server {
    webhook: Webhook,
    address: SocketAddr,
    folder: TempDir,
}

impl Server {
    fn start(policies: &str) -> Server {
        Server::start_with(policies, &[])
    }

    fn start_with(policies: &str, flags: &[&str]) -> Server {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("policies.yaml"), policies).unwrap();
        fs::write(folder.path().join("guest.wasm"), guest::module(1)).unwrap();
        let webhook =
            Webhook::start(folder.path(), &[&["--no-tls", "-p", "policies.yaml"], flags].concat());
        let address = webhook.url().split('/').nth(2).unwrap().parse().unwrap();
        Server { webhook, address, folder }
    }

    fn connect(&self) -> Client {
        Client::connect(self.address)
    }

    /// Each on a new connection.
    #[track_caller]
    fn assert_judges(&self) {
        assert_eq!(self.connect().judge(&review("Pod", "good"))["allowed"], true);
        assert_eq!(self.connect().judge(&review("Pod", "bad"))["allowed"], false);
    }
}

/// One HTTP/1.1 connection.
struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(address: SocketAddr) -> Client {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Client(BufReader::new(socket))
    }

    fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn send(&mut self, body: &str) {
        self.write(&(head(body.len()) + body));
    }

    /// The status and the body.
    fn receive(&mut self) -> (u16, String) {
        let lines = (&mut self.0).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.expect("the connection was closed").parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), String::from_utf8(body).unwrap())
    }

    /// The answer's `response`.
    #[track_caller]
    fn judge(&mut self, review: &str) -> Value {
        self.post("/validate", review)
    }

    #[track_caller]
    fn post(&mut self, path: &str, review: &str) -> Value {
        self.write(&(head_for(path, review.len()) + review));
        let (status, body) = self.receive();
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["response"].take()
    }

    /// Whether the server has neither answered nor closed.
    fn is_waiting(&self) -> bool {
        let socket = self.0.get_ref();
        socket.set_nonblocking(true).unwrap();
        let peeked = socket.peek(&mut [0]);
        socket.set_nonblocking(false).unwrap();
        peeked.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    }
}
