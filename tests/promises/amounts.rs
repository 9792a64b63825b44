//! Amounts in whole units, but GPUs in tenths, and their translation for the core.

use std::ops::Range;

use apportion_core::{Amount, MEMORY, Quantities, VCORE, amounts_per_unit};

const NAMES: [&str; 6] = [VCORE, MEMORY, "gpu", "fpga", "gpu@A100", "gpu@H100"];
pub const RESOURCES: Range<usize> = 0..6;
/// With their flavors.
pub const DEVICES: Range<usize> = 2..6;
pub const GPU: usize = 2;
pub const FPGA: usize = 3;
/// Of the GPU. They are in charges and bounds, but not in what a task needs or a node has.
pub const FLAVORS: Range<usize> = 4..6;
/// One GPU.
pub const WHOLE: i64 = 10;

pub type Vector = [i64; 6];
pub type Bound = [Option<i64>; 6];
/// Whether each resource is meant.
pub type Which = [bool; 6];

pub const NOTHING: Vector = [0; 6];
pub const UNBOUNDED: Bound = [None; 6];
pub const NONE: Which = [false; 6];

pub fn plus(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5]]
}

pub fn minus(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3], a[4] - b[4], a[5] - b[5]]
}

pub fn either(a: Which, b: Which) -> Which {
    [a[0] || b[0], a[1] || b[1], a[2] || b[2], a[3] || b[3], a[4] || b[4], a[5] || b[5]]
}

/// What is not asked for is never lacking, even where it is overdrawn.
pub fn lacking(need: Vector, free: Vector) -> Which {
    let lacks = |it: usize| need[it] > 0 && need[it] > free[it];
    [lacks(0), lacks(1), lacks(2), lacks(3), lacks(4), lacks(5)]
}

pub fn fits(need: Vector, free: Vector) -> bool {
    lacking(need, free) == NONE
}

pub fn distinct(vectors: impl Iterator<Item = Vector>) -> Vec<Vector> {
    let mut vectors: Vec<Vector> = vectors.collect();
    vectors.sort_unstable();
    vectors.dedup();
    vectors
}

pub fn ceiling(bound: Bound) -> Vector {
    bound.map(|it| it.unwrap_or(i64::MAX / 2))
}

/// What stands for one unit of the resource.
pub fn unit(resource: usize) -> i64 {
    if resource == GPU || FLAVORS.contains(&resource) { WHOLE } else { 1 }
}

pub fn without_fraction(mut need: Vector) -> Vector {
    need[GPU] -= need[GPU] % WHOLE;
    need
}

pub fn names_a_flavor(bound: Bound) -> bool {
    FLAVORS.into_iter().any(|it| bound[it].is_some())
}

/// Whether some of these GPUs are of no flavor that the bound names.
pub fn has_other_gpus(charge: Vector, bound: Bound) -> bool {
    FLAVORS.filter(|&it| bound[it].is_some()).map(|it| charge[it]).sum::<i64>() < charge[GPU]
}

/// Whether the guarantee names only flavors, and so gives nothing of some of these GPUs.
pub fn is_outside_flavors(charge: Vector, guarantee: Bound) -> bool {
    guarantee[GPU].is_none() && names_a_flavor(guarantee) && has_other_gpus(charge, guarantee)
}

/// What a node of this flavor is labelled.
pub fn model(flavor: usize) -> &'static str {
    NAMES[flavor].trim_start_matches("gpu@")
}

/// One of the books' steps, in the core's amounts.
pub fn step(resource: usize) -> Amount {
    amounts_per_unit(NAMES[resource]) / unit(resource)
}

pub fn named(bound: Bound) -> Quantities {
    RESOURCES.filter_map(|it| Some((NAMES[it].into(), bound[it]? * step(it)))).collect()
}

pub fn quantities(vector: Vector) -> Quantities {
    named(vector.map(|it| (it > 0).then_some(it)))
}

pub fn vector(quantities: &Quantities) -> Vector {
    std::array::from_fn(|it| quantities.get(NAMES[it]).map_or(0, |amount| amount / step(it)))
}
