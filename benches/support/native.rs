//! The rule of the built-in `drf` as machine code, to show what the sandbox costs.

use std::sync::Arc;

use apportion_core::policy::{
    Account, CallError, Claimant, Claimants, Fairness, Kind, Manifest, Place, View,
};

const GUARANTEE_LEAD: i64 = 1 << 32;

#[derive(Default)]
pub struct NativeDrf(Manifest);

impl Fairness for NativeDrf {
    fn manifest(&self) -> &Manifest {
        &self.0
    }

    fn rank(
        &mut self,
        _: &Arc<View>,
        claimants: &Claimants,
        places: &mut Vec<Place>,
    ) -> Result<(), CallError> {
        places.extend(claimants.iter().map(|(claimant, accounts)| place(claimant, accounts)));
        Ok(())
    }
}

fn place(claimant: &Claimant, accounts: &[Account]) -> Place {
    let mut named = accounts.iter().filter(|it| it.guaranteed > 0.0).peekable();
    let is_under_guarantee = claimant.kind == Kind::Queue
        && named.peek().is_some()
        && named.all(|it| it.allocated < it.guaranteed);
    let lead = if is_under_guarantee { GUARANTEE_LEAD } else { 0 };
    let shares = accounts.iter().map(|it| it.allocated / it.capacity).filter(|it| it.is_finite());
    let key = shares.fold(0.0, f64::max) / claimant.weight;
    Place { tier: -lead - i64::from(claimant.priority), key, ..Place::default() }
}
