//! The results of an image policy: why an image failed a validation, `verifyDigest` and `required`.

use std::borrow::Cow;

use celgate_cel::{Error, Field};

use super::listing::holds;
use crate::decision::{Outcome, RuleResult};
use crate::document::{self, at};
use crate::evaluate::activation::PhaseScope;
use crate::evaluate::builder::DecisionBuilder;
use crate::evaluate::cleanup::is_cleanup;
use crate::evaluate::lookup_cache::LookupCache;
use crate::evaluate::validation::{BindingEvaluator, MAX_MESSAGE_BYTES, truncate};
use crate::patch::mutation::is_equal;
use crate::policy::ImageRules;
use crate::request::Operation;

const OUTAGE: &str = "the update changes no image, so it is allowed despite an error";

/// A failure of `required`, which a later policy may yet lift by verifying the images.
pub(in crate::evaluate) struct Unverified {
    /// The position of its result.
    result: usize,
    /// Each image, with its name as it may be shown, and its fields.
    images: Vec<(String, String, Vec<document::Field>)>,
    /// Whether the request is an update that brings no new image.
    is_unchanged: bool,
}

impl<'a> PhaseScope<'a, '_> {
    /// Forgets which images have offended, before a validation runs or is explained.
    pub(in crate::evaluate) fn forget_offenders(&self) {
        if self.activation.policy.expressions.images.is_some() {
            self.activation.lookups.image_cache().borrow_mut().offenders.clear();
        }
    }

    /// `message`, followed by why each image among `fields` was not verified.
    pub(in crate::evaluate) fn with_image_reasons<'m>(
        &self,
        message: Cow<'m, str>,
        fields: &[Field],
    ) -> Cow<'m, str> {
        if self.activation.policy.expressions.images.is_none() {
            return message;
        }
        let cache = self.activation.lookups.image_cache().borrow();
        let is_at_fault = |image: &str| fields.iter().any(|it| holds(it, image));
        // A reference that the rule has computed is in no field.
        let are_computed = !cache.offenders.iter().any(|it| is_at_fault(it))
            && !fields.iter().any(|it| cache.verified.iter().any(|(image, _)| holds(it, image)));
        let mut reasons = Vec::new();
        for image in cache.offenders.iter().filter(|it| are_computed || is_at_fault(it)) {
            let reason =
                cache.reasons.get(image).map(|it| format!("{} {it}", shown(image, fields)));
            reasons.extend(reason.filter(|it| !reasons.contains(it)));
        }
        match reasons.join("; ") {
            reasons if reasons.is_empty() => message,
            reasons => {
                let message = message.trim_end().trim_end_matches('.');
                format!("{message}: {}", truncate(&reasons, MAX_MESSAGE_BYTES)).into()
            }
        }
    }

    /// Whether the running validation got no answer for an image, in an update that changes none.
    pub(in crate::evaluate) fn is_outage_of_unchanged(&'a self, fields: &[Field]) -> bool {
        let activation = self.activation;
        if activation.policy.expressions.images.is_none()
            || activation.operation != Operation::Update
        {
            return false;
        }
        let unanswered = {
            let cache = activation.lookups.image_cache().borrow();
            Vec::from_iter(
                cache.offenders.iter().copied().filter(|it| cache.unanswered.contains_key(it)),
            )
        };
        let is_listed = |image| self.all_images().is_ok_and(|all| all.contains(image));
        // Any field may feed an image that is not among `images`, so none may have changed.
        let [new, old] = [activation.object, activation.old_object];
        let is_same_field = |it: &Field| {
            it.path.find(new).zip(it.path.find(old)).is_some_and(|(new, old)| is_equal(new, old))
        };
        let is_same_spec = || {
            is_equal(at(new, &["spec"]), at(old, &["spec"]))
                && !fields.is_empty()
                && fields.iter().all(is_same_field)
        };
        !unanswered.is_empty()
            && self.has_new_image() == Ok(false)
            && (unanswered.iter().all(is_listed) || is_same_spec())
    }
}

/// The image's name, unless it may come from a Secret: a field that holds it shows it anyway.
fn shown<'i>(image: &'i str, fields: &[Field]) -> &'i str {
    if fields.iter().any(|it| holds(it, image)) { image } else { "the image" }
}

