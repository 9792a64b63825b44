//! Native policies for every slot: sensible or absurd, and some that break the rules after a while.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use apportion_core::policy::*;
use apportion_live::by_hand::StandIn;
use fastrand::Rng;

use super::workload::{one_in, pick};

/// What a policy has done, by its own account.
#[derive(Debug, Default)]
pub struct Conduct {
    pub lies: AtomicU32,
    pub absurdities: AtomicU32,
    pub calls_after_lying: AtomicU32,
}

#[derive(Clone)]
pub struct Player {
    pub name: String,
    pub stand_in: StandIn,
    pub conduct: Arc<Conduct>,
    pub is_absurd: bool,
}

impl Player {
    pub fn random(rng: &mut Rng, slot: Slot, role: &str, may_be_absurd: bool) -> Self {
        let is_absurd = may_be_absurd && one_in(rng, if slot == Slot::Vcores { 10 } else { 3 });
        let lies_after = one_in(rng, 2).then(|| pick(rng, &[0, 0, 1, 2, 5, 20]));
        Self::new(rng, slot, role, is_absurd, lies_after)
    }

    pub fn sensible(rng: &mut Rng, slot: Slot) -> Self {
        Self::new(rng, slot, "main", false, None)
    }

    fn new(
        rng: &mut Rng,
        slot: Slot,
        role: &str,
        is_absurd: bool,
        lies_after: Option<u32>,
    ) -> Self {
        let needs = Needs {
            share: rng.bool(),
            history: rng.bool(),
            clock: rng.bool(),
            hold: is_absurd && rng.bool(),
        };
        let needs = if slot == Slot::Placement { Needs::default() } else { needs };
        let name = format!("{role}-{}", rng.u32(..));
        let scope = if one_in(rng, 4) { Scope::Flat } else { Scope::Tree };
        let conduct = Arc::<Conduct>::default();
        // An absurd policy may claim it too, falsely.
        let arrival_order = rng.bool().then(Distinctions::default);
        let policy = Native {
            manifest: Manifest {
                name: name.clone(),
                needs,
                scope,
                arrival_order,
                ..Manifest::default()
            },
            divides: one_in(rng, 4),
            inputs: VictimInputs { asking: rng.bool(), queue_excess: rng.bool() },
            rng: rng.fork(),
            conduct: conduct.clone(),
            is_absurd,
            lies_after,
        };
        let policy = Policy::of(slot, policy);
        Self { stand_in: StandIn::new(&name, policy), name, conduct, is_absurd }
    }

    pub fn has_lied(&self) -> bool {
        self.conduct.lies.load(Relaxed) > 0
    }
}

struct Native {
    manifest: Manifest,
    divides: bool,
    inputs: VictimInputs,
    rng: Rng,
    conduct: Arc<Conduct>,
    /// Its answers are lawful, but extreme and new each time.
    is_absurd: bool,
    /// The number of calls that it answers lawfully.
    lies_after: Option<u32>,
}

const UNLAWFUL: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
const TIERS: [i64; 4] = [i64::MIN, -1, 0, i64::MAX];
const SIZES: [f64; 4] = [0.0, f64::MIN_POSITIVE, 1.0, f64::MAX];

impl Native {
    /// Lets lawful answers through until it is time to lie. `spoil` puts a bad number in one.
    fn answer<T: Clone>(
        &mut self,
        mut answers: Vec<T>,
        spoil: impl FnOnce(&mut T, f64),
    ) -> Result<Vec<T>, CallError> {
        let Conduct { lies, absurdities, calls_after_lying } = &*self.conduct;
        calls_after_lying.fetch_add(lies.load(Relaxed).min(1), Relaxed);
        absurdities.fetch_add(self.is_absurd.into(), Relaxed);
        if self.lies_after != Some(0) {
            self.lies_after = self.lies_after.map(|calls| calls - 1);
            return Ok(answers);
        }
        lies.fetch_add(1, Relaxed);
        match (self.rng.u32(..5), answers.len()) {
            (0, _) | (_, 0) => return Err(CallError("it trapped".to_owned())),
            (1, _) => drop(answers.pop()),
            (2, _) => answers.push(answers[0].clone()),
            (_, all) => spoil(&mut answers[self.rng.usize(..all)], pick(&mut self.rng, &UNLAWFUL)),
        }
        Ok(answers)
    }
}

