//! Walks a policy in each of its scenes, and weighs what the walks leave.

use std::collections::{BTreeMap, HashSet};

use celgate_cel::view::Term;
use celgate_cel::{Path, Program};

use super::guess::{Facts, Owner, Spot};
use super::probe::Prober;
use super::resources::Miss;
use super::scene::Scene;
use super::trail::{Entry, Event, Site, Written};
use super::walk::Walk;
use super::{Check, Linter, Remark, blind_spots, bypass};
use crate::document::Manifest;
use crate::engine::DocumentStatus;
use crate::policy::{BoundPolicy, Params, Target, Test};
use crate::schema::PlaceId;

/// The work that one policy may take, since a webhook lints whatever is applied.
const FUEL: usize = 5_000_000;

/// A policy's expressions, by the part that they play.
pub(super) struct Parts<'p> {
    pub(super) enforced: &'p BoundPolicy,
    pub(super) conditions: Vec<Written<'p>>,
    pub(super) variables: Vec<Written<'p>>,
    pub(super) validations: Vec<Written<'p>>,
    /// Messages and audit annotations, which decide nothing.
    commentary: Vec<Written<'p>>,
    exceptions: Vec<Vec<Written<'p>>>,
}

/// The places of one kind's objects that a policy reads, each with the first site that does.
pub(super) struct Reads<'s, 'p> {
    pub(super) scene: &'s Scene<'p>,
    pub(super) places: BTreeMap<PlaceId, Site<'p>>,
    /// The keys that led to each. One that is computed is `None`.
    pub(super) keys: HashSet<(PlaceId, Option<&'p str>)>,
}

impl<'p> Reads<'_, 'p> {
    fn add(&mut self, entries: &[Entry<'p>]) {
        for (site, event) in entries.iter().map(|entry| &**entry) {
            if let Event::Read(Spot { owner: Owner::Object, place }, key) = *event {
                self.places.entry(place).or_insert_with(|| site.clone());
                self.keys.insert((place, key));
            }
        }
    }
}

impl<'e> Linter<'e> {
    /// Each remark comes with its document: the policy, or one of its bindings or exceptions.
    pub(super) fn policy(
        &mut self,
        enforced: &'e BoundPolicy,
        documents: &'e [DocumentStatus],
    ) -> Vec<(&'e Manifest, Remark)> {
        let policy = &*enforced.policy;
        if policy.compile_error.is_some() {
            return Vec::new();
        }
        let mut remarks = self.named_resources(enforced, documents);
        let (parts, scenes) = (Parts::of(enforced, documents), self.scenes(enforced));
        let (mut fuel, mut entries, mut all_reads) =
            (FUEL, Vec::new(), Vec::<Reads<'_, '_>>::new());
        let mut idle = Vec::new();
        for scene in &scenes {
            let mut walk = Walk::new(self, scene, policy, &parts.variables, &mut fuel);
            let (deciding, passes_all) = parts.walk(&mut walk);
            let trail = if walk.is_unsure { walk.trail.softened() } else { walk.trail.0 };
            let is_like = |other: &Reads<'_, '_>| {
                other.scene.object == scene.object && other.scene.resource() == scene.resource()
            };
            let index = all_reads.iter().position(is_like).unwrap_or_else(|| {
                all_reads.push(Reads { scene, places: BTreeMap::new(), keys: HashSet::new() });
                all_reads.len() - 1
            });
            all_reads[index].add(&deciding);
            let doubts = deciding.iter().filter(|it| matches!(it.1, Event::Doubt(_)));
            idle.extend(doubts.take(usize::from(passes_all)).map(|doubt| (scene, doubt.clone())));
            let reads_old = |entry: &Entry<'_>| matches!(entry.1, Event::Read(spot, _) if spot.owner == Owner::OldObject);
            let sees_nothing = !scene.has(Owner::Object) && !trail.iter().any(reads_old);
            let counts =
                |entry: &Entry<'_>| sees_nothing || !matches!(entry.1, Event::ReadOfNothing(_));
            entries.extend(trail.into_iter().filter(counts));
        }
        let mut found = standing(&entries, &idle);
        let mut prober = Prober { linter: self, parts: &parts, fuel: &mut fuel };
        for reads in &all_reads {
            found.extend(blind_spots::find(&mut prober, reads));
            found.extend(bypass::round_fields(&mut prober, reads));
        }
        if fuel == 0 {
            let message = "the policy is too large to follow, so its expressions are not checked";
            let remark =
                Remark::new(Check::TooLarge, "", message.to_owned(), "split it".to_owned());
            remarks.push((&policy.manifest, remark.at(policy.manifest.location())));
            found.clear();
        }
        let mut seen = HashSet::new();
        found.retain(|(site, remark)| {
            seen.insert((site.key(), remark.check, remark.subject.clone(), remark.unread.clone()))
        });
        let manifests = || documents.iter().map(|document| &document.manifest);
        for (site, remark) in found {
            let manifest = manifests().find(|it| super::is_same(it, site.written.manifest));
            let remark = Remark { expression: Some(site.written.path.to_string()), ..remark };
            remarks.extend(manifest.map(|manifest| (manifest, remark.at(site.locate()))));
        }
        let others =
            parts.unused_variables().into_iter().chain(bypass::round_deletion(enforced, &scenes));
        remarks.extend(others.map(|remark| (&policy.manifest, remark)));
        remarks
    }

