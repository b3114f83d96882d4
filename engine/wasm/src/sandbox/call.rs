//! One call: a slot, a fresh store under the plugin's limits, and a plain reason if it goes wrong.

use std::fmt;
use std::time::Instant;

use celgate::{PluginHost, PluginSpec};
use wasmtime::{Store, Trap, UpdateDeadline};

use super::state::{CALLER, Caller};
use super::{GUEST_STACK_BYTES, Sandbox, State};

const MOST_ANSWER_BYTES: usize = 1 << 20;
const MOST_TEXT_CHARACTERS: usize = 1024;
/// A guest runs on its caller's stack, and overflowing that would abort the process.
const STACK_NEEDED_BYTES: usize = GUEST_STACK_BYTES + (512 << 10);

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) spec: &'a PluginSpec,
    pub(crate) host: &'a dyn PluginHost,
}

/// A reason for ending a call that is already worded for the user.
#[derive(Debug)]
struct Fault(String);

impl Call<'_> {
    /// Gives `body` a store of its own, in which to make an instance and call it.
    pub(crate) fn run<D: 'static, T>(
        self,
        data: D,
        body: impl FnOnce(&mut Store<State<D>>) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let deadline = self.host.deadline();
        let Some(_slot) = self.sandbox.slots.take(deadline) else {
            return Err("it ran out of time while waiting for other plugin calls".to_owned());
        };
        if Instant::now() >= deadline {
            return Err("it ran out of time before it could start".to_owned());
        }
        let mut store = Store::new(&self.sandbox.engine, State::new(data, self.spec.memory_bytes));
        store.limiter(|state| &mut state.memory);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| match Instant::now() < deadline {
            true => Ok(UpdateDeadline::Continue(1)),
            false => Ok(UpdateDeadline::Interrupt),
        });
        let outcome = CALLER.set(Caller { plugin: &self.spec.name, host: self.host }, || {
            stacker::maybe_grow(STACK_NEEDED_BYTES, 2 * STACK_NEEDED_BYTES, || body(&mut store))
        });
        outcome.map_err(|error| self.explain(&error))
    }

    fn explain(self, error: &wasmtime::Error) -> String {
        if let Some(Fault(reason)) = error.downcast_ref() {
            return reason.clone();
        }
        match error.downcast_ref() {
            Some(Trap::Interrupt) => {
                format!("it ran out of time (its limit is {:?})", self.spec.timeout)
            }
            Some(Trap::StackOverflow) => "it overflowed its stack".to_owned(),
            // Compilers keep a second stack in the guest's memory.
            Some(Trap::MemoryOutOfBounds) => {
                "it overflowed its stack or reached outside its memory".to_owned()
            }
            _ => clipped(&format!("it crashed: {error:#}")),
        }
    }
}

/// What a host function returns to end the call with this reason.
pub(crate) fn fault(reason: String) -> wasmtime::Error {
    wasmtime::Error::new(Fault(reason))
}

/// Refuses an oversized answer.
pub(crate) fn bounded<T: AsRef<[u8]>>(answer: T) -> Result<T, String> {
    match answer.as_ref().len() {
        ..=MOST_ANSWER_BYTES => Ok(answer),
        length => Err(format!("its answer has {length} bytes; the limit is 1 MiB")),
    }
}

/// A guest's text as one line of bounded length.
pub(crate) fn clipped(text: &str) -> String {
    let mut line = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == MOST_TEXT_CHARACTERS => return line + "…",
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Fault {}
