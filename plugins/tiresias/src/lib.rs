//! Discretised two-dimensional least attained service, from Gu et al., "Tiresias" (NSDI 2019).

use std::str::FromStr;

use apportion_policy::{Claimant, Fairness, Needs, Place, Policy, Scope, Settings, host};
use tres::{Devices, Service};

pub struct Tiresias {
    thresholds: Thresholds,
    /// The paper's PROMOTEKNOB.
    promote: Option<f64>,
    devices: Devices,
}

/// The service at which each queue ends. There is at least one, and they rise.
struct Thresholds(Vec<f64>);

impl FromStr for Thresholds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let positive = |it: &str| it.trim().parse().ok().filter(|it| (1e-3..=1e15).contains(it));
        let ends: Option<Vec<f64>> = text.split('+').map(positive).collect();
        let rising = ends.filter(|ends| ends.is_sorted_by(|a, b| a < b));
        rising.map(Self).ok_or("write rising GPU-seconds above 0, like `3600+36000`")
    }
}

impl Policy for Tiresias {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        let thresholds = settings.take_or("thresholds", Thresholds(vec![3600.0]))?;
        let promote: Option<f64> = settings.take("promote")?;
        if promote.is_some_and(|knob| knob.is_nan() || knob <= 0.0) {
            return Err("setting `promote` must be above 0; leave it out for no promotion".into());
        }
        // A job with no service yet is in the first queue, however long it has waited.
        host::by_arrival(false, false, false);
        Ok(Self { thresholds, promote, devices: Devices::default() })
    }

    fn needs(&self) -> Needs {
        Needs::HISTORY
    }

    fn scope(&self) -> Scope {
        Scope::Flat
    }
}

impl Tiresias {
    /// The paper resets a starved job's counters, which a policy cannot do to the host's. So each
    /// wait of `promote` times a stay in the first queue writes off the service of one such stay.
    fn written_off(&self, age: f64, service: &Service) -> f64 {
        let Some(knob) = self.promote else { return 0.0 };
        let (stay, waited) = (self.thresholds.0[0], age * service.width - service.consumed);
        (waited / (knob * stay)).floor().max(0.0) * stay
    }
}

impl Fairness for Tiresias {
    fn rank(&self, job: &Claimant) -> Place {
        let service = Service::of(job, &self.devices);
        let attained = service.consumed - self.written_off(job.age, &service);
        // Jobs of one queue get one place, so that they go by submission and evict no equal.
        let queue = self.thresholds.0.partition_point(|&end| end <= attained);
        Place::lowest(0.0).in_tier(queue as i64)
    }
}

apportion_policy::export!(Tiresias: fairness);

#[cfg(test)]
mod tests {
    use apportion_policy::Account;
    use apportion_policy::testing::{Host, account, configure, job};

    use super::*;

    fn queue_of(settings: &[(&str, &str)], gpus: f64, run: f64, waited: f64) -> i64 {
        Host { devices: vec![2], ..Host::default() }.install();
        let cores = Account { pending: 64.0, consumed: 64.0 * run, ..account(640.0) };
        let gpus = Account { pending: gpus, consumed: gpus * run, ..account(64.0) };
        let job = Claimant { age: run + waited, ..job([cores, account(0.0), gpus]) };
        configure::<Tiresias>(settings).unwrap().rank(&job).tier
    }

    #[test]
    fn a_job_moves_down_as_its_gpus_times_its_run_reach_each_threshold() {
        let settings = [("thresholds", "3600+7200+18000")];
        let queues = [0.0, 899.0, 900.0, 1800.0, 4499.0, 4500.0, 1e9]
            .map(|run| queue_of(&settings, 4.0, run, 1e12));
        assert_eq!(queues, [0, 0, 1, 2, 2, 3, 3]);
    }

    #[test]
    fn a_job_without_devices_is_measured_in_cores() {
        assert_eq!([56.0, 57.0].map(|run| queue_of(&[], 0.0, run, 0.0)), [0, 1]);
    }

    #[test]
    fn a_job_that_has_waited_the_knob_times_its_run_gets_one_more_stay() {
        let queue = |run, waited| queue_of(&[("promote", "2")], 4.0, run, waited);
        assert_eq!([queue(9000.0, 17999.0), queue(9000.0, 18000.0)], [1, 0]);
        assert_eq!([queue(9899.0, 18000.0), queue(9900.0, 18000.0)], [0, 1]);
        assert_eq!([queue(9900.0, 19799.0), queue(9900.0, 19800.0)], [1, 0]);
    }
}
