//! The calls that a vcores policy gets.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use apportion_core::Scheduler;
use apportion_core::policy::*;
use fastrand::Rng;

use super::answers::Answers;
use super::call::{Call, Input, Optional};
use super::instance::{Failure, Reply};
use super::scenes::Scene;
use super::slot::{Load, Probe, Traits};
use super::stand_in::{StandIn, consult};
use super::witness::{Witness, number, optional};

pub const PROBE: Probe = Probe { traits: |_| Traits::default(), take_down, load: Load::Plain };

/// A scene has more requests than are worth asking about.
fn take_down(
    scheduler: &mut Scheduler,
    _: Traits,
    scene: &Scene,
    random: &mut Rng,
) -> Result<Vec<Call>> {
    let (stand_in, calls) = StandIn::<Arguments>::new(Scope::default());
    consult(Policy::Vcores(Box::new(stand_in)), scheduler)?;
    let (mut fits, capacities): (Vec<_>, Vec<_>) =
        calls.try_iter().partition(|(_, it)| matches!(it, Arguments::Fit(..)));
    random.shuffle(&mut fits);
    fits.truncate(if scene.is_thorough { 4 } else { 1 });
    Ok(capacities.into_iter().chain(fits).map(Call::new).collect())
}

impl Vcores for StandIn<Arguments> {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn capacity(&mut self, view: &Arc<View>, processor: &Processor) -> Result<f64, CallError> {
        self.keep(view, Arguments::Capacity(*processor));
        Ok(processor.cores)
    }

    fn fit(
        &mut self,
        view: &Arc<View>,
        request: &CoreRequest,
        processors: &[Processor],
    ) -> Result<Vec<Option<CoreGrant>>, CallError> {
        self.keep(view, Arguments::Fit(*request, processors.to_vec()));
        Ok(vec![None; processors.len()])
    }
}

#[derive(Clone)]
enum Arguments {
    Capacity(Processor),
    Fit(CoreRequest, Vec<Processor>),
}

impl Arguments {
    fn processors(&self) -> &[Processor] {
        match self {
            Self::Capacity(processor) => std::slice::from_ref(processor),
            Self::Fit(_, processors) => processors,
        }
    }
}

impl Input for Arguments {
    fn function(&self) -> &'static str {
        match self {
            Self::Capacity(_) => "capacity",
            Self::Fit(..) => "fit",
        }
    }

    fn items(&self) -> usize {
        self.processors().len()
    }

    fn only(&self, positions: &[usize]) -> Rc<dyn Input> {
        Rc::new(match self {
            Self::Capacity(_) => self.clone(),
            Self::Fit(request, all) => {
                Self::Fit(*request, positions.iter().map(|&at| all[at]).collect())
            }
        })
    }

    fn showing(&self, _: &[Optional]) -> Rc<dyn Input> {
        Rc::new(self.clone())
    }

    fn subjects_of(&self, position: usize) -> Vec<Id> {
        vec![self.processors()[position].node]
    }

    fn put_to(&self, policy: &mut Policy, view: &Arc<View>) -> Reply {
        let Policy::Vcores(policy) = policy else { return Err(Failure::of_another_slot()) };
        match self {
            Self::Capacity(processor) => {
                let vcores = policy.capacity(view, processor)?;
                check_capacity(vcores, processor).map_err(Failure::BadAnswer)?;
                Ok(Answers::new(vec![vcores], |vcores| format!("{vcores:?} vcores")))
            }
            Self::Fit(request, processors) => {
                let grants = policy.fit(view, request, processors)?;
                check_grants(grants.clone(), processors.len()).map_err(Failure::BadAnswer)?;
                Ok(Answers::new(grants, grant))
            }
        }
    }

    fn describe(&self, item: Option<usize>, view: &View, mut witness: Witness) -> Witness {
        if let Self::Fit(request, _) = self {
            let (vcores, threads) =
                (number(request.vcores), optional(request.threads.map(f64::from)));
            witness = witness.line("request", format!("vcores {vcores}, threads {threads}"));
        }
        let Some(at) = item else { return witness };
        witness.line("processor", processor(&self.processors()[at], view))
    }
}

fn grant(grant: &Option<CoreGrant>) -> String {
    match grant {
        Some(CoreGrant { cores, charge }) => format!("cores {cores:?}, charge {charge:?}"),
        None => "none".to_owned(),
    }
}

fn processor(it: &Processor, view: &View) -> String {
    let (name, cores, speed) = (view.name(it.node), number(it.cores), number(it.speed));
    format!("{name}: cores {cores}, threads-per-core {}, speed {speed}", it.threads_per_core)
}
