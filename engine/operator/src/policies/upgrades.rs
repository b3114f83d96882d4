//! Keeps a plugin's last good module in force where its change would break the policies that use it.

use std::collections::BTreeMap;
use std::sync::Arc;

use celgate::DocumentStatus;
use celgate::internal::Role;

use super::compiler::{CompiledPolicies, Compiler, summarize};
use super::documents::Document;
use super::plugins::{PendingPlugin, RecordingLoader};

/// An engine, and the plugins that were still loading when it was built.
type Compiled = (CompiledPolicies, Vec<PendingPlugin>);

impl Compiler {
    /// Compiles `documents` with each plugin's newest module. A plugin keeps the module that it has in
    /// `previous` if it is among the `deleted`, or its newest did not load or breaks a document.
    pub(super) fn compile_with_good_modules(
        &self,
        documents: &[Arc<Document>],
        deleted: &[Arc<Document>],
        previous: Option<&CompiledPolicies>,
    ) -> Compiled {
        let Some(plugins) = &self.plugins else {
            return (self.compile(documents.to_vec(), None), Vec::new());
        };
        let running = previous.map(|it| it.modules.clone()).unwrap_or_default();
        let compile = |held_back: &BTreeMap<String, String>| -> Compiled {
            let loader = RecordingLoader::new(plugins, running.clone(), held_back.clone());
            let mut compiled = self.compile(documents.to_vec(), Some(loader.clone()));
            let pending;
            (compiled.modules, pending) = loader.take_given();
            (compiled, pending)
        };
        let reason =
            |plugin: &Arc<Document>| (plugin.name().to_owned(), "it was deleted".to_owned());
        let mut held_back = BTreeMap::from_iter(deleted.iter().map(reason));
        let mut best = compile(&held_back);
        for name in best.0.modules.replaced_since(&running) {
            if best.0.engine.documents().iter().all(|status| status.errors.is_empty()) {
                break;
            }
            held_back.insert(name.clone(), String::new());
            match best.0.first_broken_since(&compile(&held_back).0).map(describe_breakage) {
                Some(reason) => {
                    held_back.insert(name, format!("its new module {reason}"));
                    best = compile(&held_back);
                }
                None => drop(held_back.remove(&name)),
            }
        }
        best
    }
}

/// The Plugins that run in `previous`, and that `documents` use but no longer have.
pub(super) fn deleted_plugins_in_use(
    documents: &[Arc<Document>],
    previous: &CompiledPolicies,
) -> Vec<Arc<Document>> {
    let is_needed = |plugin: &&Arc<Document>| {
        let name = plugin.name();
        plugin.is(Role::Plugin)
            && previous.modules.has(name)
            && !documents.iter().any(|document| document.is_plugin_named(name))
            && documents.iter().any(|document| document.uses_plugin(name))
    };
    previous.documents.iter().filter(is_needed).cloned().collect()
}

impl CompiledPolicies {
    /// A document that has an error here, and fewer in `other`.
    pub(crate) fn first_broken_since(&self, other: &CompiledPolicies) -> Option<&DocumentStatus> {
        fn identity(status: &DocumentStatus) -> [&String; 4] {
            [&status.api_version, &status.kind, &status.namespace, &status.name]
        }
        let mut broken = self.engine.documents().iter().filter(|it| !it.errors.is_empty());
        broken.find(|status| {
            let before =
                other.engine.documents().iter().find(|it| identity(it) == identity(status));
            before.is_some_and(|before| before.errors.len() < status.errors.len())
        })
    }
}

pub(crate) fn describe_breakage(broken: &DocumentStatus) -> String {
    let DocumentStatus { kind, name, errors, .. } = broken;
    format!("would break the {kind} '{name}': {}", summarize(errors, kind, name))
}
