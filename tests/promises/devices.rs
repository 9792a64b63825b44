//! Fractions of GPUs, and every choice of devices for them.

use crate::amounts::WHOLE;
use crate::victims::Reading;

/// The core says where a fraction lies only once its task has started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lies {
    On(u32),
    /// On some device that has room for it.
    WhereItFits,
    /// On some device that may have yet to drain.
    Reserved,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fraction {
    pub node: usize,
    pub amount: i64,
    pub lies: Lies,
}

#[derive(Clone, Copy)]
struct Device {
    number: Option<u32>,
    used: i64,
    may_be_overdrawn: bool,
}

/// A fraction whose device is unknown.
#[derive(Clone, Copy)]
struct Loose {
    amount: i64,
    must_fit: bool,
    /// Whether the worst device counts, and not the best.
    is_hostile: bool,
}

/// Whether a node's fractions leave room for those `coming`, on so many devices that no whole task
/// has. A node that is short of devices takes nothing, not even on those that it shares already.
pub fn admit(devices: i64, there: &[Fraction], coming: &[Fraction], reading: Reading) -> bool {
    let (mut shared, mut loose) = (Vec::<Device>::new(), Vec::new());
    let all = there.iter().map(|it| (it, false)).chain(coming.iter().map(|it| (it, true)));
    for (&Fraction { amount, lies, .. }, is_coming) in all {
        let Lies::On(number) = lies else {
            let is_hostile = !is_coming && reading == Reading::Strict;
            let must_fit = lies == Lies::WhereItFits && !is_hostile;
            loose.push(Loose { amount, must_fit, is_hostile });
            continue;
        };
        match shared.iter_mut().find(|it| it.number == Some(number)) {
            Some(device) => device.add(amount, is_coming),
            None => shared.push(Device::new(Some(number), amount, is_coming)),
        }
    }
    lay(&loose, &shared, devices)
}

fn lay(loose: &[Loose], shared: &[Device], devices: i64) -> bool {
    let is_sound = |it: &Device| it.may_be_overdrawn || it.used <= WHOLE;
    if shared.len() as i64 > devices || !shared.iter().all(is_sound) {
        return false;
    }
    let Some((next, rest)) = loose.split_first() else { return true };
    let mut outcomes = (0..=shared.len()).map(|position| {
        let mut shared = shared.to_vec();
        match shared.get_mut(position) {
            Some(device) => device.add(next.amount, next.must_fit),
            // A device that is only held need not be shared yet.
            None if next.is_hostile => shared.push(Device::new(None, WHOLE, false)),
            None => shared.push(Device::new(None, next.amount, next.must_fit)),
        }
        lay(rest, &shared, devices)
    });
    if next.is_hostile { outcomes.all(|it| it) } else { outcomes.any(|it| it) }
}

impl Device {
    fn new(number: Option<u32>, used: i64, must_fit: bool) -> Self {
        Self { number, used, may_be_overdrawn: !must_fit }
    }

    fn add(&mut self, amount: i64, must_fit: bool) {
        self.used += amount;
        self.may_be_overdrawn &= !must_fit;
    }
}