    fn named_resources(
        &mut self,
        enforced: &'e BoundPolicy,
        documents: &'e [DocumentStatus],
    ) -> Vec<(&'e Manifest, Remark)> {
        let policy = &*enforced.policy;
        let mut matchers = Vec::new();
        if let Target::Requests { matcher, .. } = &policy.target {
            matchers.push((&policy.manifest, "spec.matchConstraints", matcher));
        }
        matchers.extend(enforced.bindings.iter().filter_map(|binding| {
            let is_it = |it: &&DocumentStatus| {
                it.kind.ends_with("Binding") && binding.name.as_ref() == Some(&it.name)
            };
            Some((
                &documents.iter().find(is_it)?.manifest,
                "spec.matchResources",
                binding.matcher.as_ref()?,
            ))
        }));
        let mut remarks = Vec::new();
        for (manifest, field, matcher) in matchers {
            remarks.extend(
                self.check_matcher(manifest, field, matcher).into_iter().map(|it| (manifest, it)),
            );
        }
        if let Params::OfKind { api_version, kind } = &policy.params
            && let Err(Miss(_, message, help)) = self.find_one(api_version, kind, true)
        {
            let location = policy.manifest.locate_field(&Path::of_keys("spec.paramKind.kind"));
            let remark = Remark::new(Check::UnknownResource, kind, message, help);
            remarks.push((&policy.manifest, remark.at(location)));
        }
        remarks
    }
}

/// The remarks that no guard and no other scene has answered. `idle` has a doubt for each scene
/// that passes whatever the object holds.
fn standing<'p>(
    entries: &[Entry<'p>],
    idle: &[(&Scene<'p>, Entry<'p>)],
) -> Vec<(Site<'p>, Remark)> {
    let cleared = HashSet::<_>::from_iter(entries.iter().filter_map(|entry| match entry.1 {
        Event::Cleared(subject) => Some((entry.0.key(), subject)),
        _ => None,
    }));
    let is_cleared =
        |site: &Site<'_>, remark: &Remark| cleared.contains(&(site.key(), &*remark.subject));
    // One `?` mends the rest of a chain, and one finding stands for all like it.
    let (mut chains, mut said) = (HashSet::new(), HashSet::new());
    let mut found = Vec::new();
    for (site, event) in entries.iter().map(|entry| &**entry) {
        let remark = match event {
            Event::Doubt(remark) if !is_cleared(site, remark) => remark,
            Event::Risk(_, chain, remark) if chains.insert((site.key().0, *chain)) => remark,
            Event::DecodeError(remark) | Event::ReadOfNothing(remark) => remark,
            _ => continue,
        };
        if remark.check != Check::AbsentObject || said.insert((site.key().0, &remark.subject)) {
            found.push((site.clone(), remark.clone()));
        }
    }
    for (scene, entry) in idle {
        if let (site, Event::Doubt(doubt)) = &**entry
            && doubt.check == Check::UnknownField
            && is_cleared(site, doubt)
        {
            let (resource, cause) = (scene.resource(), &doubt.diagnostic.message);
            let message = format!("the policy matches {resource} but passes them all: {cause}");
            let (subject, help) = (resource.replace('/', "."), doubt.diagnostic.help.clone());
            found.push((site.clone(), Remark::new(Check::UncheckedKind, &subject, message, help)));
        }
    }
    found
}

impl<'p> Parts<'p> {
    fn of(enforced: &'p BoundPolicy, documents: &'p [DocumentStatus]) -> Self {
        let (manifest, compiled) = (&enforced.policy.manifest, &enforced.policy.expressions);
        let written = |manifest, list, index, key, program| Written {
            manifest,
            path: Path::of_keys("spec").key(list).index(index).key(key),
            program,
        };
        let named = |manifest, list, key, programs: &'p [(String, Program)]| {
            let programs = programs.iter().enumerate();
            Vec::from_iter(programs.map(|(index, it)| written(manifest, list, index, key, &it.1)))
        };
        let mut commentary =
            named(manifest, "auditAnnotations", "valueExpression", &compiled.annotations);
        let mut validations = Vec::new();
        for (index, validation) in compiled.validations.iter().enumerate() {
            let part = |key, program| written(manifest, "validations", index, key, program);
            if let Test::Expression(program) = &validation.test {
                validations.push(part("expression", program));
            }
            commentary
                .extend(validation.message_program.iter().map(|it| part("messageExpression", it)));
        }
        let exceptions = enforced.exceptions.iter().filter_map(|exception| {
            let (namespace, name) = exception.name.split_once('/').unwrap_or(("", &exception.name));
            let document = documents.iter().find(|it| {
                it.kind == "PolicyException" && it.namespace == namespace && it.name == name
            })?;
            Some(named(&document.manifest, "matchConditions", "expression", &exception.conditions))
        });
        Parts {
            enforced,
            conditions: named(manifest, "matchConditions", "expression", &compiled.conditions),
            variables: named(manifest, "variables", "expression", &compiled.variables),
            validations,
            commentary,
            exceptions: exceptions.collect(),
        }
    }

