//! celgate's own protocol: the world in sdk/wit.

mod answer;

use std::borrow::Cow;

use celgate::PluginAnswer;
use tracing::Level;
use wasmparser::Parser;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker};
use wit_component::ComponentEncoder;

use self::bindings::celgate::plugin::{cluster, report};
use self::bindings::exports::celgate::plugin::guest::Guest;
use self::bindings::{Plugin, PluginPre};
use crate::error::{CallError, LoadError};
use crate::program::{Exports, Imports, Program};
use crate::sandbox::{Call, Compiler, Copies, State, check_answer_size};

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        imports: { default: trappable },
    });
}

pub(crate) const PROTOCOL: &str = "celgate:plugin@1.0.0";

pub(crate) struct ComponentProgram(Copies<PluginPre<State>>);

impl ComponentProgram {
    pub(crate) fn new(
        compiler: &Compiler<'_>,
        bytes: &[u8],
        imports: &Imports<'_>,
    ) -> Result<ComponentProgram, LoadError> {
        if let Some((module, name)) =
            imports.iter().find(|(module, _)| !is_celgate_interface(module))
        {
            return Err(LoadError::ForeignImport {
                module: module.to_string(),
                name: name.to_string(),
            });
        }
        let component: Component = compiler.compile(|| as_component(bytes))?;
        let link = |component: &Component| {
            let mut linker = Linker::new(component.engine());
            Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
            PluginPre::new(linker.instantiate_pre(component)?)
        };
        let first = link(&component).map_err(wrong_world)?;
        let duplicates = compiler.duplicates(&component);
        Ok(ComponentProgram(Copies::new(first, duplicates.iter().flat_map(link))))
    }

    /// Makes one call on a fresh instance. `body`'s inner result is the ABI's `result<_, string>`.
    fn run<T>(
        &self,
        call: Call<'_>,
        body: impl FnOnce(&Guest, &mut Store<State>) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T, CallError> {
        let answer = self.0.with_idle(|plugin| {
            call.run((), |store| {
                let instance = plugin.instantiate(&mut *store)?;
                body(instance.celgate_plugin_guest(), store)
            })
        })?;
        answer.map_err(CallError::Guest)
    }
}

fn is_celgate_interface(module: &str) -> bool {
    module.starts_with("celgate:plugin/")
}

/// wasmtime and wit-component have different error types. Both print their causes with `#`.
fn wrong_world(error: impl std::fmt::Display) -> LoadError {
    LoadError::WrongWorld { cause: format!("{error:#}") }
}

/// `cargo build` gives a core module, with its world in a custom section.
fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    let encoded = ComponentEncoder::default().module(bytes).and_then(|mut parts| parts.encode());
    encoded.map(Cow::Owned).map_err(wrong_world)
}

impl Program for ComponentProgram {
    fn protocol(&self) -> &'static str {
        PROTOCOL
    }

    fn imports(&self) -> Vec<String> {
        let engine = self.0.first().engine();
        let mut imports = Vec::new();
        let component = self.0.first().instance_pre().component();
        for (interface, item) in component.component_type().imports(engine) {
            let ComponentItem::ComponentInstance(instance) = item.ty else { continue };
            let functions = instance
                .exports(engine)
                .filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)));
            imports.extend(functions.map(|(name, _)| format!("{interface}#{name}")));
        }
        imports
    }

    fn describe(&self, call: Call<'_>) -> Result<Exports, LoadError> {
        let json = self.run(call, |guest, store| guest.call_describe(store).map(Ok))?;
        answer::exports(&check_answer_size(json)?)
    }

    fn validate_settings(
        &self,
        call: Call<'_>,
        check: &str,
        settings: &str,
    ) -> Result<(), CallError> {
        self.run(call, |guest, store| guest.call_validate_settings(store, check, settings))
    }

    fn check(
        &self,
        call: Call<'_>,
        check: &str,
        request: &str,
        settings: &str,
    ) -> Result<PluginAnswer, CallError> {
        let json =
            self.run(call, |guest, store| guest.call_check(store, check, request, settings))?;
        answer::verdict(&check_answer_size(json)?)
    }

    fn call(&self, call: Call<'_>, function: &str, arguments: &str) -> Result<String, CallError> {
        let json = self.run(call, |guest, store| guest.call_call(store, function, arguments))?;
        answer::value(check_answer_size(json)?)
    }
}

impl report::Host for State {
    fn log(&mut self, level: report::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            report::Level::Debug => Level::DEBUG,
            report::Level::Info => Level::INFO,
            report::Level::Warn => Level::WARN,
            report::Level::Error => Level::ERROR,
        };
        State::log(self, level, &message);
        Ok(())
    }

    fn abort(&mut self, message: String) -> wasmtime::Result<()> {
        Err(CallError::Guest(message).into())
    }
}

impl cluster::Host for State {
    fn get(
        &mut self,
        api_version: String,
        kind: String,
        namespace: String,
        name: String,
    ) -> wasmtime::Result<Option<String>> {
        self.look_up(|host| {
            host.get(&api_version, &kind, &namespace, &name).map_err(CallError::Host)
        })
    }

    fn list(
        &mut self,
        api_version: String,
        kind: String,
        namespace: String,
    ) -> wasmtime::Result<String> {
        self.look_up(|host| host.list(&api_version, &kind, &namespace).map_err(CallError::Host))
    }
}
