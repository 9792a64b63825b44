use apportion_policy::{Account, Claimant, testing};

use crate::tree::Tree;
use crate::{filling, max_min};

const CAPACITIES: [f64; 3] = [100.0, 4000.0, 8.0];

/// Most leaves lean to the same resource, some want nothing, and some queues have maximums.
fn random_queues(random: &mut fastrand::Rng) -> Vec<Claimant> {
    let (count, favoured) = (random.u64(2..12), random.usize(..CAPACITIES.len()));
    let queue = |id: u64| {
        let scale = f64::from(random.u8(..5)) / 4.0;
        let accounts: [Account; 3] = std::array::from_fn(|resource| {
            let capacity = CAPACITIES[resource];
            let part =
                if resource == favoured { 1.0 } else { (random.f64() * 1.3 - 0.25).max(0.0) };
            let limit = if random.u8(..10) == 0 { random.f64() * capacity } else { capacity };
            Account { pending: scale * part * capacity, limit, ..testing::account(capacity) }
        });
        let (parent, weight) = (random.u64(..id.max(1)), f64::from(random.u8(1..4)));
        Claimant { id, parent, weight, ..testing::queue(accounts) }
    };
    (0..count).map(queue).collect()
}

#[test]
fn dividing_by_a_common_dominant_resource_gives_what_filling_does() {
    let mut compared = 0;
    for seed in 0..5000 {
        let queues = random_queues(&mut fastrand::Rng::with_seed(seed));
        let tree = Tree::new(&queues);
        let Some(quick) = max_min::divide_by_dominant(&tree) else { continue };
        compared += 1;
        let filled = filling::divide(&tree);
        for (a, b) in quick.iter().flatten().zip(filled.iter().flatten()) {
            assert!((a - b).abs() < 1e-4, "seed {seed}: {quick:?} is not {filled:?}");
        }
    }
    assert!((1000..4500).contains(&compared), "{compared} of 5000 were compared");
}
