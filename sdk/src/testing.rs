//! A stand-in for celgate, so that `cargo test` needs no WebAssembly.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::SystemTime;

use serde_json::Value;

use crate::host::Level;

thread_local! {
    static CURRENT: RefCell<Option<FakeHost>> = const { RefCell::new(None) };
}

/// Answers the calls of [`host`](crate::host) from a list of objects, and keeps what is logged.
///
/// ```
/// use celgate_sdk::{Value, host, json, testing::FakeHost};
///
/// let shop = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
/// let found = FakeHost::new().with(shop.clone()).run(|| host::get("v1", "Namespace", "", "shop"));
/// assert_eq!(found, Ok(Some::<Value>(shop)));
/// ```
#[derive(Clone, Debug, Default)]
pub struct FakeHost {
    objects: Vec<Value>,
    namespace: Option<Value>,
    now: Option<SystemTime>,
    lines: Rc<RefCell<Vec<(Level, String)>>>,
}

/// Restores the previous host when dropped, even after a panic.
struct Restore(Option<FakeHost>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

impl FakeHost {
    /// A host whose cluster is empty.
    pub fn new() -> FakeHost {
        FakeHost::default()
    }

    /// Adds an object, which needs its `apiVersion`, `kind` and `metadata`.
    #[must_use]
    pub fn with(mut self, object: Value) -> FakeHost {
        self.objects.push(object);
        self
    }

    /// Sets the request's Namespace. By default there is none.
    #[must_use]
    pub fn in_namespace(self, namespace: Value) -> FakeHost {
        FakeHost { namespace: Some(namespace), ..self }
    }

    /// Sets the request's time. By default it is the system's.
    #[must_use]
    pub fn at(self, now: SystemTime) -> FakeHost {
        FakeHost { now: Some(now), ..self }
    }

    /// Runs `body` with this as the thread's host.
    pub fn run<T>(&self, body: impl FnOnce() -> T) -> T {
        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        body()
    }

    /// What has been logged.
    pub fn logs(&self) -> Vec<(Level, String)> {
        self.lines.borrow().clone()
    }
}

pub(crate) mod imports {
    use super::{CURRENT, FakeHost, Level, SystemTime, Value};
    use crate::{Error, Result};

    pub(crate) fn log(level: Level, message: &str) {
        CURRENT.with_borrow(|host| match host {
            Some(host) => host.lines.borrow_mut().push((level, message.to_owned())),
            None => eprintln!("{level:?}: {message}"),
        });
    }

    pub(crate) fn now() -> SystemTime {
        CURRENT.with_borrow(|host| host.as_ref()?.now).unwrap_or_else(SystemTime::now)
    }

    pub(crate) fn namespace() -> Result<Option<String>> {
        with_host(|host| host.namespace.as_ref().map(Value::to_string))
    }

    pub(crate) fn get(
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<String>> {
        let is_named = |object: &Value| {
            namespace_of(object) == namespace && object["metadata"]["name"] == name
        };
        Ok(all(api_version, kind)?.into_iter().find(is_named).map(|object| object.to_string()))
    }

    pub(crate) fn list(api_version: &str, kind: &str, namespace: &str) -> Result<String> {
        let is_inside = |object: &Value| namespace.is_empty() || namespace_of(object) == namespace;
        Ok(Value::from_iter(all(api_version, kind)?.into_iter().filter(is_inside)).to_string())
    }

    fn namespace_of(object: &Value) -> &str {
        object["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    fn all(api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let is_of_kind =
            |object: &&Value| object["apiVersion"] == api_version && object["kind"] == kind;
        with_host(|host| host.objects.iter().filter(is_of_kind).cloned().collect())
    }

    fn with_host<T>(read: impl FnOnce(&FakeHost) -> T) -> Result<T> {
        CURRENT.with_borrow(|host| match host {
            Some(host) => Ok(read(host)),
            None => Err(Error::new("a lookup in a test must be inside `FakeHost::run`")),
        })
    }
}
