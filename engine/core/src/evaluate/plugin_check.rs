//! A plugin's check as a validation: its findings become results like any other.

use celgate_cel::{Error, Map, Path, Value, json};

use super::activation::Trial;
use super::existing::Existing;
use super::matching::View;
use super::rules::Run;
use crate::decision::RuleResult;
use crate::lookup::Finding;
use crate::model::{PluginCheck, Validation};
use crate::request::MAX_REVIEW_BYTES;

impl<'e> Run<'_, 'e> {
    /// One result for each distinct message, with the fields of the findings that have it.
    pub(super) fn plugin_results(
        &mut self,
        trial: Trial<'_, '_>,
        validation: &Validation,
        check: &PluginCheck,
    ) -> Vec<RuleResult<'e>> {
        let actions = validation.actions.unwrap_or(self.binding.actions);
        let outcome = findings(trial, self.view, check);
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
            Err(error) => return vec![self.validation_error(error.to_string(), actions)],
        };
        let before = trial.before().ok().flatten();
        let before = before.filter(|_| self.policy.tolerates_existing && !found.is_empty());
        let old = match before.map(|before| findings(before, self.view, check)) {
            Some(Err(error)) if error.is_unknown() => {
                return vec![self.undetermined(&error, actions)];
            }
            old => old.and_then(Result::ok).unwrap_or_default(),
        };
        let mut existing = Existing::of(old.iter().map(|(_, path)| path), trial.old_object);
        let mut results: Vec<RuleResult<'e>> = Vec::new();
        for (finding, path) in found {
            let lead = if validation.message.is_empty() {
                String::new()
            } else {
                format!("{}: ", validation.message)
            };
            let result = self.failure(
                validation,
                (lead + &finding.message).into(),
                existing.take(&path, trial.object),
            );
            let index = results.iter().position(|other| {
                (other.outcome, &other.message) == (result.outcome, &result.message)
            });
            let result = match index {
                Some(index) => &mut results[index],
                None => results.push_mut(result),
            };
            let mut fields =
                self.report.fields(vec![celgate_cel::Field::at(trial.subject(), path)], self.view);
            fields.iter_mut().filter(|_| finding.sensitive).for_each(|field| field.redact());
            result.fields.append(&mut fields);
        }
        results
    }
}

fn findings(
    trial: Trial<'_, '_>,
    view: View<'_>,
    check: &PluginCheck,
) -> Result<Vec<(Finding, Path)>, Error> {
    let request = request_for_plugin(trial, view);
    // A check is handed the whole request, and there is no telling which parts it heeds.
    if trial.admission.is_partial {
        request.wholly_known().map_err(|unknown| {
            let name = &check.plugin.spec.name;
            Error::unknown(format!("{unknown}, and the plugin '{name}' may read it"))
        })?;
    }
    let request = json::to_string(request, 2 * MAX_REVIEW_BYTES)
        .ok_or_else(|| Error::new("the request is too large to pass to a plugin"))?;
    trial.with_plugin(&check.plugin, |code, host| {
        let found =
            code.check(&check.name, &request, &check.settings, host)?.into_iter().map(|finding| {
                let path = host.scrub(finding.path.clone()).parse().map_err(|()| {
                    format!("its finding has the malformed path {:?}", finding.path)
                })?;
                Ok((Finding { message: host.scrub(finding.message), ..finding }, path))
            });
        found.collect()
    })
}

/// Where a controller is shown as a Pod, `kind` and `resource` say so too: a check that heeds only
/// Pods would pass it otherwise. `requestKind` and `requestResource` stay the controller's.
fn request_for_plugin<'a>(trial: Trial<'a, '_>, view: View<'_>) -> Value<'a> {
    let request = trial.request(true);
    if !matches!(view, View::Template(_)) {
        return request;
    }
    let mut entries = request.as_map().unwrap_or_default().entries().to_vec();
    for (key, name) in [("kind", "Pod"), ("resource", "pods")] {
        let fields = [("group", ""), ("version", "v1"), (key, name)];
        let fields = fields.map(|(field, text)| (field, Value::String(text)));
        entries.push((Value::String(key), Value::Map(Map::of_fields(trial.arena, fields))));
    }
    Value::Map(Map::new(trial.arena, &entries))
}
