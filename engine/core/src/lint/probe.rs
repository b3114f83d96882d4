//! Asks what a rule makes of a made-up object, to tell a way round it from a harmless gap.

use super::Linter;
use super::policy::Parts;
use super::scene::Scene;
use super::trail::Event;
use super::walk::Walk;
use crate::schema::PlaceId;

pub(super) struct Prober<'a, 'e, 'p> {
    pub(super) linter: &'a mut Linter<'e>,
    pub(super) parts: &'p Parts<'p>,
    pub(super) fuel: &'a mut usize,
}

impl<'p> Prober<'_, '_, 'p> {
    /// Whether each validation that reads one of `places` in `scene` gives `outcome` in some probe.
    pub(super) fn readers_give(
        &mut self,
        outcome: bool,
        scene: &Scene<'p>,
        places: &[PlaceId],
        probes: &[Scene<'p>],
    ) -> bool {
        let Parts { enforced, variables, validations, .. } = self.parts;
        let mut run = |scene: &Scene<'p>, validation| {
            let mut walk = Walk::new(self.linter, scene, &enforced.policy, variables, self.fuel);
            let holds = walk.expression(validation);
            let is_read = |event: &Event<'_>| matches!(event, Event::Read(it, _) if places.contains(&it.place));
            (walk.truth(&holds), walk.trail.0.iter().any(|entry| is_read(&entry.1)))
        };
        let readers = Vec::from_iter(validations.iter().filter(|it| run(scene, it).1));
        let gives =
            |reader: &&'p _| probes.iter().any(|probe| run(probe, *reader).0 == Some(outcome));
        !readers.is_empty() && readers.iter().all(gives)
    }
}