impl<'e> BindingEvaluator<'_, 'e> {
    /// The result of a validation that a registry's outage kept from an answer it had no need of.
    pub(in crate::evaluate) fn despite_outage(&self, error: &str) -> RuleResult<'e> {
        self.result(Outcome::Skip, format!("{OUTAGE}: {error}"), self.binding.actions)
    }

    /// Checks `verifyDigest` and then `required`, unless a result from `first` on has the policy's
    /// action already.
    pub(in crate::evaluate) fn check_images<'a>(
        &mut self,
        scope: &'a PhaseScope<'a, '_>,
        rules: &ImageRules,
        first: usize,
    ) {
        let validations = &self.policy.expressions.validations;
        let has_own_action = |index: usize| validations[index].actions.is_some();
        let is_enough = |result: &RuleResult<'_>| {
            result.denies()
                || result.is_violation() && !result.validation.is_some_and(has_own_action)
        };
        if self.builder.decision.results[first..].iter().any(is_enough) {
            return;
        }
        let start = self.builder.decision.results.len();
        let outcome = self.check_digests(scope, rules).and_then(|()| {
            let is_clean = self.builder.decision.results.len() == start;
            if is_clean && rules.switches.is_required { self.require(scope) } else { Ok(()) }
        });
        match outcome {
            Ok(()) => {}
            Err(error) if error.is_unknown() => self.record_undetermined(&error),
            Err(error) => {
                let variables = &scope.activation.policy.expressions.variables;
                let text = self.describe(scope, &variables[rules.variable].1, &error).0;
                self.record_error(text);
            }
        }
    }

    /// A controller that could not be pinned, such as the ReplicaSet of an older Deployment, is let
    /// through: its Pods are pinned, or denied, when they are created.
    fn check_digests<'a>(
        &mut self,
        scope: &'a PhaseScope<'a, '_>,
        rules: &ImageRules,
    ) -> Result<(), Error> {
        let switches = rules.switches;
        if !switches.needs_digest || switches.pins_tags && self.view.controller().is_some() {
            return Ok(());
        }
        let tags = scope.new_tags()?;
        if tags.is_empty() {
            return Ok(());
        }
        let all = scope.image_fields();
        // Where pinning has failed, the tag is the registry's fault and not the object's.
        let error = |image: &&'a str| Some(scope.no_answer(image, &scope.resolve(image).err()?));
        let errors = Vec::from_iter(tags.iter().filter(|_| switches.pins_tags).map_while(error));
        let mut result = match errors.first().filter(|_| errors.len() == tags.len()) {
            Some(error) if error.is_unknown() || shown(tags[0], &all) != tags[0] => {
                return Err(error.clone());
            }
            Some(error) => self.validation_error(&error.to_string(), self.binding.actions),
            None => {
                let each = tags.iter().map(|it| format!("{} has no digest", shown(it, &all)));
                let message = Vec::from_iter(each).join("; ");
                let message = truncate(&message, MAX_MESSAGE_BYTES).to_owned();
                self.result(Outcome::Fail, message, self.binding.actions)
            }
        };
        result.fields = tags.iter().flat_map(|image| self.fields_of(image, &all)).collect();
        self.builder.decision.results.push(result);
        Ok(())
    }

    fn require<'a>(&mut self, scope: &'a PhaseScope<'a, '_>) -> Result<(), Error> {
        let activation = scope.activation;
        let is_excepted =
            |image| activation.allowed_images.iter().any(|it| it.as_str() == Some(image));
        let mut images = scope.all_images()?;
        images.retain(|image| {
            !is_verified(activation.lookups, image, self.policy.own_namespace())
                && !is_excepted(*image)
        });
        if images.is_empty() {
            return Ok(());
        }
        let is_unchanged = !scope.has_new_image()?;
        if is_unchanged && is_cleanup(activation.admission, self.view)? {
            return Ok(());
        }
        let all = scope.image_fields();
        let images = images.into_iter().map(|image| {
            (image.to_owned(), shown(image, &all).to_owned(), self.fields_of(image, &all))
        });
        let result = self.builder.decision.results.len();
        let unverified = Unverified { result, images: images.collect(), is_unchanged };
        self.builder.unverified.push(unverified);
        self.record(Outcome::Fail, "");
        Ok(())
    }

    fn fields_of(&self, image: &str, all: &[Field]) -> Vec<document::Field> {
        let own = all.iter().filter(|it| holds(it, image));
        self.builder.fields(own.cloned().collect(), self.view)
    }
}

/// Whoever can write a namespaced policy must not satisfy a cluster's with a key of their own.
fn is_verified(lookups: &LookupCache<'_>, image: &str, namespace: Option<&str>) -> bool {
    let cache = lookups.image_cache().borrow();
    cache.verified.contains(&(image, false))
        || namespace.is_some() && cache.verified.contains(&(image, true))
}

impl DecisionBuilder<'_> {
    /// Settles the failures of `required`, once every policy has run.
    pub(in crate::evaluate) fn settle_unverified(&mut self, lookups: &LookupCache<'_>) {
        for Unverified { result, mut images, is_unchanged } in self.unverified.drain(..) {
            let result = &mut self.decision.results[result];
            let policy = result.policy;
            images.retain(|(image, ..)| !is_verified(lookups, image, policy.own_namespace()));
            let cache = lookups.image_cache().borrow();
            let errors = images.iter().map(|(image, ..)| cache.unanswered.get(image.as_str()));
            let errors = errors.collect::<Option<Vec<_>>>().unwrap_or_default();
            let messages =
                images.iter().map(|(image, name, _)| match cache.reasons.get(&**image) {
                    _ if !errors.is_empty() => {
                        format!("no answer for {name}, so it is not verified")
                    }
                    Some(reason) => format!("{name} {reason}"),
                    None => format!("{name} is not verified: no policy checks its signature"),
                });
            let message = Vec::from_iter(messages).join("; ");
            result.message = truncate(&message, MAX_MESSAGE_BYTES).to_owned().into();
            if images.is_empty() {
                result.outcome = Outcome::Pass;
            } else if errors.iter().any(|it| it.is_unknown()) {
                (result.outcome, result.is_undetermined) = (Outcome::Error, true);
            } else if !errors.is_empty() && is_unchanged {
                result.outcome = Outcome::Skip;
                result.message = format!("{OUTAGE}: {}", result.message).into();
            } else if !errors.is_empty() {
                result.outcome = Outcome::Error;
                result.actions = policy.on_error(result.actions);
            }
            result.fields = images.into_iter().flat_map(|(.., fields)| fields).collect();
        }
    }
}
