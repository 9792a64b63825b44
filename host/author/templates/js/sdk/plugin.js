// What policies of every kind have.

import { Settings, SettingsError } from "./settings.js";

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
 * @template {Declarations} Rules
 * @param {Definition<Rules>} definition
 * @param {(rules: Rules) => void} keep
 * @returns {typeof import("apportion:policy/plugin@0.1.0")}
 */
export function pluginOf(definition, keep) {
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