impl Fairness for Native {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn rank(
        &mut self,
        _: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        let (rng, may_hold) = (&mut self.rng, self.manifest.needs.hold);
        let lawful = claimants.iter().map(|(claimant, accounts)| match self.is_absurd {
            true => Place {
                tier: pick(rng, &TIERS),
                key: pick(rng, &SIZES),
                tie: -pick(rng, &SIZES),
                hold: may_hold && one_in(rng, 3),
            },
            false => Place {
                tier: -i64::from(claimant.priority),
                key: accounts.iter().map(|it| it.allocated / it.capacity.max(1.0)).sum(),
                ..Place::default()
            },
        });
        let lawful = lawful.collect();
        *places = self.answer(lawful, |place, number| match number.is_nan() || may_hold {
            true => place.key = number,
            false => place.hold = true,
        })?;
        Ok(())
    }

    fn divides(&self) -> bool {
        self.divides
    }

    fn divide(&mut self, _: &Arc<View>, queues: &Claimants) -> Result<Vec<Vec<f64>>, CallError> {
        let mut share =
            |account: &Account| account.capacity * pick(&mut self.rng, &[0.0, 0.5, 1.0]);
        let lawful = queues.iter().map(|(_, all)| all.iter().map(&mut share).collect()).collect();
        self.answer(lawful, |shares: &mut Vec<f64>, number| match shares.first_mut() {
            Some(share) => *share = number,
            None => shares.push(number),
        })
    }
}

impl Vcores for Native {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn capacity(&mut self, _: &Arc<View>, processor: &Processor) -> Result<f64, CallError> {
        let worth = if self.is_absurd { pick(&mut self.rng, &[0.0, 1e-9, 1e6]) } else { 1.0 };
        let answers = self.answer(vec![processor.cores * worth], |vcores, bad| *vcores = bad)?;
        Ok(if let [vcores] = answers[..] { vcores } else { -1.0 })
    }

    fn fit(
        &mut self,
        _: &Arc<View>,
        &CoreRequest { vcores, .. }: &CoreRequest,
        processors: &[Processor],
    ) -> Result<Vec<Option<CoreGrant>>, CallError> {
        let rng = &mut self.rng;
        let lawful = processors.iter().map(|_| match self.is_absurd {
            true => (!one_in(rng, 5)).then(|| CoreGrant {
                cores: pick(rng, &[1e-9, 1.0, 1e300]),
                charge: pick(rng, &[1e-9, 1.0, 999.0]),
            }),
            false => Some(CoreGrant { cores: vcores, charge: vcores }),
        });
        let lawful = lawful.collect();
        self.answer(lawful, |grant, charge| *grant = Some(CoreGrant { cores: vcores, charge }))
    }
}

impl Victims for Native {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn inputs(&self) -> VictimInputs {
        self.inputs
    }

    fn assess(
        &mut self,
        _: &Arc<View>,
        _: &TaskFacts,
        candidates: &[TaskFacts],
    ) -> Result<Vec<Option<Harm>>, CallError> {
        let rng = &mut self.rng;
        let lawful = candidates.iter().map(|task| match self.is_absurd {
            true => {
                (!one_in(rng, 5)).then(|| Harm { tier: pick(rng, &TIERS), cost: pick(rng, &SIZES) })
            }
            false => Some(Harm { tier: task.priority.into(), cost: task.age }),
        });
        let lawful = lawful.collect();
        self.answer(lawful, |harm, cost| *harm = Some(Harm { tier: 0, cost }))
    }
}

impl Scorer for Native {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn score(
        &mut self,
        _: &Arc<View>,
        _: Branch,
        _: &RequestFacts,
        nodes: &[NodeFacts],
    ) -> Result<Vec<Option<f64>>, CallError> {
        let rng = &mut self.rng;
        let lawful = nodes.iter().map(|node| match self.is_absurd {
            true => (!one_in(rng, 5)).then(|| pick(rng, &SIZES) * pick(rng, &[-1.0, 1.0])),
            false => Some(node.free[0]),
        });
        let lawful = lawful.collect();
        self.answer(lawful, |score, number| *score = Some(number))
    }
}
