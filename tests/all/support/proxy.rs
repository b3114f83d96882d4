//! Plain HTTP to a test's API server, through a network that the test can break.
//!
//! ```text
//! client -> this proxy -> kubectl proxy (adds TLS and the account) -> kube-apiserver
//! ```

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{KillOnDrop, exchange, tool};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NetworkFault {
    /// Open connections are closed, and each new request gets a 429.
    Throttled,
    /// Every connection is closed.
    Cut,
    /// Connections stay open but lose what they carry, even after the fault.
    Silent,
}

type CurrentFault = Mutex<Option<NetworkFault>>;

/// Stops when dropped.
pub(crate) struct ApiProxy {
    address: SocketAddr,
    fault: Arc<CurrentFault>,
    _kubectl: KillOnDrop,
    _folder: TempDir,
}

impl ApiProxy {
    pub(super) fn start(kubeconfig: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("kubeconfig"), kubeconfig).unwrap();
        let mut command = Command::new(tool("kubectl"));
        command
            .env_clear()
            .env("HOME", folder.path())
            .env("KUBECONFIG", folder.path().join("kubeconfig"));
        command.args(["proxy", "--port=0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut kubectl = KillOnDrop(command.spawn().unwrap());
        let mut line = String::new();
        BufReader::new(kubectl.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let upstream: SocketAddr = line.split_whitespace().last().unwrap().parse().unwrap();

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let proxy = ApiProxy { address, fault: Arc::default(), _kubectl: kubectl, _folder: folder };
        let fault = Arc::downgrade(&proxy.fault);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| fault.strong_count() > 0) {
                let fault = fault.clone();
                thread::spawn(move || forward(&client, upstream, &fault));
            }
        });
        proxy
    }

    pub(crate) fn set_fault(&self, fault: Option<NetworkFault>) {
        *self.fault.lock().unwrap() = fault;
    }

    pub(super) fn kubeconfig(&self) -> String {
        let config = json!({
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", self.address)}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "celgate"}}],
            "current-context": "test",
        });
        config.to_string()
    }

    /// A server-side dry run of a Pod's creation. The error is the API server's response.
    pub(crate) fn try_pod(&self, pod: &Value) -> Result<(), String> {
        let (namespace, body) = (pod["metadata"]["namespace"].as_str().unwrap(), pod.to_string());
        let request = format!(
            "POST /api/v1/namespaces/{namespace}/pods?dryRun=All HTTP/1.0\r\nhost: localhost\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let response = exchange(TcpStream::connect(self.address).unwrap(), &request);
        if response.starts_with("HTTP/1.0 201") { Ok(()) } else { Err(response) }
    }
}

impl Drop for ApiProxy {
    fn drop(&mut self) {
        // Wakes the listener's thread, which then finds the proxy gone.
        self.fault = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn current(fault: &Weak<CurrentFault>) -> Option<NetworkFault> {
    fault.upgrade().map_or(Some(NetworkFault::Cut), |fault| *fault.lock().unwrap())
}

fn forward(mut client: &TcpStream, upstream: SocketAddr, fault: &Weak<CurrentFault>) {
    if current(fault) == Some(NetworkFault::Throttled) {
        let body = json!({"kind": "Status", "status": "Failure", "code": 429}).to_string();
        let headers =
            format!("retry-after: 1\r\nconnection: close\r\ncontent-length: {}", body.len());
        let _ = client.read(&mut [0; 64 << 10]);
        let _ = write!(client, "HTTP/1.1 429 Too Many Requests\r\n{headers}\r\n\r\n{body}");
    } else if let Ok(server) = TcpStream::connect(upstream) {
        thread::scope(|scope| {
            scope.spawn(|| pass(client, &server, fault));
            pass(&server, client, fault);
        });
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, fault: &Weak<CurrentFault>) {
    let _ = (from.set_read_timeout(Some(POLL_INTERVAL)), to.set_nodelay(true));
    let (mut buffer, mut is_lost) = (vec![0; 64 << 10], false);
    loop {
        let read = from.read(&mut buffer);
        match current(fault) {
            Some(NetworkFault::Silent) => is_lost = true,
            Some(_) => break,
            None => {}
        }
        match read {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) if is_lost => return,
            Ok(1..) if is_lost => {}
            Ok(length @ 1..) if to.write_all(&buffer[..length]).is_ok() => {}
            _ => break,
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
