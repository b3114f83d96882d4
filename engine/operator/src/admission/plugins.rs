//! Admission of a change to a Plugin, and of a dry run that depends on one.

use std::sync::Arc;
use std::time::Instant;

use celgate::internal::Role;
use celgate::{Plugin, PluginLoader, PluginSpec};
use celgate_webhook::components::RequestError;
use serde_json::json;

use super::Admission;
use super::documents::Verdict;
use crate::client::{ApiError, DynamicApi};
use crate::policies::documents::{Document, StoredDocument};
use crate::policies::kinds::{self, CELGATE_GROUP};
use crate::policies::plugins::AdmissionLoader;
use crate::policies::upgrades::describe_breakage;

impl Admission {
    /// Reviews the change from `old` to `new`, of which one may be missing. It is refused if the module
    /// is known not to load, or a document that works now would break.
    pub(super) fn review_plugin(
        &self,
        old: Option<&Arc<Document>>,
        new: Option<&Arc<Document>>,
        deadline: Instant,
    ) -> Result<Verdict, RequestError> {
        let name = old.or(new).map_or("", |plugin| plugin.name());
        let mut others = self.list_own(Role::Policy, deadline)?;
        let watched = self.compiler.documents.all().unwrap_or_default().into_iter();
        others.extend(watched.map(|it| it.document).filter(|it| it.is(Role::Exception)));
        others.retain(|document| document.uses_plugin(name));
        let plugins = self.list_own(Role::Plugin, deadline)?;
        others.extend(plugins.into_iter().filter(|plugin| plugin.name() != name));
        let compile = |plugin: Option<&Arc<Document>>, loader: Option<Arc<AdmissionLoader>>| {
            let documents = others.iter().chain(plugin).cloned().collect();
            self.compiler.compile(documents, loader.map(|loader| loader as _))
        };
        let loader = self.plugin_loader(new, deadline)?;
        let after = compile(new, loader.clone());
        if let Some(Err(problem)) = new.map(|new| after.status_of(new, &self.compiler.settings)) {
            return Ok(Verdict::Deny { cause: problem.message });
        }
        let before = compile(old, self.plugin_loader(None, deadline)?);
        let failure = loader.as_ref().and_then(|loader| loader.failure());
        let cause = match (failure, after.first_broken_since(&before)) {
            (Some(failure), _) if failure.is_permanent => {
                format!("its module does not load: {}", failure.message)
            }
            (Some(failure), _) => {
                let meanwhile = match self.policies()?.modules.has(name) {
                    true => "its last good module runs",
                    false => "the rules that use it end in an error",
                };
                let warning = format!("{meanwhile} until this one has loaded: {}", failure.message);
                return Ok(Verdict::Allow { warnings: vec![warning] });
            }
            (None, Some(user)) if new.is_none() => {
                format!("it is in use; delete or change the {} '{}' first", user.kind, user.name)
            }
            (None, Some(user)) => format!("its module {}", describe_breakage(user)),
            (None, None) => return Ok(Verdict::Allow { warnings: Vec::new() }),
        };
        Ok(Verdict::Deny { cause })
    }

    /// Whether `document` compiles if each plugin that it uses offers whatever it asks for. A dry run
    /// stores nothing, so the Plugin that is applied together with it cannot be seen.
    pub(super) fn compiles_with_any_plugins(&self, document: &Arc<Document>) -> bool {
        let stand_ins = document.plugin_names().into_iter().filter_map(|name| {
            let plugin = json!({
                "apiVersion": format!("{CELGATE_GROUP}/v1"), "kind": "Plugin",
                "metadata": {"name": name}, "spec": {"source": "configmap://a/b/c"},
            });
            Some(StoredDocument::new(serde_json::from_value(plugin).ok()?).document)
        });
        let documents = Vec::from_iter(stand_ins.chain([document.clone()]));
        documents.len() > 1 && {
            let compiled = self.compiler.compile(documents, Some(Arc::new(SkipLoading)));
            compiled.status_of(document, &self.compiler.settings).is_ok()
        }
    }

    /// A loader that waits for the modules that `document` is about. Half of the time is left for the
    /// rest, and a plugin that is still loading then accepts any use.
    pub(super) fn plugin_loader(
        &self,
        document: Option<&Arc<Document>>,
        deadline: Instant,
    ) -> Result<Option<Arc<AdmissionLoader>>, RequestError> {
        let running = self.policies()?.modules.clone();
        let half_time = deadline - deadline.saturating_duration_since(Instant::now()) / 2;
        let document = document.map(|document| (document.clone(), half_time));
        Ok(self.compiler.plugins.as_ref().map(|it| AdmissionLoader::new(it, running, document)))
    }

    /// Lists celgate's own cluster-scoped documents from the API server. The watch may lag, and one
    /// call of kubectl can change both a plugin and a policy that uses it.
    pub(super) fn list_own(
        &self,
        role: Role,
        deadline: Instant,
    ) -> Result<Vec<Arc<Document>>, RequestError> {
        let mut documents = Vec::new();
        for kind in kinds::with_role(role).filter(|kind| kind.group == CELGATE_GROUP) {
            let api = DynamicApi::new(&self.cache.client, kinds::resource(kind), "");
            let list = async {
                match api.list().await {
                    // The CRD of a kind that came with a later release may not be installed.
                    Err(ApiError::NotFound(_)) => Ok(Vec::new()),
                    listed => listed,
                }
            };
            let listed = self.lookups(deadline).wait(list);
            let listed = listed.map_err(|error| RequestError::Unavailable(error.to_string()))?;
            documents.extend(listed.into_iter().map(|object| StoredDocument::new(object).document));
        }
        Ok(documents)
    }
}

/// A loader that fetches nothing, so that its plugins accept any use.
struct SkipLoading;

impl PluginLoader for SkipLoading {
    fn load(&self, _: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        Err("it is only being checked".to_owned())
    }
}
