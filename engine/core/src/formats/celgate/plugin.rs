//! Plugin documents, and the validations that use their checks.

use std::sync::Arc;
use std::time::Duration;

use celgate_cel::{Arena, Budget, Env, Path, Type, Value, did_you_mean};
use celgate_types::size_in_bytes;
use serde_json::{Map, Value as Json};

use super::spec::PluginDocumentSpec;
use crate::document::SerializeValue;
use crate::formats::common::spec::PluginUse;
use crate::formats::common::{CompileContext, Environments, PolicyScope, spec_path};
use crate::formats::kyverno;
use crate::lookup::{LoadedPlugin, PluginLoadError, PluginSource, PluginSpec, Plugins};
use crate::policy::PluginCheck;

pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// What the warning about a module that did not load says.
pub(crate) const NOT_LOADED: &str = "did not load, so the rules that use it end in an error";

pub(super) fn plugin(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Option<LoadedPlugin> {
    let document = context.document::<PluginDocumentSpec>()?;
    let lookups = document
        .spec
        .lookups
        .iter()
        .map(|lookup| (lookup.api_version.clone(), lookup.kind.clone()))
        .collect();
    let code_spec = code_spec(context, document.metadata.name, &document.spec)
        .map_err(|(path, problem)| context.error(&path, problem))
        .ok()?;
    load(context, environments, code_spec, lookups, &spec_path("source"))
}

/// `path` is that of the field which names the module.
pub(crate) fn load(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    code_spec: PluginSpec,
    lookups: Vec<(String, String)>,
    path: &Path,
) -> Option<LoadedPlugin> {
    if environments.is_for_conversion {
        let code = Err(PluginLoadError::Loader("it is only being converted".to_owned()));
        return Some(LoadedPlugin { spec: code_spec, lookups, code });
    }
    let Some(loader) = &environments.loader else {
        context.error(path, "cannot be loaded: this program was built without a plugin runtime");
        return None;
    };
    let mut loaded = LoadedPlugin {
        code: loader.load(&code_spec).map_err(PluginLoadError::Loader),
        spec: code_spec,
        lookups,
    };
    if let Err(problem) = loaded.functions() {
        loaded.code = Err(problem);
    }
    if let Err(problem) = &loaded.code {
        context.warn(path, &format!("{NOT_LOADED}: {problem}"));
    }
    Some(loaded)
}

fn code_spec(
    context: &CompileContext<'_>,
    name: String,
    written: &PluginDocumentSpec,
) -> Result<PluginSpec, (Path, &'static str)> {
    let sha256 = written
        .sha256
        .as_ref()
        .map(|digest| digest.trim_start_matches("sha256:").to_ascii_lowercase());
    if sha256.as_ref().is_some_and(|digest| {
        digest.len() != 64 || !digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    }) {
        return Err((spec_path("sha256"), "must be 64 hex digits"));
    }
    let source = match written.source.split_once("://") {
        Some(("oci", reference)) if sha256.is_some() || reference.contains("@sha256:") => {
            PluginSource::Oci(reference.to_owned())
        }
        Some(("oci", _)) => {
            return Err((
                spec_path("source"),
                "must be pinned: end it in `@sha256:…`, or set `spec.sha256`",
            ));
        }
        Some(("configmap", place)) => {
            match <[String; 3]>::try_from(Vec::from_iter(place.split('/').map(str::to_owned))) {
                Ok([namespace, name, key]) => PluginSource::ConfigMap { namespace, name, key },
                Err(_) => {
                    return Err((
                        spec_path("source"),
                        "must be written configmap://NAMESPACE/NAME/KEY",
                    ));
                }
            }
        }
        Some(_) => {
            return Err((
                spec_path("source"),
                "must be a file, or start with `oci://` or `configmap://`",
            ));
        }
        None => PluginSource::File(
            std::path::Path::new(context.manifest.source().name()).with_file_name(&written.source),
        ),
    };
    let mut code = PluginSpec { sha256, ..PluginSpec::new(name, source) };
    if let Some(text) = &written.limits.memory {
        code.memory_bytes = memory_bytes(text).ok_or((
            spec_path("limits").key("memory"),
            "must be from 1Mi to 1Gi, written as in 64Mi",
        ))?;
    }
    if let Some(text) = &written.limits.timeout {
        code.timeout = timeout(text).ok_or((
            spec_path("limits").key("timeout"),
            "must be above 0 and at most 30s, written as in 500ms",
        ))?;
    }
    Ok(code)
}

fn memory_bytes(text: &str) -> Option<usize> {
    let bytes = size_in_bytes(text).and_then(|bytes| usize::try_from(bytes).ok());
    bytes.filter(|bytes| (1 << 20..=1 << 30).contains(bytes))
}

fn timeout(text: &str) -> Option<Duration> {
    let duration = Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    duration.filter(|duration| !duration.is_zero() && *duration <= MAX_TIMEOUT)
}

/// The check that `written`, at `path`, names.
pub(super) fn plugin_check(
    context: &mut CompileContext<'_>,
    plugins: &Plugins,
    written: &PluginUse,
    path: &Path,
) -> Option<PluginCheck> {
    let Some(plugin) = plugins.named(&written.name) else {
        let help = did_you_mean(
            &written.name,
            plugins.loaded.iter().map(|plugin| plugin.spec.name.as_str()),
        );
        context.report(
            context.at(&path.key("name"), "names no Plugin that is loaded").with_help(help),
        );
        return None;
    };
    let mut settings = written.settings.clone();
    let mut settings_path = path.key("settings");
    if let Some(expression) = &written.settings_expression {
        settings_path = path.key("settingsExpression");
        settings.extend(computed_settings(context, expression, &settings_path)?);
    }
    let settings = Json::Object(settings).to_string();
    let mut name = written.check.clone().unwrap_or_default();
    if let Ok(code) = &plugin.code {
        match code.checks() {
            [only] if name.is_empty() => name.clone_from(only),
            checks if checks.contains(&name) => {}
            [] => context.error(&path.key("name"), "names a plugin that has no checks"),
            checks => context.error(
                &path.key("check"),
                &format!("must be one of the plugin's checks: {}", checks.join(", ")),
            ),
        }
        if code.checks().contains(&name)
            && let Err(problem) = code.validate_settings(&name, &settings)
        {
            let verb = match written.settings_expression {
                Some(_) => "gives settings that are",
                None => "are",
            };
            context.error(&settings_path, &format!("{verb} refused by the plugin: {problem}"));
        }
    }
    Some(PluginCheck { plugin: Arc::clone(plugin), name, settings })
}

/// Runs a `settingsExpression`. It sees only `params`, so the plugin can validate the result at once.
fn computed_settings(
    context: &mut CompileContext<'_>,
    expression: &str,
    path: &Path,
) -> Option<Map<String, Json>> {
    let arena = Arena::new();
    let params = context.manifest.node_at(&spec_path("params")).map(|it| it.to_value(&arena));
    let mut env = Env::new(kyverno::library(PolicyScope::Cluster).with_celgate());
    if params.is_some() {
        env = env.with_global("params", 0, Type::Dyn);
    }
    let program =
        env.compile(expression).map_err(|error| context.expression_error(path, error)).ok()?;
    let globals = [params.unwrap_or(Value::Null)];
    let budget = Budget::new(u64::MAX);
    let problem = match program.run(&globals, &arena, &budget) {
        Ok(value) => match serde_json::to_value(SerializeValue::new(value)) {
            Ok(Json::Object(settings)) => return Some(settings),
            Ok(_) => format!("must evaluate to a map but got {}", value.type_name()),
            Err(error) => format!("ends in an error: {error}"),
        },
        Err(error) => format!("ends in an error: {error}"),
    };
    context.error(path, &problem);
    None
}
