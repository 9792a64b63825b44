//! A policy that lies is dropped at once, no other is blamed, and the next in line answers.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use apportion_core::policy::Slot;
use apportion_live::by_hand::{ByHand, StandIns};
use fastrand::Rng;

use super::super::policies::Player;
use super::super::server::Server;
use super::super::workload::{one_in, pick};
use super::Judge;

pub struct Team {
    main: Option<Player>,
    on_fault: Option<Player>,
    default: Option<Player>,
    canary: Option<Player>,
    canary_queue: &'static str,
    stops_evicting_on_fault: bool,
    /// How many had lied at the last look; `None` before the first.
    liars: Option<usize>,
    /// Whether one of them answered when the last turn began.
    was_answering: bool,
}

impl Team {
    pub fn random(rng: &mut Rng, slot: Slot, may_be_absurd: bool) -> Self {
        let mut player = |role, tenths| {
            (rng.u32(..10) < tenths).then(|| Player::random(rng, slot, role, may_be_absurd))
        };
        Self {
            main: player("main", 9),
            on_fault: player("on-fault", 4),
            default: player("default", 10),
            canary: player("canary", if slot == Slot::Vcores { 0 } else { 3 }),
            canary_queue: pick(rng, &["root", "root.a", "root.t"]),
            stops_evicting_on_fault: slot == Slot::Victims && one_in(rng, 5),
            liars: None,
            was_answering: true,
        }
    }

    pub fn sensible(rng: &mut Rng, slot: Slot) -> Self {
        let main = Some(Player::sensible(rng, slot));
        Self { main, canary: None, ..Self::random(rng, slot, false) }
    }

    pub fn roster(&self) -> StandIns {
        let stand_in = |player: &Option<Player>| player.as_ref().map(|it| it.stand_in.clone());
        StandIns {
            main: stand_in(&self.main),
            on_fault: stand_in(&self.on_fault),
            default: stand_in(&self.default),
            canary: stand_in(&self.canary),
            canary_queues: vec![self.canary_queue.to_owned()],
            skips_fallbacks: self.stops_evicting_on_fault,
        }
    }

    fn players(&self) -> impl Iterator<Item = &Player> {
        [&self.main, &self.on_fault, &self.default, &self.canary].into_iter().flatten()
    }

    fn next_in_line(&self) -> Option<&Player> {
        let line = [&self.main, &self.on_fault, &self.default];
        let line = &line[..if self.stops_evicting_on_fault { 1 } else { 3 }];
        line.iter().copied().flatten().find(|player| !player.has_lied())
    }

    pub(super) fn may_have_answered(&self) -> bool {
        self.was_answering
    }
}

impl Judge {
    pub fn set_team(&mut self, slot: Slot, mut team: Team) {
        self.are_charges_bent |= slot == Slot::Vcores && team.players().any(|it| it.is_absurd);
        team.was_answering = team.next_in_line().is_some();
        self.teams.insert(slot, team);
    }

    pub fn has_absurd_policy(&self, slot: Slot) -> bool {
        self.teams[&slot].players().any(|player| player.is_absurd)
    }

    pub(super) fn judge_lineups(&mut self, engine: &ByHand, server: &mut Server) -> Result<()> {
        for (slot, team) in &mut self.teams {
            for Player { name, conduct, stand_in, .. } in team.players() {
                let (has_lied, fault) = (conduct.lies.load(Relaxed) > 0, stand_in.fault());
                ensure!(has_lied == fault.is_some(), "{slot} {name}: {conduct:?}, but {fault:?}");
                ensure!(conduct.calls_after_lying.load(Relaxed) == 0, "{name} is asked again");
                if conduct.absurdities.swap(0, Relaxed) > 0 {
                    server.note("absurd answer", slot);
                }
            }
            let liars = team.players().filter(|player| player.has_lied()).count();
            if team.liars.replace(liars) == Some(liars) {
                team.was_answering = team.next_in_line().is_some();
                continue;
            }
            let answering = &engine.status().policies()[slot].answering.name;
            let (case, last_resort) = match slot {
                Slot::Fairness => ("fairness lie", "arrival-order"),
                Slot::Vcores => ("vcores lie", "as-asked"),
                Slot::Victims => ("victims lie", "no-evictions"),
                Slot::Placement => ("placement lie", "none"),
            };
            let expected = team.next_in_line().map_or(last_resort, |player| &player.name);
            ensure!(answering == expected, "{answering} answers for {slot}, and not {expected}");
            let cases = [
                (case, liars > 0),
                ("canary lie", team.canary.as_ref().is_some_and(Player::has_lied)),
                ("last resort", liars > 0 && expected == last_resort),
            ];
            cases.iter().filter(|it| it.1).for_each(|(case, _)| server.note(case, answering));
        }
        Ok(())
    }
}
