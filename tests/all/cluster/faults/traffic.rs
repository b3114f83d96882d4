//! Good and bad Pods that keep arriving, and what became of them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::workload::Workload;
use crate::support::ApiProxy;

/// The name of the Pod that breaks the workload's rules. The others are bad by their names alone.
pub(super) const HOST_IPC: &str = "host-ipc";
const PAUSE: Duration = Duration::from_millis(50);

/// Pods in `default`, by name.
pub(super) struct Traffic<'w> {
    api: ApiProxy,
    workload: &'w Workload,
    is_over: AtomicBool,
    /// The names that must be refused, each from some moment on.
    bad: Mutex<Vec<(String, Instant)>>,
    wrongly_admitted: Mutex<Vec<String>>,
    /// When each good Pod that was refused had been sent, and the response.
    good_refused: Mutex<Vec<(Instant, String)>>,
}

impl Traffic<'_> {
    /// Runs `events` while Pods arrive, and then asserts that no bad one was admitted.
    pub(super) fn during(
        api: ApiProxy,
        workload: &Workload,
        good: &[&str],
        events: impl FnOnce(&Traffic<'_>) + Send,
    ) {
        let traffic = Traffic {
            api,
            workload,
            is_over: AtomicBool::new(false),
            bad: Mutex::default(),
            wrongly_admitted: Mutex::default(),
            good_refused: Mutex::default(),
        };
        thread::scope(|scope| {
            scope.spawn(|| traffic.send_bad());
            scope.spawn(|| traffic.send_good(good));
            let outcome = scope.spawn(|| events(&traffic)).join();
            traffic.is_over.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
        traffic.assert_no_bad_pod_was_admitted();
    }

    pub(super) fn try_pod(&self, name: &str) -> Result<(), String> {
        self.api.try_pod(&self.workload.pod(name, name != HOST_IPC))
    }

    pub(super) fn expect_refusal(&self, name: &str, after: Duration) {
        self.bad.lock().unwrap().push((name.to_owned(), Instant::now() + after));
    }

    #[track_caller]
    pub(super) fn assert_no_bad_pod_was_admitted(&self) {
        assert_eq!(self.wrongly_admitted.lock().unwrap().clone(), [""; 0]);
    }

    /// The responses to the good Pods that were sent since `start` and refused.
    pub(super) fn good_refused_since(&self, start: Instant) -> Vec<String> {
        let refused = self.good_refused.lock().unwrap();
        refused
            .iter()
            .filter(|(sent, _)| *sent >= start)
            .map(|(_, response)| response.clone())
            .collect()
    }

    /// Sends the first names and the latest ones, since a long run gathers many.
    fn send_bad(&self) {
        while !self.is_over.load(Ordering::Relaxed) {
            let bad = self.bad.lock().unwrap().clone();
            for (name, from) in bad.iter().take(3).chain(bad.iter().rev().take(3)) {
                if Instant::now() >= *from && self.try_pod(name).is_ok() {
                    self.wrongly_admitted.lock().unwrap().push(name.clone());
                }
            }
            sleep(PAUSE);
        }
    }

    fn send_good(&self, names: &[&str]) {
        for name in names.iter().cycle().take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            let sent = Instant::now();
            if let Err(response) = self.try_pod(name) {
                self.good_refused.lock().unwrap().push((sent, response));
            }
            sleep(PAUSE);
        }
    }
}
