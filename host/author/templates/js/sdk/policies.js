// Connects a policy's functions, each about one thing, to the component's exports.

import { Settings, SettingsError } from "./settings.js";

/** @import { Claimant } from "./claimant.js" */
/** @typedef {import("apportion:policy/vcores@0.1.0").Grant} Grant */
/** @typedef {import("apportion:policy/vcores@0.1.0").Processor} Processor */
/** @typedef {import("apportion:policy/vcores@0.1.0").Request} Request */
/** @typedef {import("apportion:policy/victims@0.1.0").Task} Task */

/**
 * @template Rules
 * @typedef {object} Definition
 * @property {string} name
 * @property {string} version
 * @property {string} [description]
 * @property {(settings: Settings) => Rules} configure A `SettingsError` refuses the settings, and
 *   so does any setting that is not read. The host may replace an instance at any time, so the
 *   rules should keep no state.
 */

/**
 * @typedef {object} Declarations
 * @property {import("apportion:policy/plugin@0.1.0").Needs} [needs] What is not declared reads as
 *   zero, and costs the host nothing.
 * @property {import("apportion:policy/plugin@0.1.0").Scope} [scope] `tree` by default.
 */

/**
 * The lowest `tier` goes first, then `key`, then `tie`, then the earliest arrival.
 * @typedef {object} Place
 * @property {number | bigint} [tier] A whole number; 0 by default.
 * @property {number} key Must be finite.
 * @property {number} [tie] Must be finite; 0 by default.
 * @property {boolean} [hold] Keeps the claimant from starting. Needs `hold`.
 */

/**
 * The host picks the plan with the lowest top tier, and then the lowest sum of costs.
 * @typedef {object} Harm
 * @property {number | bigint} [tier] A whole number; 0 by default.
 * @property {number} cost Must be finite, and 0 or more.
 */

/**
 * @typedef {object} Fairness
 * @property {(claimant: Claimant) => Place} rank
 * @property {(queues: Claimant[]) => ArrayLike<number>[]} [divide] Gets every active queue, parents
 *   first, and returns each one's share of each resource. To use it, include `shares-policy` in
 *   `wit/world.wit` and export `shares`.
 */

/**
 * @typedef {object} Vcores
 * @property {(processor: Processor) => number} capacity How many vcores such a node adds.
 * @property {(request: Request, processor: Processor) => Grant | undefined} fit `undefined` keeps
 *   the task off nodes with this processor.
 */

/**
 * @typedef {object} Victims
 * @property {import("apportion:policy/victim-inputs@0.1.0").Inputs} [inputs] What `assess` reads of
 *   the things that change within a pass; both by default. The rest reads as zero.
 * @property {(asking: Task, candidate: Task) => Harm | undefined} assess `undefined` protects the
 *   candidate.
 */

/**
 * Who is served next.
 * @param {Definition<Declarations & Fairness>} definition
 */
export function fairnessPolicy(definition) {
  /** @type {Fairness} */
  let rules;
  /** @type {typeof import("apportion:policy/fairness@0.1.0")} */
  const fairness = {
    rank: (claimants) =>
      claimants.map((claimant) => {
        const { tier = 0, key, tie = 0, hold = false } = rules.rank(claimant);
        return { tier: BigInt(tier), key, tie, hold };
      }),
  };
  /** @type {typeof import("apportion:policy/shares@0.1.0")} */
  const shares = {
    divide(queues) {
      if (!rules.divide) throw new TypeError("it exports `shares`, but its rules lack `divide`");
      return rules.divide(queues).map((amounts) => Float64Array.from(amounts));
    },
  };
  return { plugin: pluginOf(definition, (it) => (rules = it)), fairness, shares };
}

/**
 * What a requested core means on unequal processors.
 * @param {Definition<Declarations & Vcores>} definition
 */
export function vcoresPolicy(definition) {
  /** @type {Vcores} */
  let rules;
  /** @type {typeof import("apportion:policy/vcores@0.1.0")} */
  const vcores = {
    capacity: (processor) => rules.capacity(processor),
    fit: (request, processors) => processors.map((processor) => rules.fit(request, processor)),
  };
  return { plugin: pluginOf(definition, (it) => (rules = it)), vcores };
}

/**
 * Whom to evict, among the tasks that the host's laws allow.
 * @param {Definition<Declarations & Victims>} definition
 */
export function victimsPolicy(definition) {
  /** @type {Victims} */
  let rules;
  /** @type {typeof import("apportion:policy/victims@0.1.0")} */
  const victims = {
    assess: (asking, candidates) =>
      candidates.map((candidate) => {
        const harm = rules.assess(asking, candidate);
        return harm && { tier: BigInt(harm.tier ?? 0), cost: harm.cost };
      }),
  };
  /** @type {typeof import("apportion:policy/victim-inputs@0.1.0")} */
  const victimInputs = { reads: () => rules.inputs ?? { asking: true, queueExcess: true } };
  return { plugin: pluginOf(definition, (it) => (rules = it)), victims, victimInputs };
}

/**
 * @template {Declarations} Rules
 * @param {Definition<Rules>} definition
 * @param {(rules: Rules) => void} keep
 * @returns {typeof import("apportion:policy/plugin@0.1.0")}
 */
function pluginOf(definition, keep) {
  return {
    configure(given) {
      try {
        const settings = new Settings(given);
        const rules = definition.configure(settings);
        settings.refuseUnknown();
        keep(rules);
        const { name, version, description = "" } = definition;
        return {
          name,
          version,
          description,
          needs: rules.needs ?? {},
          scope: rules.scope ?? "tree",
        };
      } catch (error) {
        // The bindings take a thrown string for a refusal, and an `Error` for a fault.
        throw error instanceof SettingsError ? error.message : error;
      }
    },
  };
}
