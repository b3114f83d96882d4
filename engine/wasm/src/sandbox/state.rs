//! What host functions can reach during a call.

use celgate::PluginHost;
use tracing::Level;

use super::memory::MemoryLimit;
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
    lines_logged: usize,
}

impl<D> State<D> {
    pub(super) fn new(data: D, memory: MemoryLimit) -> State<D> {
        State { data, memory, lines_logged: 0 }
    }

    /// A failed lookup ends the call, so that no guest can take it for "nothing there".
    pub(crate) fn look_up<T>(
        &self,
        lookup: impl FnOnce(&dyn PluginHost) -> Result<T, CallError>,
    ) -> wasmtime::Result<T> {
        CALLER.with(|caller| lookup(caller.host)).map_err(Into::into)
    }

    pub(crate) fn log(&mut self, level: Level, message: &str) {
        if self.lines_logged > MAX_LOG_LINES {
            return;
        }
        self.lines_logged += 1;
        CALLER.with(|Caller { plugin, host }| {
            if host.handles_secret() {
                return;
            }
            if self.lines_logged > MAX_LOG_LINES {
                tracing::warn!(
                    plugin,
                    "a call may log {MAX_LOG_LINES} lines; the rest are dropped"
                );
                return;
            }
            let line = one_line(message);
            match level {
                Level::ERROR => tracing::error!(plugin, "{line}"),
                Level::WARN => tracing::warn!(plugin, "{line}"),
                Level::INFO => tracing::info!(plugin, "{line}"),
                _ => tracing::debug!(plugin, "{line}"),
            }
        });
    }
}
