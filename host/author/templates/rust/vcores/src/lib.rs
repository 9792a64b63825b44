//! A faster core is worth more vcores, and nodes below a given speed take no work.

#[macro_use]
extern crate apportion_policy;

use apportion_policy::{Grant, Policy, Processor, Request, Settings, Vcores};

pub struct BySpeed {
    min_speed: f64,
}

impl Policy for BySpeed {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        let min_speed = settings.take_or("min-speed", 0.0)?;
        Ok(Self { min_speed })
    }
}

impl Vcores for BySpeed {
    fn capacity(&self, processor: &Processor) -> f64 {
        processor.cores * processor.speed
    }

    fn fit(&self, request: &Request, processor: &Processor) -> Option<Grant> {
        (processor.speed >= self.min_speed).then(|| Grant {
            cores: request.vcores / processor.speed,
            charge: request.vcores,
        })
    }
}

export!(BySpeed: vcores);
