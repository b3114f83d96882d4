//! Plays a Service: passes each connection on to the next replica that is ready.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use super::Webhook;

type Endpoints = Mutex<Vec<Weak<Endpoint>>>;

pub(super) struct Service {
    pub(super) address: SocketAddr,
    endpoints: Arc<Endpoints>,
}

impl Service {
    /// On port 443 of a loopback address of its own or, where that is not allowed, on a free port.
    pub(super) fn start() -> Self {
        let [b, c, d, ..] = RandomState::new().hash_one(()).to_le_bytes();
        let own = Ipv4Addr::new(127, b.max(1), c, d.clamp(1, 254));
        let listener = TcpListener::bind((own, 443))
            .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .unwrap();
        let service =
            Service { address: listener.local_addr().unwrap(), endpoints: Arc::default() };
        let endpoints = Arc::downgrade(&service.endpoints);
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let Some(endpoints) = endpoints.upgrade() else { return };
                let mut all =
                    Vec::from_iter(endpoints.lock().unwrap().iter().filter_map(Weak::upgrade));
                let first = turn % all.len().max(1);
                all.rotate_left(first);
                thread::spawn(move || forward(client, all));
            }
        });
        service
    }

    /// It belongs to the Service for as long as the result is kept.
    pub(super) fn add(&self, replica: &Webhook) -> Arc<Endpoint> {
        let address =
            |which| replica.logged("listening", which).split('/').nth(2).unwrap().parse().unwrap();
        let endpoint = Arc::new(Endpoint { webhook: address("webhook"), ops: address("ops") });
        self.endpoints.lock().unwrap().push(Arc::downgrade(&endpoint));
        endpoint
    }
}

impl Drop for Service {
    /// Wakes the listener's thread, which then finds the endpoints gone.
    fn drop(&mut self) {
        self.endpoints = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

pub(super) struct Endpoint {
    webhook: SocketAddr,
    ops: SocketAddr,
}

impl Endpoint {
    pub(super) fn is_ready(&self) -> bool {
        let mut reply = String::new();
        let probed = TcpStream::connect(self.ops).and_then(|mut socket| {
            socket.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
            socket.read_to_string(&mut reply)
        });
        probed.is_ok() && reply.contains(" 200 OK\r\n")
    }
}

fn forward(client: TcpStream, endpoints: Vec<Arc<Endpoint>>) {
    let server = (endpoints.into_iter().filter(|endpoint| endpoint.is_ready()))
        .find_map(|endpoint| TcpStream::connect(endpoint.webhook).ok());
    let Some(server) = server else { return };
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| pass(&client, &server));
        pass(&server, &client);
    });
}
