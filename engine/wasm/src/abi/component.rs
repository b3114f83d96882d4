//! A guest that is a component, or is made into one.

use std::borrow::Cow;

use tracing::Level;
use wasmparser::Parser;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker};
use wit_component::ComponentEncoder;

use self::bindings::celgate::plugin::{cluster, report};
use self::bindings::celgate::request::context;
use self::bindings::{Plugin, PluginPre};
use super::{Export, Guest, wrong_world};
use crate::error::{CallError, LoadError};
use crate::sandbox::{Call, Compiler, Copies, State};
use crate::wasi::preview2::{self, Handles};

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        imports: { default: trappable },
    });
}

pub(super) struct ComponentGuest(Copies<PluginPre<State<Handles>>>);

impl ComponentGuest {
    pub(super) fn new(compiler: &Compiler<'_>, bytes: &[u8]) -> Result<ComponentGuest, LoadError> {
        let component: Component = compiler.compile(|| as_component(bytes))?;
        let link = |component: &Component| {
            let mut linker = Linker::new(component.engine());
            Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
            preview2::define(&mut linker, component)?;
            PluginPre::new(linker.instantiate_pre(component)?)
        };
        let first = link(&component).map_err(wrong_world)?;
        let duplicates = compiler.duplicates(&component);
        Ok(ComponentGuest(Copies::new(first, duplicates.iter().flat_map(link))))
    }
}

/// A core module has its world in a custom section.
fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    let encoded = ComponentEncoder::default().module(bytes).and_then(|mut parts| parts.encode());
    encoded.map(Cow::Owned).map_err(wrong_world)
}

impl Guest for ComponentGuest {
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

    fn run(&self, call: Call<'_>, export: Export<'_>) -> Result<Result<String, String>, CallError> {
        self.0.with_idle(|plugin| {
            call.run(Handles::default(), |store| {
                let instance = plugin.instantiate(&mut *store)?;
                let guest = instance.celgate_plugin_guest();
                match export {
                    Export::Describe => guest.call_describe(store).map(Ok),
                    Export::ValidateSettings { check, settings } => {
                        let verdict = guest.call_validate_settings(store, check, settings)?;
                        Ok(verdict.map(|()| String::new()))
                    }
                    Export::Check { check, request, settings } => {
                        guest.call_check(store, check, request, settings)
                    }
                    Export::Call { function, arguments } => {
                        guest.call_call(store, function, arguments)
                    }
                }
            })
        })
    }
}

impl context::Host for State<Handles> {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.now_in_nanoseconds())
    }

    fn namespace(&mut self) -> wasmtime::Result<Option<String>> {
        self.look_up(|host| host.namespace().map_err(CallError::Host))
    }
}

impl report::Host for State<Handles> {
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

impl cluster::Host for State<Handles> {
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
