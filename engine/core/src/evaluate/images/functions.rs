//! Answers `verifyImageSignatures` and the other functions about a policy's images.

use std::borrow::Cow;

use celgate_cel::{Error, ImageCall, Map, Value};
use celgate_types::{ImageGrammar, ImageRef};

use crate::evaluate::activation::PhaseScope;
use crate::lookup::{ImageLookup, ImageQuestion, LookupError, Signer};
use crate::policy::{Attestor, Signers, global, image_name};

const NOBODY: &str = "no registry is asked here; name it with --allow-host";

/// What some attestors have signed of one image.
#[derive(Default)]
struct Verification<'r> {
    /// How many have signed.
    count: usize,
    /// What they have signed, in the registry's order, if it is an attestation.
    statements: Vec<Value<'r>>,
    /// Why the others have not.
    reasons: Vec<String>,
}

/// The image as a registry knows it.
pub(super) enum Resolved<'a> {
    Digest(&'a str),
    /// Why there is no such image, as a phrase that follows its name.
    Missing(&'static str),
}

impl<'a, 'r> PhaseScope<'a, 'r> {
    /// The value of `attestors` or `attestations`.
    pub(in crate::evaluate) fn handles(&self, global: usize) -> Result<Value<'a>, Error> {
        let rules = self.image_rules()?;
        let names = match global {
            global::ATTESTORS => Vec::from_iter(rules.attestors.iter().map(|it| &it.name)),
            _ => Vec::from_iter(rules.attestations.iter().map(|it| &it.0)),
        };
        let entries = names.into_iter().map(|name| (Value::String(name), Value::String(name)));
        Ok(Value::Map(Map::new(self.activation.arena, &Vec::from_iter(entries))))
    }

    pub(in crate::evaluate) fn call_for_image(
        &'a self,
        image: &str,
        call: ImageCall<'_>,
    ) -> Result<Value<'a>, Error> {
        match call {
            ImageCall::IsListed(list) => self.is_listed(image, list).map(Value::Bool),
            ImageCall::Verify { attestation, attestors } => {
                Ok(Value::Int(self.verify(image, attestation, attestors)?.count as i64))
            }
            ImageCall::Payloads { attestation, attestors } => {
                let statements = self.verify(image, Some(attestation), attestors)?.statements;
                Ok(Value::List(self.activation.arena.alloc_slice_copy(&statements)))
            }
            ImageCall::Payload(attestation) => self.payload(image, attestation),
        }
    }

    fn payload(&self, image: &str, attestation: &str) -> Result<Value<'a>, Error> {
        let lookups = self.activation.lookups;
        let key =
            self.statement_key(lookups.arena.alloc_str(image), self.predicate_type(attestation)?);
        let cache = &mut *lookups.image_cache().borrow_mut();
        match (cache.statements.get(&key), cache.unanswered.get(image)) {
            (Some(statement), _) => Ok(*statement),
            (None, Some(error)) => {
                cache.offenders.push(key.1);
                Err(error.clone())
            }
            (None, None) => Err(Error::new(format!(
                "extractPayload: the policy has verified no attestation '{attestation}' of {image}"
            ))),
        }
    }

    /// A policy reads only the statements that its own attestors have signed.
    fn statement_key(&self, image: &'r str, predicate_type: &str) -> (usize, &'r str, &'r str) {
        let policy = std::ptr::from_ref(self.activation.policy).addr();
        (policy, image, self.activation.lookups.arena.alloc_str(predicate_type))
    }

    fn predicate_type(&self, attestation: &str) -> Result<&'a str, Error> {
        let found = self.image_rules()?.attestations.iter().find(|it| it.0 == attestation);
        found.map(|it| &*it.1).ok_or_else(|| Error::new("the policy has no such attestation"))
    }

    /// Verifies, and records the outcome for messages and for `required`.
    fn verify(
        &'a self,
        image: &str,
        attestation: Option<&str>,
        names: &[Value<'_>],
    ) -> Result<Verification<'r>, Error> {
        let predicate_type = attestation.map(|it| self.predicate_type(it)).transpose()?;
        let attestors = names.iter().map(|name| self.attestor(*name));
        let attestors = attestors.collect::<Result<Vec<_>, _>>()?;
        let lookups = self.activation.lookups;
        let image = &*lookups.arena.alloc_str(image);
        let found = match self.matches_image(image)? {
            true => self.signatures(image, predicate_type, &attestors)?,
            false => Verification::refused("is not among the policy's `matchImageReferences`"),
        };
        let cache = &mut *lookups.image_cache().borrow_mut();
        if found.count > 0 && !lookups.is_explaining() {
            cache.verified.insert((image, self.activation.policy.own_namespace().is_some()));
        }
        if let Some((statement, predicate_type)) = found.statements.last().zip(predicate_type) {
            cache.statements.insert(self.statement_key(image, predicate_type), *statement);
        }
        if !found.reasons.is_empty() {
            let reason = match found.count {
                0 => found.reasons.join(", and "),
                count => format!("is signed by {count} of {} attestors", attestors.len()),
            };
            cache.reasons.insert(image, reason);
            cache.offenders.push(image);
        }
        Ok(found)
    }

    fn attestor(&'a self, name: Value<'_>) -> Result<(&'a Attestor, Cow<'a, [Signer]>), Error> {
        let mut all = self.image_rules()?.attestors.iter();
        let attestor = all.find(|it| Some(&*it.name) == name.as_str());
        let attestor = attestor.ok_or_else(|| Error::new("the policy has no such attestor"))?;
        let (programs, make) = match &attestor.signers {
            Signers::Fixed(signers) => return Ok((attestor, Cow::Borrowed(signers))),
            Signers::Computed(programs, make) => (programs, make),
        };
        let fault = |cause: &str| Error::new(format!("the attestor '{}' {cause}", attestor.name));
        let values =
            programs.iter().map(|program| match self.run(program).and_then(Value::known) {
                Ok(value) => value.as_str().ok_or_else(|| fault("has a part that is no string")),
                Err(error) if error.is_unknown() || error.is_cancellation() => Err(error),
                Err(_) if self.explain(program, false).reveals_secret => {
                    Err(fault("ends in an error"))
                }
                Err(error) => Err(fault(&format!("ends in an error: {error}"))),
            });
        let signers = make(&values.collect::<Result<Vec<_>, _>>()?);
        Ok((attestor, Cow::Owned(signers.map_err(|cause| fault(&format!("is invalid: {cause}")))?)))
    }

    fn signatures(
        &'a self,
        image: &'r str,
        predicate_type: Option<&str>,
        attestors: &[(&Attestor, Cow<'_, [Signer]>)],
    ) -> Result<Verification<'r>, Error> {
        let failed = |error| self.no_answer(image, &error);
        let reference = match self.resolve(image).map_err(failed)? {
            Resolved::Digest(digest) => self.pinned(image, digest),
            Resolved::Missing(reason) => return Ok(Verification::refused(reason)),
        };
        let lookup = |reference, signer| ImageLookup {
            reference,
            question: ImageQuestion::Signatures { signer, predicate_type },
        };
        let others = || {
            let images = self.all_images().unwrap_or_default().into_iter();
            let resolved = images.filter_map(|image| match self.resolve(image) {
                Ok(Resolved::Digest(digest)) => Some(self.pinned(image, digest)),
                _ => None,
            });
            let signers = || attestors.iter().flat_map(|(_, signers)| signers.iter());
            let each = [reference].into_iter().chain(resolved);
            each.flat_map(|reference| signers().map(move |it| lookup(reference, it))).collect()
        };
        let mut found = Verification::default();
        for (attestor, signers) in attestors {
            let (mut statements, mut reasons) = (Vec::new(), Vec::new());
            for signer in signers.iter() {
                let lookups = self.activation.lookups;
                let answer =
                    lookups.image(self.activation.policy, lookup(reference, signer), others);
                let answer = answer.map_err(failed)?;
                let mut own = signer.own(answer).peekable();
                reasons.extend(own.peek().is_none().then(|| signer.reason(answer)));
                statements.extend(own.filter_map(|signature| signature.field("statement")));
            }
            if reasons.len() < if attestor.needs_all_keys { 1 } else { signers.len() } {
                found.count += 1;
                found.statements.extend(statements);
            } else {
                for reason in reasons {
                    found.reasons.extend((!found.reasons.contains(&reason)).then_some(reason));
                }
            }
        }
        Ok(found)
    }

    /// The digest that `image` has, or that its tag stands for.
    pub(super) fn resolve(&'a self, image: &'a str) -> Result<Resolved<'a>, LookupError> {
        let parse = |image| ImageRef::parse(image, ImageGrammar::Kyverno);
        match parse(image).map(|it| it.digest()) {
            Ok(Some(digest)) => return Ok(Resolved::Digest(digest)),
            Ok(None) => {}
            Err(_) => return Ok(Resolved::Missing("is no valid image reference")),
        }
        let lookup = |reference| ImageLookup { reference, question: ImageQuestion::Digest };
        let others = || {
            let images = self.all_images().unwrap_or_default().into_iter();
            let tags = images.filter(|it| parse(it).is_ok_and(|it| it.digest().is_none()));
            tags.map(lookup).collect()
        };
        let digest =
            self.activation.lookups.image(self.activation.policy, lookup(image), others)?;
        Ok(digest.as_str().map_or(Resolved::Missing("is not in its registry"), Resolved::Digest))
    }

    fn pinned(&self, image: &str, digest: &str) -> &'a str {
        self.activation.arena.alloc_str(&[image_name(image), "@", digest].concat())
    }

    /// The rule's error for a lookup that failed. Files say nothing of what a registry holds, so
    /// without one the rule is undetermined.
    pub(super) fn no_answer(&self, image: &str, cause: &LookupError) -> Error {
        let lookups = self.activation.lookups;
        let message = |cause| format!("no answer for the image {image}: {cause}");
        let error = match cause {
            LookupError::Unanswered if lookups.is_offline() => Error::unknown(message(NOBODY)),
            LookupError::Unanswered => Error::new(message(NOBODY)),
            _ => cause.to_rule_error(message(&cause.to_string())),
        };
        let image = &*lookups.arena.alloc_str(image);
        let cache = &mut *lookups.image_cache().borrow_mut();
        if !lookups.is_explaining() {
            cache.unanswered.insert(image, error.clone());
            cache.offenders.push(image);
        }
        error
    }
}

impl Verification<'_> {
    fn refused(reason: &str) -> Self {
        Verification { reasons: vec![reason.to_owned()], ..Verification::default() }
    }
}
