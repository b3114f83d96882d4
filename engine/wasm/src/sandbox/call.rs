//! One call: a slot, a fresh store under the plugin's limits, and a plain reason if it goes wrong.

use std::sync::Arc;
use std::time::Instant;

use celgate::{PluginHost, PluginSpec};
use wasmtime::{Store, Trap, UpdateDeadline};

use super::memory::MemoryLimit;
use super::state::{CALLER, Caller};
use super::{GUEST_STACK_BYTES, Sandbox, State};
use crate::error::CallError;

const MAX_ANSWER_BYTES: usize = 1 << 20;
/// A guest runs on its caller's stack, and overflowing that would abort the process.
const STACK_NEEDED_BYTES: usize = GUEST_STACK_BYTES + (512 << 10);

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) spec: &'a PluginSpec,
    /// The check or function that is called. Empty during a load.
    pub(crate) export: &'a str,
    pub(crate) host: &'a dyn PluginHost,
}

impl Call<'_> {
    /// Gives `body` a store of its own, in which to make an instance and call it.
    pub(crate) fn run<D: 'static, T>(
        self,
        data: D,
        body: impl FnOnce(&mut Store<State<D>>) -> wasmtime::Result<T>,
    ) -> Result<T, CallError> {
        let deadline = self.host.deadline();
        let holder = Arc::from([&self.spec.name, self.export].join("/"));
        let Some(_slot) = self.sandbox.slots.acquire(&holder, 1, deadline) else {
            return Err(CallError::NoFreeSlot);
        };
        if Instant::now() >= deadline {
            return Err(CallError::DeadlinePassed);
        }
        let _ticks = self.sandbox.ticker.start();
        let memory =
            MemoryLimit::new(self.spec.memory_bytes, self.sandbox.memory.clone(), holder, deadline);
        let mut store = Store::new(&self.sandbox.engine, State::new(data, memory));
        store.limiter(|state| &mut state.memory);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| match Instant::now() < deadline {
            true => Ok(UpdateDeadline::Continue(1)),
            false => Ok(UpdateDeadline::Interrupt),
        });
        CALLER.set(Caller { plugin: &self.spec.name, host: self.host }, || {
            let run = || body(&mut store);
            let outcome = stacker::maybe_grow(STACK_NEEDED_BYTES, 2 * STACK_NEEDED_BYTES, run);
            let stderr = store.data_mut().finish_output();
            // A language's runtime says why it gave up only on stderr.
            outcome.map_err(|error| match self.call_error(error) {
                error if stderr.is_empty() || matches!(error, CallError::Guest(_)) => error,
                error => CallError::WithStderr { error: Box::new(error), stderr },
            })
        })
    }

    /// Recovers the error that a host function ended the call with, or else names the trap.
    fn call_error(self, error: wasmtime::Error) -> CallError {
        error.downcast().unwrap_or_else(|error| match error.downcast_ref() {
            Some(Trap::Interrupt) => CallError::Timeout(self.spec.timeout),
            Some(Trap::StackOverflow) => CallError::StackOverflow,
            Some(Trap::MemoryOutOfBounds) => CallError::MemoryOutOfBounds,
            _ => CallError::Trap(error),
        })
    }
}

/// Refuses an oversized answer.
pub(crate) fn check_answer_size<T: AsRef<[u8]>>(answer: T) -> Result<T, CallError> {
    match answer.as_ref().len() {
        ..=MAX_ANSWER_BYTES => Ok(answer),
        length => Err(CallError::AnswerTooLarge(length)),
    }
}
