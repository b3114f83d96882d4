//! A mock API server on loopback: discovery, lists in pages, and whatever fault a test adds.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::{Folder, Run};

/// The API version, the plural and the kind.
const SERVED: [[&str; 3]; 12] = [
    ["v1", "namespaces", "Namespace"],
    ["v1", "pods", "Pod"],
    ["v1", "configmaps", "ConfigMap"],
    ["v1", "secrets", "Secret"],
    ["v1", "replicationcontrollers", "ReplicationController"],
    ["apps/v1", "daemonsets", "DaemonSet"],
    ["apps/v1", "deployments", "Deployment"],
    ["apps/v1", "replicasets", "ReplicaSet"],
    ["apps/v1", "statefulsets", "StatefulSet"],
    ["batch/v1", "cronjobs", "CronJob"],
    ["batch/v1", "jobs", "Job"],
    ["example.com/v1", "databases", "Database"],
];

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) limit: Option<usize>,
    /// The `continue` token: the position in the list at which the page starts.
    pub(super) token: Option<usize>,
    /// How many earlier calls were still unanswered.
    pub(super) beside: usize,
}

pub(super) enum Reply {
    /// A 429 also gets `Retry-After: 1`.
    Json(u16, Value),
    HangUp,
}

/// Returns `None` to let a call be answered as usual.
type Fault = dyn FnMut(&Call) -> Option<Reply> + Send;

pub(super) struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    objects: Vec<Value>,
    fault: Mutex<Box<Fault>>,
    calls: Mutex<Vec<Call>>,
    waiting: AtomicUsize,
}

impl Server {
    pub(super) fn with(objects: Vec<Value>) -> Server {
        Server::faulty(objects, |_| None)
    }

    pub(super) fn faulty(
        mut objects: Vec<Value>,
        fault: impl FnMut(&Call) -> Option<Reply> + Send + 'static,
    ) -> Server {
        objects.sort_by_key(|it| format!("{}/{}", field(it, "namespace"), field(it, "name")));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let fault = Mutex::new(Box::new(fault) as Box<Fault>);
        let shared =
            Arc::new(Shared { objects, fault, calls: Mutex::default(), waiting: 0.into() });
        let server = Server { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for (socket, shared) in listener.incoming().flatten().map(|it| (it, shared.clone())) {
                thread::spawn(move || shared.answer(&socket));
            }
        });
        server
    }

    /// A folder with `kubeconfig` and `policy.yaml`.
    pub(super) fn folder(&self, policies: &str) -> Folder {
        let kubeconfig = json!({
            "clusters": [{"name": "mock", "cluster": {"server": format!("http://{}", self.address)}}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "current-context": "mock",
        });
        Folder::with(&[("kubeconfig", &kubeconfig.to_string()), ("policy.yaml", policies)])
    }

    pub(super) fn audit(&self, policies: &str, more: &str) -> Run {
        let command = format!("audit --kubeconfig kubeconfig -p policy.yaml {more}");
        self.folder(policies).run(command.trim())
    }

    /// The calls whose path contains `part`.
    pub(super) fn calls(&self, part: &str) -> Vec<Call> {
        let calls = self.shared.calls.lock().unwrap();
        calls.iter().filter(|call| call.path.contains(part)).cloned().collect()
    }
}

pub(super) fn status(code: u16, message: &str, metadata: Value) -> Option<Reply> {
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": message, "metadata": metadata});
    Some(Reply::Json(code, status))
}

fn field<'v>(object: &'v Value, name: &str) -> &'v str {
    object["metadata"][name].as_str().unwrap_or_default()
}

impl Shared {
    fn answer(&self, mut socket: &TcpStream) {
        let lines = BufReader::new(socket).lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let Some(first) = head.first() else { return };
        let words = Vec::from_iter(first.split(' '));
        let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
        let number = |key| query.split('&').find_map(|pair| pair.strip_prefix(key)?.parse().ok());
        let limit = number("limit=");
        let token = number("continue=");
        let beside = self.waiting.fetch_add(1, Ordering::SeqCst);
        let call =
            Call { method: words[0].to_owned(), path: path.to_owned(), limit, token, beside };
        self.calls.lock().unwrap().push(call.clone());
        let faulted = self.fault.lock().unwrap()(&call);
        self.waiting.fetch_sub(1, Ordering::SeqCst);
        let Reply::Json(code, body) = faulted.unwrap_or_else(|| self.usual(&call)) else { return };
        let body = body.to_string();
        let pause = if code == 429 { "retry-after: 1\r\n" } else { "" };
        let head = format!("{pause}connection: close\r\ncontent-length: {}", body.len());
        let _ = socket.write_all(format!("HTTP/1.1 {code} -\r\n{head}\r\n\r\n{body}").as_bytes());
    }

    fn usual(&self, call: &Call) -> Reply {
        let found = |body| Reply::Json(200, body);
        let (api_version, rest) = match Vec::from_iter(call.path.split('/').skip(1))[..] {
            ["api"] => return found(json!({"versions": ["v1"], "serverAddressByClientCIDRs": []})),
            ["apis"] => return found(groups()),
            ["api", version, ref rest @ ..] => (version.to_owned(), rest.to_vec()),
            ["apis", group, version, ref rest @ ..] => {
                (format!("{group}/{version}"), rest.to_vec())
            }
            _ => panic!("{call:?}"),
        };
        let (namespace, plural, name) = match rest[..] {
            [] => return found(resources(&api_version)),
            ["namespaces", namespace, plural] => (namespace, plural, ""),
            ["namespaces", namespace, plural, name] => (namespace, plural, name),
            [plural] => ("", plural, ""),
            [plural, name] => ("", plural, name),
            _ => panic!("{call:?}"),
        };
        let kind = SERVED.iter().find(|served| served[1] == plural).unwrap()[2];
        let mut objects = self.objects.iter().filter(|object| {
            object["kind"] == kind && ["", field(object, "namespace")].contains(&namespace)
        });
        if name.is_empty() {
            return found(page(&Vec::from_iter(objects), call));
        }
        let missing = json!({"code": 404, "reason": "NotFound", "details": {"name": name}});
        let object = objects.find(|object| field(object, "name") == name);
        object.cloned().map_or(Reply::Json(404, missing), found)
    }
}

fn groups() -> Value {
    let group = |name| json!({"name": name, "versions": [{"groupVersion": format!("{name}/v1"), "version": "v1"}]});
    json!({"groups": (["apps", "batch", "example.com"].map(group))})
}

fn resources(api_version: &str) -> Value {
    let served = SERVED.iter().filter(|served| served[0] == api_version).map(|[_, plural, kind]| {
        let verbs = ["create", "get", "list"];
        json!({"name": plural, "singularName": "", "kind": kind, "namespaced": *kind != "Namespace", "verbs": verbs})
    });
    json!({"groupVersion": api_version, "resources": Vec::from_iter(served)})
}

/// As in a real list of a built-in kind, the items have no type.
fn page(objects: &[&Value], call: &Call) -> Value {
    let start = call.token.unwrap_or(0);
    let end = call.limit.map_or(objects.len(), |limit| objects.len().min(start + limit));
    let items = objects[start..end].iter().map(|object| {
        let mut fields = object.as_object().unwrap().clone();
        fields.retain(|key, _| key != "kind" && key != "apiVersion");
        fields
    });
    let token = if end < objects.len() { end.to_string() } else { String::new() };
    let metadata = json!({"continue": token, "remainingItemCount": objects.len() - end});
    json!({"metadata": metadata, "items": Vec::from_iter(items)})
}
