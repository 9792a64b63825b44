declare module 'apportion:policy/victim-inputs@0.1.0' {
  /**
   * Called once for each instance, after `configure`.
   */
  export function reads(): Inputs;
  /**
   * What changes within a pass. What is not declared reads as zero.
   */
  export interface Inputs {
    /**
     * The asking task.
     */
    asking?: boolean,
    /**
     * The field of that name in every task.
     */
    queueExcess?: boolean,
  }
}
