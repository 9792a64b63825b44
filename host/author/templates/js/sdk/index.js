// Write scheduling policies for Apportion.
//
// `policy.js` calls `fairnessPolicy`, `vcoresPolicy` or `victimsPolicy`, and exports the parts of
// the result that `wit/world.wit` names. `placementPolicy` comes from `placement.js`, which only a
// world with that slot can import. So it is with `ledger.js`, `words.js`, `run.js` and
// `order.js`.

/**
 * @template Rules
 * @typedef {import("./plugin.js").Definition<Rules>} Definition
 */
/** @typedef {import("./plugin.js").Declarations} Declarations */

export * as host from "apportion:policy/host@0.1.0";
export * from "./claimant.js";
export * from "./policies.js";
export * from "./settings.js";
