//! A running `celgate serve`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{MIB, celgate, eventually, signal};

/// On free ports. Killed when dropped.
pub(crate) struct Webhook {
    process: Child,
    log: NamedTempFile,
}

impl Webhook {
    /// Runs in `folder`, and returns once it listens. `arguments` are added to `serve`'s.
    pub(crate) fn start(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = celgate();
        command.args(["serve", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0"]).args(arguments);
        command.current_dir(folder);
        Webhook::spawn(command)
    }

    /// Runs a whole `serve` command, and returns once it listens.
    pub(super) fn spawn(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::null()).stderr(File::create(&log).unwrap());
        let mut webhook = Webhook { process: command.spawn().unwrap(), log };
        eventually("the webhook listens", || {
            assert_eq!(webhook.process.try_wait().unwrap(), None, "{}", webhook.log());
            webhook.log().contains("listening")
        });
        webhook
    }

    /// The whole lines logged so far.
    pub(crate) fn log(&self) -> String {
        let mut log = fs::read_to_string(&self.log).unwrap();
        log.truncate(log.rfind('\n').map_or(0, |end| end + 1));
        log
    }

    /// Waits for a line of the log with these words in it.
    #[track_caller]
    pub(crate) fn await_line(&self, words: &str) -> String {
        let find = || self.log().lines().find(|line| line.contains(words)).map(String::from);
        eventually(&format!("the log says {words:?}"), || find().is_some());
        find().unwrap()
    }

    /// A field of the first line with these words, in either log format.
    pub(crate) fn logged(&self, words: &str, field: &str) -> String {
        let line = self.await_line(words);
        match serde_json::from_str::<Value>(&line) {
            Ok(event) => event[field].as_str().unwrap().into(),
            Err(_) => {
                let (_, value) = line.split_once(&format!(" {field}=\"")).unwrap();
                value.split('"').next().unwrap().into()
            }
        }
    }

    /// The URL of `/validate`.
    pub(crate) fn url(&self) -> String {
        self.logged("listening", "webhook")
    }

    /// Connects to the `webhook` or the `ops` address.
    pub(crate) fn connect(&self, which: &str) -> TcpStream {
        TcpStream::connect(self.logged("listening", which).split('/').nth(2).unwrap()).unwrap()
    }

    /// The raw response to a GET on the ops address.
    pub(crate) fn probe(&self, path: &str) -> String {
        exchange(self.connect("ops"), &format!("GET {path} HTTP/1.0\r\n\r\n"))
    }

    /// The `response` to an AdmissionReview. Needs `--no-tls`.
    #[track_caller]
    pub(crate) fn review(&self, review: &Value) -> Value {
        self.post("/validate", review)
    }

    /// The same, for any path.
    #[track_caller]
    pub(crate) fn post(&self, path: &str, review: &Value) -> Value {
        let body = review.to_string();
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        let request = format!("POST {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}");
        let reply = exchange(self.connect("webhook"), &request);
        assert!(reply.contains(" 200 OK\r\n"), "{reply}");
        let (_, body) = reply.split_once("\r\n\r\n").unwrap();
        serde_json::from_str::<Value>(body).unwrap()["response"].take()
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.id()
    }

    /// `VmRSS` is the memory in use now, and `VmHWM` the most so far. Needs Linux.
    pub(crate) fn bytes_of(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }

    #[track_caller]
    pub(crate) fn assert_peak_under(&self, most: usize) {
        let peak = self.bytes_of("VmHWM");
        println!("the server's peak: {} MiB", peak / MIB);
        assert!(peak < most, "it took {} MiB", peak / MIB);
    }

    pub(crate) fn signal(&self, name: &str) {
        signal(&self.process, name);
    }

    /// Waits for it to exit.
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        eventually("the webhook exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("the webhook's log:\n{}", self.log());
        }
    }
}

/// Sends the text, and reads until the server closes.
pub(crate) fn exchange(mut socket: TcpStream, text: &str) -> String {
    let mut reply = String::new();
    socket.write_all(text.as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    reply
}
