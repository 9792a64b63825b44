declare module 'apportion:policy/plugin@0.1.0' {
  /**
   * Called once for each instance, first. An error refuses the settings.
   *
   * @throws {string} To return the error of the result, throw it, or an `Error` that has it as its `payload`.
   */
  export function configure(settings: Array<[string, string]>): Manifest;
  /**
   * What is not declared reads as zero, and costs the host nothing.
   */
  export interface Needs {
    /**
     * It reads fair shares.
     */
    share?: boolean,
    /**
     * It reads past use.
     */
    history?: boolean,
    /**
     * It calls `now` or `lookup`.
     */
    clock?: boolean,
    /**
     * It may keep a claimant from starting.
     */
    hold?: boolean,
  }
  /**
   * Who competes under a fairness policy.
   * # Variants
   * 
   * ## `"tree"`
   * 
   * Siblings compete, from the root down.
   * ## `"flat"`
   * 
   * All jobs compete directly.
   */
  export type Scope = "tree" | "flat";
  /**
   * What a policy says of itself.
   */
  export interface Manifest {
    /**
     * Shown in logs, metrics and reports; at most 64 bytes.
     */
    name: string,
    /**
     * The policy's own version; at most 64 bytes.
     */
    version: string,
    /**
     * One line; at most 512 bytes.
     */
    description: string,
    /**
     * What the host must work out for it.
     */
    needs: Needs,
    /**
     * Read for `fairness` only.
     */
    scope: Scope,
  }
}
