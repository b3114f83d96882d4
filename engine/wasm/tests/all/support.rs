//! Tiny guests, and a host for them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use celgate::{Finding, Plugin, PluginHost, PluginLoader, PluginSource, PluginSpec};
use celgate_wasm::Loader;
use tempfile::NamedTempFile;
use wit_component::StringEncoding;

pub(crate) const ONE_CHECK: &str = r#"{"checks": [{"name": "probe"}]}"#;
pub(crate) const PASS: &str = r#"{"findings": []}"#;
pub(crate) const WORLD: &str = include_str!("../../../../sdk/wit/plugin.wit");

/// One pool for all tests, as in a server.
pub(crate) static LOADER: LazyLock<Loader> = LazyLock::new(|| Loader::with_cache(None));

pub(crate) fn frozen_guest() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests/v1.wasm")
}

/// A guest that answers a check with its settings, and a function with its arguments. Before
/// that, a check of any name but "probe" runs `code`, where `$text` and `$length` are the request.
pub(crate) fn guest(description: &str, code: &str) -> Vec<u8> {
    with_world(&guest_text(description, code), WORLD)
}

/// A guest as if built for another version of the ABI.
pub(crate) fn guest_of_version(version: &str) -> Vec<u8> {
    let [text, world] =
        [&guest_text(ONE_CHECK, ""), WORLD].map(|text| text.replace("1.0.0", version));
    with_world(&text, &world)
}

pub(crate) fn guest_text(description: &str, code: &str) -> String {
    let length = description.len();
    format!(
        r#"(module
  (import "celgate:plugin/report@1.0.0" "log" (func $log (param i32 i32 i32)))
  (import "celgate:plugin/report@1.0.0" "abort" (func $abort (param i32 i32)))
  (import "celgate:plugin/cluster@1.0.0" "list" (func $list (param i32 i32 i32 i32 i32 i32 i32)))
  (memory (export "memory") 32)
  (table $table 1 funcref)
  (global $heap (mut i32) (i32.const 1024))
  (data (i32.const 100) {description:?})
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $heap)
    (global.set $heap (i32.add (global.get $heap) (local.get $size))))
  (func $result (param $failed i32) (param $text i32) (param $length i32) (result i32)
    (i32.store (i32.const 0) (local.get $failed))
    (i32.store (i32.const 4) (local.get $text))
    (i32.store (i32.const 8) (local.get $length))
    (i32.const 0))
  (func $recurse (call $recurse))
  (func (export "celgate:plugin/guest@1.0.0#describe") (result i32)
    (drop (call $result (i32.const 0) (i32.const 100) (i32.const {length})))
    (i32.const 4))
  (func (export "celgate:plugin/guest@1.0.0#validate-settings") (param i32 i32 i32 i32) (result i32)
    (call $list (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 16))
    (call $result (i32.const 0) (i32.const 0) (i32.const 0)))
  (func (export "celgate:plugin/guest@1.0.0#check")
    (param $name i32) (param i32) (param $text i32) (param $length i32) (param i32 i32) (result i32)
    (if (i32.ne (i32.load (local.get $name)) (i32.const 0x626f7270)) (then {code}))
    (call $result (i32.const 0) (local.get 4) (local.get 5)))
  (func (export "celgate:plugin/guest@1.0.0#call") (param i32 i32 i32 i32) (result i32)
    (call $result (i32.const 0) (local.get 2) (local.get 3))))"#
    )
}

pub(crate) fn with_world(text: &str, world: &str) -> Vec<u8> {
    let mut resolve = wit_parser::Resolve::new();
    let package = resolve.push_str("plugin.wit", world).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module = wat::parse_str(text).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .unwrap();
    module
}

pub(crate) fn spec_for(file: &Path) -> PluginSpec {
    PluginSpec::new("tested", PluginSource::File(file.to_owned()))
}

pub(crate) fn load(module: &[u8]) -> Result<Arc<dyn Plugin>, String> {
    load_with(&LOADER, module, |_| {})
}

pub(crate) fn load_with(
    loader: &Loader,
    module: &[u8],
    adjust: impl FnOnce(&mut PluginSpec),
) -> Result<Arc<dyn Plugin>, String> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, module).unwrap();
    let mut spec = spec_for(file.path());
    adjust(&mut spec);
    loader.load(&spec)
}

/// Calls the check that runs a [`guest`]'s `code`.
pub(crate) fn run_faulty_check(
    plugin: &dyn Plugin,
    request: &str,
    host: &Host,
) -> Result<Vec<Finding>, String> {
    plugin.check("faulty", request, PASS, host)
}

pub(crate) struct Host {
    pub(crate) deadline: Instant,
    /// The answer to any lookup.
    pub(crate) found: Result<Option<String>, String>,
    pub(crate) secret: bool,
    /// Called at each lookup.
    pub(crate) pause: Box<dyn Fn()>,
    pub(crate) asked: RefCell<Vec<String>>,
    pub(crate) kept_in_error: RefCell<Option<String>>,
}

impl Default for Host {
    fn default() -> Host {
        Host {
            deadline: Instant::now() + Duration::from_secs(90),
            found: Ok(None),
            secret: false,
            pause: Box::new(|| {}),
            asked: RefCell::default(),
            kept_in_error: RefCell::default(),
        }
    }
}

impl PluginHost for Host {
    fn deadline(&self) -> Instant {
        self.deadline
    }

    fn get(
        &self,
        version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<String>, String> {
        self.asked.borrow_mut().push([version, kind, namespace, name].join("/"));
        (self.pause)();
        self.found.clone()
    }

    fn list(&self, version: &str, kind: &str, namespace: &str) -> Result<String, String> {
        Ok(format!("[{}]", self.get(version, kind, namespace, "*")?.unwrap_or_default()))
    }

    fn handles_secret(&self) -> bool {
        self.secret
    }

    fn keep_in_error(&self, part: &str) {
        self.kept_in_error.replace(Some(part.to_owned()));
    }
}
