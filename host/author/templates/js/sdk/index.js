// Write scheduling policies for Apportion.
//
// `policy.js` calls `fairnessPolicy`, `vcoresPolicy` or `victimsPolicy`, and exports the parts of
// the result that `wit/world.wit` names.

export * as host from "apportion:policy/host@0.1.0";
export * from "./claimant.js";
export * from "./policies.js";
export * from "./settings.js";
