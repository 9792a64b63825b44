//! The source of `echo.wasm`, which is never rebuilt. It exports every interface, calls every
//! import, and prints all that it is shown.

#[macro_use]
extern crate apportion_policy;

use apportion_policy::{
    Claimant, Fairness, Grant, Harm, Inputs, Needs, Place, Policy, Processor, Request, Settings,
    Shares, Task, Vcores, Victims, host,
};

pub struct Echo;

impl Policy for Echo {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        println!("greeting {}", settings.require::<String>("greeting")?);
        Ok(Self)
    }

    fn needs(&self) -> Needs {
        Needs::all()
    }
}

impl Fairness for Echo {
    fn rank(&self, claimant: &Claimant) -> Place {
        let &Claimant { id, parent, .. } = claimant;
        println!("{claimant:?}");
        println!("{:?} {:?}", host::resources(), host::resource_index("gpu"));
        println!("{} {:?} {:?}", host::now(), host::name(id), host::user(id));
        println!("{:?} {:?}", host::label(id, "team"), host::parent(parent));
        println!("{:?} {:?}", host::children(parent), host::guaranteed(parent));
        println!("{:?}", host::lookup(parent));
        Place::lowest(claimant.weight).in_tier(-3).then_lowest(0.25).held_if(claimant.blocked)
    }
}

impl Shares for Echo {
    fn divide(&self, queues: &[Claimant]) -> Vec<Vec<f64>> {
        let halves = |queue: &Claimant| queue.accounts.iter().map(|it| it.capacity / 2.0).collect();
        queues.iter().map(halves).collect()
    }
}

impl Vcores for Echo {
    fn capacity(&self, processor: &Processor) -> f64 {
        processor.cores * processor.speed
    }

    fn fit(&self, request: &Request, processor: &Processor) -> Option<Grant> {
        println!("{request:?} {processor:?}");
        let (cores, charge) = (request.vcores / processor.speed, request.vcores);
        (processor.speed >= 1.0).then_some(Grant { cores, charge })
    }
}

impl Victims for Echo {
    fn inputs(&self) -> Inputs {
        Inputs::QUEUE_EXCESS
    }

    fn assess(&self, asking: &Task, candidate: &Task) -> Option<Harm> {
        println!("{asking:?} {candidate:?}");
        let (tier, cost) = (candidate.priority.into(), candidate.age);
        (candidate.evictions > 0).then_some(Harm { tier, cost })
    }
}

export!(Echo: fairness, shares, vcores, victims);
