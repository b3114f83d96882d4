//! An async runtime for a group of related tasks.

use std::io;

use tokio::runtime::{Builder, Handle, Runtime};

/// An async runtime that does not wait for its running tasks when it is dropped.
pub struct BackgroundRuntime {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl BackgroundRuntime {
    /// Starts `count` worker threads called `name`.
    pub fn start(name: &str, count: usize) -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_name(name).worker_threads(count).enable_all().build()?;
        Ok(BackgroundRuntime { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// The handle for spawning tasks on this runtime.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for BackgroundRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
