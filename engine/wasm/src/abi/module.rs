//! A guest that is a core module. The world has only strings, so the host speaks its part of the
//! component model's canonical ABI itself: a string is an address and a length, and an `option` or
//! a `result` is a tag followed by those two.

use std::borrow::Cow;

use celgate::PluginHost;
use tracing::Level;
use wasmtime::{
    AsContextMut, Caller, Extern, Instance, InstancePre, Linker, Memory, Module, ModuleExport,
    Result, Store, TypedFunc, WasmParams, WasmResults, format_err,
};

use super::{Export, Guest, wrong_world};
use crate::error::{CallError, LoadError};
use crate::program::import_names;
use crate::sandbox::{Call, Compiler, Copies, GuestMemory, State, check_answer_size};
use crate::wasi::preview1;

const ALLOCATE: &str = "cabi_realloc";
const LEVELS: [Level; 4] = [Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];

pub(super) struct ModuleGuest(Copies<Linked>);

struct Linked {
    module: InstancePre<State>,
    memory: ModuleExport,
    allocate: ModuleExport,
    initialize: Option<ModuleExport>,
    describe: ModuleExport,
    validate_settings: ModuleExport,
    check: ModuleExport,
    call: ModuleExport,
}

/// The means to put strings into a running guest.
struct Heap {
    memory: Memory,
    allocate: TypedFunc<(u32, u32, u32, u32), u32>,
}

impl ModuleGuest {
    pub(super) fn new(compiler: &Compiler<'_>, bytes: &[u8]) -> Result<ModuleGuest, LoadError> {
        let module: Module = compiler.compile(|| Ok(Cow::Borrowed(bytes)))?;
        let first = Linked::new(&module).map_err(wrong_world)?;
        let duplicates = compiler.duplicates(&module);
        Ok(ModuleGuest(Copies::new(first, duplicates.iter().flat_map(Linked::new))))
    }
}

impl Guest for ModuleGuest {
    fn imports(&self) -> Vec<String> {
        import_names(self.0.first().module.module(), '#')
    }

    fn run(&self, call: Call<'_>, export: Export<'_>) -> Result<Result<String, String>, CallError> {
        self.0.with_idle(|linked| call.run((), |store| linked.run(store, export)))
    }
}

/// The interface in a name such as `celgate:plugin/report@1.0.0`, for any version 1.
fn version_1_of(name: &str) -> Option<&str> {
    name.split_once("@1.").map(|(interface, _)| interface)
}

impl Linked {
    fn new(module: &Module) -> Result<Linked> {
        let mut linker = Linker::new(module.engine());
        preview1::define(&mut linker, module)?;
        for import in module.imports() {
            define_import(&mut linker, import.module(), import.name())?;
        }
        let export = |name: &str| {
            module.get_export_index(name).ok_or_else(|| format_err!("it does not export `{name}`"))
        };
        let mut interfaces = module.exports().filter_map(|it| it.name().split('#').next());
        let guest = interfaces.find(|it| version_1_of(it) == Some("celgate:plugin/guest"));
        let guest = guest.unwrap_or("celgate:plugin/guest@1.0.0");
        let function = |name: &str| export(&format!("{guest}#{name}"));
        Ok(Linked {
            module: linker.instantiate_pre(module)?,
            describe: function("describe")?,
            validate_settings: function("validate-settings")?,
            check: function("check")?,
            call: function("call")?,
            memory: export("memory")?,
            allocate: export(ALLOCATE)?,
            initialize: module.get_export_index("_initialize"),
        })
    }

    fn run(&self, store: &mut Store<State>, export: Export<'_>) -> Result<Result<String, String>> {
        let instance = self.module.instantiate(&mut *store)?;
        if let Some(initialize) = &self.initialize {
            call::<(), ()>(store, instance, initialize, ())?;
        }
        let memory = instance.get_module_export(&mut *store, &self.memory);
        let allocate = instance.get_module_export(&mut *store, &self.allocate);
        let heap = Heap::new(&mut *store, memory, allocate)?;
        let mut put = |text: &str| heap.put(&mut *store, text);
        let answer: u32 = match export {
            Export::Describe => call(store, instance, &self.describe, ())?,
            Export::ValidateSettings { check, settings } => {
                let ([a, b], [c, d]) = (put(check)?, put(settings)?);
                call(store, instance, &self.validate_settings, (a, b, c, d))?
            }
            Export::Check { check, request, settings } => {
                let ([a, b], [c, d], [e, f]) = (put(check)?, put(request)?, put(settings)?);
                call(store, instance, &self.check, (a, b, c, d, e, f))?
            }
            Export::Call { function, arguments } => {
                let ([a, b], [c, d]) = (put(function)?, put(arguments)?);
                call(store, instance, &self.call, (a, b, c, d))?
            }
        };
        let memory = GuestMemory(heap.memory.data_mut(store));
        if let Export::Describe = export {
            return string_at(&memory, answer).map(Ok);
        }
        let payload = || string_at(&memory, answer.saturating_add(4));
        match (memory.read(answer, 1)?, export) {
            ([0], Export::ValidateSettings { .. }) => Ok(Ok(String::new())),
            ([0], _) => payload().map(Ok),
            _ => payload().map(Err),
        }
    }
}

