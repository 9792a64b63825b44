// Measures that most fairness rules start from. They loop by index because the engine is an
// interpreter, in which iterators are slow.

/** @typedef {import("apportion:policy/types@0.1.0").Account} Account */
/** @typedef {import("apportion:policy/types@0.1.0").Claimant} Claimant */

/**
 * The largest fraction of the cluster that it holds in any resource that the cluster has.
 * @param {Claimant} claimant
 */
export function dominantShare({ accounts }) {
  let largest = 0;
  for (let index = 0; index < accounts.length; index++) {
    const { allocated, capacity } = accounts[index];
    const fraction = allocated / capacity;
    if (fraction > largest && fraction < Infinity) largest = fraction;
  }
  return largest;
}

/**
 * Its dominant share over its weight, which is always finite.
 * @param {Claimant} claimant
 */
export function weightedShare(claimant) {
  const share = dominantShare(claimant) / claimant.weight;
  return share < Infinity ? share : Number.MAX_VALUE;
}

/**
 * Whether it is a queue with a guarantee, and below it in every resource that it names.
 * @param {Claimant} claimant
 */
export function isUnderGuarantee({ kind, accounts }) {
  if (kind !== "queue") return false;
  let hasGuarantee = false;
  for (let index = 0; index < accounts.length; index++) {
    const { allocated, guaranteed } = accounts[index];
    if (guaranteed > 0) {
      if (allocated >= guaranteed) return false;
      hasGuarantee = true;
    }
  }
  return hasGuarantee;
}