    /// Gives the events that bear on the verdict, and whether every validation holds
    /// whatever the object.
    fn walk(&'p self, walk: &mut Walk<'_, '_, 'p>) -> (Vec<Entry<'p>>, bool) {
        let applies = walk.all(&self.conditions);
        if walk.truth(&applies) == Some(false) {
            return (Vec::new(), false);
        }
        // What a validation demands is there in every object that is admitted.
        let (start, mut demanded) = (walk.trail.mark(), Facts::new());
        let mut passes_all =
            self.validations.len() == self.enforced.policy.expressions.validations.len();
        for validation in &self.validations {
            let mut holds = walk.expression(validation);
            passes_all &= walk.truth(&holds) == Some(true);
            demanded.append(&mut holds.implies[1]);
        }
        walk.trail.guard(start, &demanded);
        walk.trail.guard(start, &applies.implies[1]);
        let deciding = walk.trail.mark();
        // These run only after a failure, or fall back quietly, so only a wrong name matters.
        self.commentary.iter().for_each(|comment| _ = walk.expression(comment));
        let comments = walk.trail.take(deciding).into_iter().filter(|entry| match &entry.1 {
            Event::Doubt(_) | Event::Cleared(_) => true,
            Event::DecodeError(remark) => remark.check != Check::AbsentObject && !passes_all,
            _ => false,
        });
        walk.trail.0.extend(Vec::from_iter(comments));
        self.exceptions.iter().for_each(|conditions| _ = walk.all(conditions));
        walk.trail.guard(deciding, &applies.implies[1]);
        (walk.trail.0[..deciding].to_vec(), passes_all)
    }

    fn unused_variables(&self) -> Vec<Remark> {
        let users = self.conditions.iter().chain(&self.validations).chain(&self.commentary);
        let named_by = |written: &Written<'_>| Term::of(written.program).variables();
        let (mut used, mut pending) = (HashSet::new(), Vec::from_iter(users.flat_map(named_by)));
        while let Some(index) = pending.pop() {
            if used.insert(index) {
                pending.extend(self.variables.get(index).into_iter().flat_map(named_by));
            }
        }
        let policy = &self.enforced.policy;
        let variables = policy.expressions.variables.iter().enumerate();
        let unused =
            variables.filter(|(index, _)| !used.contains(index)).map(|(index, (name, _))| {
                let path = Path::of_keys("spec.variables").index(index).key("name");
                let message = format!("the variable `{name}` is never used");
                Remark::new(Check::UnusedVariable, name, message, "use it or remove it".to_owned())
                    .at(policy.manifest.locate_field(&path))
            });
        unused.collect()
    }
}
