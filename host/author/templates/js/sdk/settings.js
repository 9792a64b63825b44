// A policy's settings, as in `--fairness mine.wasm:boost=2`.

/** Refuses the settings, with a message for whoever wrote them. */
export class SettingsError extends Error {}

/** Each method reads one setting, which is required unless it has a fallback. */
export class Settings {
  /** @type {Map<string, string>} */
  #given = new Map();
  /** @type {Set<string>} */
  #known = new Set();

  /** @param {Iterable<[string, string]>} given */
  constructor(given) {
    for (const [key, value] of given) {
      if (this.#given.has(key)) {
        throw new SettingsError(`setting \`${key}\` is given more than once`);
      }
      this.#given.set(key, value);
    }
  }

  /**
   * @param {string} key
   * @param {string} [fallback]
   */
  text(key, fallback) {
    this.#known.add(key);
    const value = this.#given.get(key) ?? fallback;
    if (value === undefined) throw new SettingsError(`setting \`${key}\` is required`);
    return value;
  }

  /**
   * What is given must be finite.
   * @param {string} key
   * @param {number} [fallback]
   */
  number(key, fallback) {
    const text = this.text(key, fallback?.toString());
    const value = text.trim() === "" ? NaN : Number(text);
    if (this.#given.has(key) && !Number.isFinite(value)) {
      throw refusal(key, text, "a finite number");
    }
    return value;
  }

  /**
   * @template {string} T
   * @param {string} key
   * @param {readonly T[]} choices
   * @param {NoInfer<T>} [fallback]
   */
  choice(key, choices, fallback) {
    const text = this.text(key, fallback);
    const value = choices.find((choice) => choice === text);
    if (value === undefined) throw refusal(key, text, `\`${choices.join("` or `")}\``);
    return value;
  }

  /** @param {string} key */
  flag(key, fallback = false) {
    return this.choice(key, ["true", "false"], fallback ? "true" : "false") === "true";
  }

  refuseUnknown() {
    const unknown = [...this.#given.keys()].find((key) => !this.#known.has(key));
    if (unknown === undefined) return;
    const known = [...this.#known].map((key) => `\`${key}\``).join(", ") || "none";
    throw new SettingsError(`unknown setting \`${unknown}\`; it has ${known}`);
  }
}

/**
 * @param {string} key
 * @param {string} text
 * @param {string} wanted
 */
function refusal(key, text, wanted) {
  return new SettingsError(`setting \`${key}\` cannot be \`${text}\`: it must be ${wanted}`);
}
