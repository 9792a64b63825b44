//! YuniKorn's order of sibling queues, and of the applications in a leaf.

use apportion_policy::{Account, Claimant, Fairness, Kind, Place, Policy, Settings, host};

pub struct Yunikorn;

impl Policy for Yunikorn {
    fn configure(_: &mut Settings) -> Result<Self, String> {
        host::by_arrival(false, false, false);
        Ok(Self)
    }
}

impl Fairness for Yunikorn {
    fn rank(&self, claimant: &Claimant) -> Place {
        let property = |key| host::label(claimant.parent, key).unwrap_or_default();
        let (measure, pending) = match claimant.kind {
            Kind::Queue => (queue_share(claimant), pending(claimant)),
            Kind::Job if property("application.sort.policy") == "fair" => {
                (job_share(claimant), 0.0)
            }
            Kind::Job => (claimant.submitted, 0.0),
        };
        let place = if property("application.sort.priority").trim().eq_ignore_ascii_case("disabled")
        {
            Place::highest(claimant.priority.into()).in_tier(as_tier(measure))
        } else {
            Place::lowest(measure).in_tier(-i64::from(claimant.priority))
        };
        place.then_lowest(0.0 - pending)
    }
}

/// An integer that sorts as the number does, which leaves a place's two floats for later keys.
fn as_tier(number: f64) -> i64 {
    let magnitude = number.abs().to_bits() as i64;
    if number < 0.0 { -magnitude } else { magnitude }
}

fn queue_share(queue: &Claimant) -> f64 {
    let share = |account: &Account| {
        let divisor = if account.guaranteed > 0.0 { account.guaranteed } else { account.limit };
        if divisor > 0.0 { account.allocated / divisor } else { 1.0 }
    };
    queue.accounts.iter().filter(|it| it.allocated > 0.0).map(share).fold(0.0, f64::max)
}

/// Larger for a queue that waits for at least as much of everything, and for more of something.
fn pending(queue: &Claimant) -> f64 {
    queue.accounts.iter().filter(|it| it.capacity > 0.0).map(|it| it.pending / it.capacity).sum()
}

fn job_share(job: &Claimant) -> f64 {
    let guaranteed = host::guaranteed(job.parent);
    let share = |(resource, account): (usize, &Account)| match guaranteed.get(resource) {
        Some(&guaranteed) if guaranteed > 0.0 => account.allocated / guaranteed,
        // Raw use, which YuniKorn counts in thousandths for cores.
        _ if resource == 0 => account.allocated * 1000.0,
        _ => account.allocated,
    };
    job.accounts.iter().enumerate().map(share).fold(0.0, f64::max)
}

apportion_policy::export!(Yunikorn: fairness);
