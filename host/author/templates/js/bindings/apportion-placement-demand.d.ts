declare module 'apportion:placement/demand@0.1.0' {
  /**
   * Up to 128, the most common first. It has them only during `score`.
   */
  export function typicalRequests(): Array<TypicalRequest>;
  /**
   * The positions, in every list of amounts, of the resources that are devices, such as GPUs.
   */
  export function deviceResources(): Uint32Array;
  /**
   * Tasks that ask for the same.
   */
  export interface TypicalRequest {
    /**
     * Its part of all the tasks in the list; they add up to 1.
     */
    share: number,
    /**
     * What one such task asks for.
     */
    resources: Float64Array,
    /**
     * For each node label, the values of which a node must have one.
     */
    selector: Array<[string, Array<string>]>,
  }
}