fn call<Parameters: WasmParams, Results: WasmResults>(
    store: &mut Store<State>,
    instance: Instance,
    export: &ModuleExport,
    parameters: Parameters,
) -> Result<Results> {
    let function = instance.get_module_export(&mut *store, export).and_then(Extern::into_func);
    let function = function.ok_or_else(|| format_err!("an export is no function"))?;
    function.typed(&*store)?.call(store, parameters)
}

/// Copies the string whose address and length are at `address`.
fn string_at(memory: &GuestMemory<'_>, address: u32) -> Result<String> {
    let (words, _) = memory.read(address, 8)?.as_chunks();
    let text = memory.string(u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]))?;
    Ok(check_answer_size(text)?.to_owned())
}

impl Heap {
    fn new(
        store: impl AsContextMut,
        memory: Option<Extern>,
        allocate: Option<Extern>,
    ) -> Result<Heap> {
        let allocate = allocate.and_then(Extern::into_func);
        Ok(Heap {
            memory: memory.and_then(Extern::into_memory).ok_or(CallError::NoMemory)?,
            allocate: allocate
                .ok_or_else(|| format_err!("`{ALLOCATE}` is no function"))?
                .typed(store)?,
        })
    }

    /// Returns the address and the length of the guest's copy.
    fn put(&self, mut store: impl AsContextMut, text: &str) -> Result<[u32; 2]> {
        let length = u32::try_from(text.len())?;
        let address = self.allocate.call(&mut store, (0, 0, 1, length))?;
        GuestMemory(self.memory.data_mut(&mut store)).write(address, text.as_bytes())?;
        Ok([address, length])
    }
}

/// Defines one of the world's imports. Any other is left for the linker to refuse.
fn define_import(linker: &mut Linker<State>, module: &str, name: &str) -> Result<()> {
    type Context<'a> = Caller<'a, State>;
    let log = |mut caller: Context<'_>, level: u32, address, length| -> Result<()> {
        let (memory, state) = GuestMemory::of(&mut caller)?;
        let level = LEVELS.get(level as usize).unwrap_or(&Level::ERROR);
        state.log(*level, memory.string(address, length)?);
        Ok(())
    };
    let abort = |mut caller: Context<'_>, address, length| -> Result<()> {
        let (memory, _) = GuestMemory::of(&mut caller)?;
        Err(CallError::Guest(memory.string(address, length)?.to_owned()).into())
    };
    let get = |mut caller: Context<'_>, a, b, c, d, e, f, g, h, answer| {
        let strings = [(a, b), (c, d), (e, f), (g, h)];
        let found = look_up(&mut caller, strings, |host, [version, kind, namespace, name]| {
            host.get(version, kind, namespace, name)
        })?;
        put_option(&mut caller, answer, found)
    };
    let list = |mut caller: Context<'_>, a, b, c, d, e, f, answer| {
        let strings = [(a, b), (c, d), (e, f)];
        let found = look_up(&mut caller, strings, |host, [version, kind, namespace]| {
            host.list(version, kind, namespace)
        })?;
        put_string(&mut caller, answer, &found)
    };
    let namespace = |mut caller: Context<'_>, answer| {
        let found = look_up(&mut caller, [], |host, []| host.namespace())?;
        put_option(&mut caller, answer, found)
    };
    let now = |caller: Context<'_>| caller.data().now_in_nanoseconds();
    match (version_1_of(module).unwrap_or_default(), name) {
        ("celgate:plugin/report", "log") => linker.func_wrap(module, name, log)?,
        ("celgate:plugin/report", "abort") => linker.func_wrap(module, name, abort)?,
        ("celgate:plugin/cluster", "get") => linker.func_wrap(module, name, get)?,
        ("celgate:plugin/cluster", "list") => linker.func_wrap(module, name, list)?,
        ("celgate:request/context", "namespace") => linker.func_wrap(module, name, namespace)?,
        ("celgate:request/context", "now") => linker.func_wrap(module, name, now)?,
        _ => linker,
    };
    Ok(())
}

/// `strings` are the addresses and lengths of the lookup's arguments.
fn look_up<T, const N: usize>(
    caller: &mut Caller<'_, State>,
    strings: [(u32, u32); N],
    lookup: impl FnOnce(&dyn PluginHost, [&str; N]) -> Result<T, String>,
) -> Result<T> {
    let (memory, state) = GuestMemory::of(caller)?;
    let mut arguments = [""; N];
    for (argument, (address, length)) in arguments.iter_mut().zip(strings) {
        *argument = memory.string(address, length)?;
    }
    state.look_up(|host| lookup(host, arguments).map_err(CallError::Host))
}

fn put_option(caller: &mut Caller<'_, State>, address: u32, text: Option<String>) -> Result<()> {
    GuestMemory::of(caller)?.0.write(address, &[text.is_some().into()])?;
    text.map_or(Ok(()), |text| put_string(caller, address.saturating_add(4), &text))
}

fn put_string(caller: &mut Caller<'_, State>, address: u32, text: &str) -> Result<()> {
    let (memory, allocate) = (caller.get_export("memory"), caller.get_export(ALLOCATE));
    let words = Heap::new(&mut *caller, memory, allocate)?.put(&mut *caller, text)?;
    GuestMemory::of(caller)?.0.write(address, words.map(u32::to_le_bytes).as_flattened())
}
