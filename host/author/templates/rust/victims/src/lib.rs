//! The lowest priority goes first, then whatever loses the least work. A label protects a task.

#[macro_use]
extern crate apportion_policy;

use apportion_policy::{Harm, Inputs, Policy, Settings, Task, Victims, host};

pub struct LeastLost {
    label: String,
}

impl Policy for LeastLost {
    fn configure(settings: &mut Settings) -> Result<Self, String> {
        let label = settings.take_or("label", "protected".to_owned())?;
        Ok(Self { label })
    }
}

impl Victims for LeastLost {
    /// It reads neither the asking task nor `queue_excess`, so the host can reuse its answers.
    fn inputs(&self) -> Inputs {
        Inputs::empty()
    }

    fn assess(&self, _asking: &Task, candidate: &Task) -> Option<Harm> {
        let is_protected = host::label(candidate.id, &self.label).is_some_and(|it| it == "true");
        (!is_protected).then(|| Harm {
            tier: candidate.priority.into(),
            cost: 1.0 + candidate.resources[0] * candidate.age,
        })
    }
}

export!(LeastLost: victims);
