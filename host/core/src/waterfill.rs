//! Weighted max-min fair division of one resource, in exact arithmetic.

use crate::model::Amount;

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// What it gets before weights count: its guarantee, as far as it wants that.
    pub floor: Amount,
    pub demand: Amount,
    pub weight: u32,
    /// How many claimants make this same claim.
    pub count: u32,
}

/// Keeps its buffer between divisions.
#[derive(Default)]
pub struct Waterfill {
    /// Where, as amount over weight, a claim starts (positive weight) or stops following the level,
    /// and its count.
    bends: Vec<(Amount, i64, u32)>,
}

#[derive(Clone, Copy)]
pub enum Level {
    /// There is enough for every demand.
    Full,
    /// Even the floors do not fit, and all shrink by this fraction.
    Short(i128, i128),
    /// Each claim gets this fraction times its weight, between its floor and its demand.
    At(i128, i128),
}

impl Level {
    /// Rounded down.
    pub fn share(self, claim: &Claim) -> Amount {
        match self {
            Self::Full => claim.demand,
            Self::Short(total, floors) => (i128::from(claim.floor) * total / floors) as Amount,
            Self::At(amount, weight) => (amount * i128::from(claim.weight) / weight)
                .clamp(claim.floor.into(), claim.demand.into())
                as Amount,
        }
    }
}

impl Waterfill {
    pub fn level(&mut self, total: Amount, claims: &[Claim]) -> Level {
        let total = i128::from(total);
        if claims
            .iter()
            .map(|claim| i128::from(claim.demand) * i128::from(claim.count))
            .sum::<i128>()
            <= total
        {
            return Level::Full;
        }
        let mut fixed: i128 =
            claims.iter().map(|claim| i128::from(claim.floor) * i128::from(claim.count)).sum();
        if fixed >= total {
            return Level::Short(total, fixed.max(1));
        }
        let mut rising: i128 = 0;
        self.bends.clear();
        for claim in claims.iter().filter(|claim| claim.floor < claim.demand) {
            let weight = i64::from(claim.weight);
            match claim.floor {
                0 => rising += i128::from(weight) * i128::from(claim.count),
                floor => self.bends.push((floor, weight, claim.count)),
            }
            self.bends.push((claim.demand, -weight, claim.count));
        }
        let scaled = |amount: Amount, weight: i64| i128::from(amount) * i128::from(weight.abs());
        self.bends.sort_unstable_by(|a, b| scaled(a.0, b.1).cmp(&scaled(b.0, a.1)));
        for &(amount, weight, count) in &self.bends {
            if rising * i128::from(amount) >= (total - fixed) * i128::from(weight.abs()) {
                break;
            }
            rising += i128::from(weight) * i128::from(count);
            fixed -= i128::from(amount * weight.signum()) * i128::from(count);
        }
        Level::At(total - fixed, rising)
    }
}
