//! One request's questions about images. Each is asked once, so a tag cannot move between two rules.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use celgate_cel::Value;
use celgate_types::{ImageGrammar, ImageRef};

use crate::evaluate::lookup_cache::{CachedAnswer, LookupCache};
use crate::lookup::{ImageLookup, ImageQuestion, ImageRequest, LookupError, Trust};
use crate::policy::Policy;

/// The most lookups that are put at once.
const MAX_BATCH: usize = 64;

/// What one request has learnt of its images.
#[derive(Default)]
pub(in crate::evaluate) struct ImageCache<'r> {
    /// Their positions stand for them in the keys of answers.
    trusts: Vec<Arc<Trust>>,
    /// The registries that have used up a wait. They get no second one.
    slow_registries: BTreeSet<String>,
    /// The images that a policy has verified, each with whether that policy is namespaced.
    pub(super) verified: BTreeSet<(&'r str, bool)>,
    /// The images for which a registry gave no answer, with the error.
    pub(super) unanswered: BTreeMap<&'r str, celgate_cel::Error>,
    /// The newest statement that a policy has verified, by its address, the image and the type.
    pub(super) statements: BTreeMap<(usize, &'r str, &'r str), Value<'r>>,
    /// Why each image was last found unsigned.
    pub(super) reasons: BTreeMap<&'r str, String>,
    /// The images that the running validation found unsigned, or got no answer for.
    pub(super) offenders: Vec<&'r str>,
}

impl<'r> LookupCache<'r> {
    pub(super) fn image_cache(&self) -> &RefCell<ImageCache<'r>> {
        self.images.get_or_init(Box::default)
    }

    /// The answer to `wanted`. If it has to be asked, then so are `others`, which are likely next.
    pub(in crate::evaluate) fn image<'l>(
        &self,
        policy: &Policy,
        wanted: ImageLookup<'l>,
        others: impl FnOnce() -> Vec<ImageLookup<'l>>,
    ) -> CachedAnswer<'r> {
        let key = self.image_key(policy, &wanted);
        self.get_or_ask(key.clone(), || {
            let (mut keys, mut lookups) = (vec![key], vec![wanted]);
            for other in others().into_iter().filter(|it| !self.is_slow(it)) {
                let key = self.image_key(policy, &other);
                if keys.len() < MAX_BATCH && !keys.contains(&key) && !self.has_answer(&key) {
                    keys.push(key);
                    lookups.push(other);
                }
            }
            let mut answers = self.ask_images(policy, &lookups).into_iter();
            let first = answers.next().unwrap_or(Err(LookupError::Unanswered));
            keys.into_iter().skip(1).zip(answers).for_each(|(key, it)| self.remember(key, it));
            first
        })
    }

    /// A wait takes at most half of the time that is left, so that other policies get theirs.
    fn ask_images(&self, policy: &Policy, lookups: &[ImageLookup<'_>]) -> Vec<CachedAnswer<'r>> {
        let now = Instant::now();
        let deadline = match lookups.iter().all(|it| self.is_slow(it)) {
            true => Some(now),
            false => self.deadline.map(|it| now + it.saturating_duration_since(now) / 2),
        };
        let secrets = &policy.expressions.registry_secrets;
        let namespace = policy.own_namespace();
        let answers = self.cluster.images(&ImageRequest { lookups, secrets, namespace, deadline });
        if answers.iter().any(Result::is_err) && deadline.is_some_and(|it| it <= Instant::now()) {
            let failed = lookups.iter().zip(&answers).filter(|(_, answer)| answer.is_err());
            let registries = failed.filter_map(|(lookup, _)| registry(lookup)).map(str::to_owned);
            self.image_cache().borrow_mut().slow_registries.extend(registries);
        }
        answers.into_iter().map(|answer| Ok(self.keep(answer?))).collect()
    }

    fn is_slow(&self, lookup: &ImageLookup<'_>) -> bool {
        let slow = &self.image_cache().borrow().slow_registries;
        !slow.is_empty() && registry(lookup).is_some_and(|it| slow.contains(it))
    }

    /// Credentials are part of the key, so that one policy's missing ones do not fail another.
    fn image_key(&self, policy: &Policy, lookup: &ImageLookup<'_>) -> String {
        let question = match lookup.question {
            ImageQuestion::Digest => "digest".to_owned(),
            ImageQuestion::Metadata => "image".to_owned(),
            ImageQuestion::Signatures { signer, predicate_type } => {
                let trusts = &mut self.image_cache().borrow_mut().trusts;
                let known = trusts.iter().position(|it| *it == signer.trust);
                let position = known.unwrap_or(trusts.len());
                trusts.extend(known.is_none().then(|| signer.trust.clone()));
                format!("signatures {position} {predicate_type:?}")
            }
        };
        match &policy.expressions.registry_secrets[..] {
            [] => [&question, " [] ", lookup.reference].concat(),
            secrets => {
                format!("{question} {secrets:?} {:?} {}", policy.own_namespace(), lookup.reference)
            }
        }
    }
}

/// The host that a lookup goes to.
fn registry<'l>(lookup: &ImageLookup<'l>) -> Option<&'l str> {
    let reference = match lookup.question {
        ImageQuestion::Signatures { signer, .. } if !signer.trust.repository.is_empty() => {
            &signer.trust.repository
        }
        _ => lookup.reference,
    };
    ImageRef::parse(reference, ImageGrammar::Kyverno).ok().map(|it| it.registry())
}
