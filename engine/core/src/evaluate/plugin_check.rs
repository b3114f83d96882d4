//! A plugin's check as a validation or a mutation: its findings become results like any other.

use std::collections::HashMap;

use celgate_cel::{Error, Map, Path, Value, json};

use super::activation::Activation;
use super::existing::{Existing, allows_existing};
use super::matching::View;
use super::plugin_host::CallError;
use super::validation::BindingEvaluator;
use crate::decision::{Outcome, RuleResult};
use crate::lookup::{Finding, Object, Plugin, PluginAnswer, PluginHost};
use crate::policy::{PluginCheck, Validation};
use crate::request::MAX_REVIEW_BYTES;

impl<'e> BindingEvaluator<'_, 'e> {
    /// One result for each distinct message, with the fields of the findings that have it.
    pub(super) fn plugin_results(
        &mut self,
        activation: Activation<'_, '_>,
        validation: &Validation,
        check: &PluginCheck,
    ) -> Vec<RuleResult<'e>> {
        let actions = validation.actions.unwrap_or(self.binding.actions);
        let outcome = findings(activation, self.view, check);
        self.note(|| match &outcome {
            Ok(found) => format!(
                "the check '{}' of the plugin '{}' gives {} findings",
                check.name,
                check.plugin.spec.name,
                found.len()
            ),
            Err(error) => error.to_string(),
        });
        let found = match outcome {
            Ok(found) => found,
            Err(error) if error.is_unknown() => return vec![self.undetermined(&error, actions)],
            Err(error) => return vec![self.validation_error(&error.to_string(), actions)],
        };
        let allows =
            if found.is_empty() { Ok(false) } else { allows_existing(activation, self.view) };
        let before = activation.of_old_object().ok().flatten().filter(|_| allows != Ok(false));
        let old = match before.map(|before| findings(before, self.view, check)) {
            Some(Err(error)) if error.is_unknown() => {
                return vec![self.undetermined(&error, actions)];
            }
            old => old.and_then(Result::ok).unwrap_or_default(),
        };
        if let (Err(unknown), false) = (&allows, old.is_empty()) {
            return vec![self.undetermined(unknown, actions)];
        }
        let mut existing = Existing::of(old.iter().map(|(_, path)| path), activation.old_object);
        let separator = if validation.message.is_empty() { "" } else { ": " };
        let mut results: Vec<RuleResult<'e>> = Vec::new();
        let mut positions = HashMap::new();
        let mut locator = self.builder.locator();
        for (finding, path) in found {
            let is_tolerated = existing.take(&path, activation.object);
            let position = *positions.entry((is_tolerated, finding.message)).or_insert_with_key(
                |(_, message)| {
                    let message = format!("{}{separator}{message}", validation.message);
                    results.push(self.failure(validation, message.into(), is_tolerated));
                    results.len() - 1
                },
            );
            let field = celgate_cel::Field::at(activation.subject(), path);
            let mut field = self.builder.field(field, self.view, locator.as_mut());
            field.iter_mut().filter(|_| finding.sensitive).for_each(|field| field.redact());
            results[position].fields.extend(field);
        }
        results
    }

    /// The JSON patch that a check gives. Its findings are recorded, and deny the request.
    pub(super) fn plugin_patch(
        &mut self,
        activation: Activation<'_, '_>,
        check: &PluginCheck,
    ) -> Result<Option<Object>, Error> {
        let (found, patch) = run(activation, self.view, check, |code, request, host| {
            code.mutate(&check.name, request, &check.settings, host)
        })?;
        for (finding, path) in found {
            let field = celgate_cel::Field::at(activation.subject(), path);
            let mut field = self.builder.field(field, self.view, self.builder.locator().as_mut());
            field.iter_mut().filter(|_| finding.sensitive).for_each(|field| field.redact());
            let result = self.result(Outcome::Fail, finding.message, self.binding.actions);
            self.builder
                .decision
                .results
                .push(RuleResult { fields: Vec::from_iter(field), ..result });
        }
        Ok(patch)
    }
}

type Findings = Vec<(Finding, Path)>;

fn findings(
    activation: Activation<'_, '_>,
    view: View<'_>,
    check: &PluginCheck,
) -> Result<Findings, Error> {
    let answer = run(activation, view, check, |code, request, host| {
        Ok(PluginAnswer::new(code.check(&check.name, request, &check.settings, host)?, None))
    });
    Ok(answer?.0)
}

fn run(
    activation: Activation<'_, '_>,
    view: View<'_>,
    check: &PluginCheck,
    call: impl FnOnce(&dyn Plugin, &str, &dyn PluginHost) -> Result<PluginAnswer, String>,
) -> Result<(Findings, Option<Object>), Error> {
    let request = request_for_plugin(activation, view);
    // A check is handed the whole request, and may read any part of it.
    if activation.admission.is_partial {
        request.wholly_known().map_err(|unknown| {
            let name = &check.plugin.spec.name;
            Error::unknown(format!("{unknown}, and the plugin '{name}' may read it"))
        })?;
    }
    let request = json::to_string(request, 2 * MAX_REVIEW_BYTES)
        .ok_or_else(|| Error::new("the request is too large to pass to a plugin"))?;
    activation.with_plugin(&check.plugin, |code, host| {
        let answer = call(code, &request, host).map_err(CallError::Plugin)?;
        let patch = answer.patch.as_deref().map(Object::from_json).transpose();
        let found = answer.findings.into_iter().map(|finding| {
            let path = host
                .scrub(finding.path.clone())
                .parse()
                .map_err(|()| CallError::MalformedPath(finding.path.clone()))?;
            Ok((Finding { message: host.scrub(finding.message), ..finding }, path))
        });
        Ok((found.collect::<Result<_, _>>()?, patch.map_err(CallError::MalformedAnswer)?))
    })
}

/// Where a controller is shown as a Pod, `kind` and `resource` say so too: a check that handles only
/// Pods would pass it otherwise. `requestKind` and `requestResource` stay the controller's.
fn request_for_plugin<'a>(activation: Activation<'a, '_>, view: View<'_>) -> Value<'a> {
    let request = activation.request(true);
    if !matches!(view, View::Template(_)) {
        return request;
    }
    let mut entries = request.as_map().unwrap_or_default().entries().to_vec();
    for (key, name) in [("kind", "Pod"), ("resource", "pods")] {
        let fields = [("group", ""), ("version", "v1"), (key, name)];
        let fields = fields.map(|(field, text)| (field, Value::String(text)));
        entries.push((Value::String(key), Value::Map(Map::of_fields(activation.arena, fields))));
    }
    Value::Map(Map::new(activation.arena, &entries))
}
