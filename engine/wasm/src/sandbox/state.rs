//! What host functions can reach during a call.

use std::time::{Duration, UNIX_EPOCH};

use celgate::PluginHost;
use tracing::Level;

use super::memory::MemoryLimit;
use super::output::Output;
use crate::error::{CallError, one_line};

const MAX_LOG_LINES: usize = 20;

// A store's data must be 'static, and the host is only borrowed. A call never leaves its thread.
scoped_tls_hkt::scoped_thread_local!(pub(super) static CALLER: for<'a> Caller<'a>);

#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub(super) plugin: &'a str,
    pub(super) host: &'a dyn PluginHost,
}

/// The data of a call's store. `D` is what the protocol keeps.
pub(crate) struct State<D = ()> {
    pub(crate) data: D,
    pub(super) memory: MemoryLimit,
    pub(super) output: Output,
    lines_logged: usize,
}

impl<D> State<D> {
    pub(super) fn new(data: D, memory: MemoryLimit) -> State<D> {
        State { data, memory, output: Output::default(), lines_logged: 0 }
    }

    /// A failed lookup ends the call, so that no guest can take it for "nothing there".
    pub(crate) fn look_up<T>(
        &self,
        lookup: impl FnOnce(&dyn PluginHost) -> Result<T, CallError>,
    ) -> wasmtime::Result<T> {
        CALLER.with(|caller| lookup(caller.host)).map_err(Into::into)
    }

    /// The request's time, since 1970. An earlier time gives zero.
    pub(crate) fn now(&self) -> Duration {
        CALLER.with(|caller| caller.host.now()).duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    /// [`State::now`] in nanoseconds, which end in the year 2554.
    pub(crate) fn now_in_nanoseconds(&self) -> u64 {
        self.now().as_nanos().try_into().unwrap_or(u64::MAX)
    }

    pub(crate) fn log(&mut self, level: Level, message: &str) {
        if self.lines_logged > MAX_LOG_LINES {
            return;
        }
        self.lines_logged += 1;
        CALLER.with(|Caller { plugin, host }| {
            if host.handles_secret() {
                self.lines_logged = MAX_LOG_LINES + 1;
                return host.log("nothing more, since the call may have seen a Secret's data");
            }
            let (level, line) = match self.lines_logged > MAX_LOG_LINES {
                true => (
                    Level::WARN,
                    format!("a call may log {MAX_LOG_LINES} lines; the rest are dropped"),
                ),
                false => (level, one_line(message)),
            };
            host.log(&line);
            match level {
                Level::ERROR => tracing::error!(plugin, "{line}"),
                Level::WARN => tracing::warn!(plugin, "{line}"),
                Level::INFO => tracing::info!(plugin, "{line}"),
                _ => tracing::debug!(plugin, "{line}"),
            }
        });
    }
}
