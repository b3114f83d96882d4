//! The WebAssembly side of the ABI. It is public only for `export!`.

use std::marker::PhantomData;

use bindings::celgate::plugin::{cluster, report};
use bindings::celgate::request::context;

use crate::{Plugin, Result};

// Generated code, which must pass pointers to and from the host.
#[allow(unsafe_code, missing_docs, clippy::unwrap_used)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "plugin",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_guest",
    });
}

/// Unlike the default allocator, dlmalloc starts on the heap that `celgate plugin build` links in.
/// Growing the memory instead would cost each call two system calls that stall other threads.
#[cfg(feature = "allocator")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

pub trait Definition {
    fn define() -> Plugin;
}

pub struct Guest<D>(PhantomData<D>);

impl<D: Definition> Guest<D> {
    /// The target has no stderr, so a panic's message goes to the host.
    fn start() -> Plugin {
        std::panic::set_hook(Box::new(|panic| {
            report::abort(&panic.to_string().replace('\n', " "))
        }));
        D::define()
    }
}

fn as_text<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| error.with_location())
}

impl<D: Definition> bindings::exports::celgate::plugin::guest::Guest for Guest<D> {
    fn describe() -> String {
        Self::start().describe()
    }

    fn validate_settings(check: String, settings: String) -> Result<(), String> {
        Self::start().validate_settings(&check, &settings).map_err(|error| error.to_string())
    }

    fn check(check: String, request: String, settings: String) -> Result<String, String> {
        as_text(Self::start().run_check(&check, &request, &settings))
    }

    fn call(function: String, arguments: String) -> Result<String, String> {
        as_text(Self::start().run_function(&function, &arguments))
    }
}

pub(crate) mod imports {
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use super::{Result, cluster, context, report};
    use crate::host::Level;

    pub(crate) fn log(level: Level, message: &str) {
        let level = match level {
            Level::Debug => report::Level::Debug,
            Level::Info => report::Level::Info,
            Level::Warn => report::Level::Warn,
            Level::Error => report::Level::Error,
        };
        report::log(level, message);
    }

    pub(crate) fn now() -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(context::now())
    }

    pub(crate) fn namespace() -> Result<Option<String>> {
        Ok(context::namespace())
    }

    pub(crate) fn get(
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<String>> {
        Ok(cluster::get(api_version, kind, namespace, name))
    }

    pub(crate) fn list(api_version: &str, kind: &str, namespace: &str) -> Result<String> {
        Ok(cluster::list(api_version, kind, namespace))
    }
}
