/// <reference path="./apportion-policy-types.d.ts" />
declare module 'apportion:placement/placement@0.1.0' {
  /**
   * One finite score for each node, independent of the others. The lowest wins, the host's order
   * breaks ties, and none refuses the node. The same question must always get the same answer.
   */
  export function score(request: Request, nodes: Array<Node>): Array<number | undefined>;
  export type Id = import('apportion:policy/types@0.1.0').Id;
  /**
   * What one task asks for.
   */
  export interface Request {
    /**
     * In the order of `host.resources`, like every list of amounts.
     */
    resources: Float64Array,
    /**
     * Changes when the typical requests do, so that what was made of them can be kept.
     */
    edition: bigint,
  }
  /**
   * A device that fractions share, and that has room left.
   */
  export interface Device {
    /**
     * Its position in every list of amounts.
     */
    resource: number,
    /**
     * Between 0 and 1.
     */
    free: number,
    /**
     * What the task would take of it. A fraction that takes none of these takes a whole one.
     */
    taken: number,
  }
  /**
   * Stands for all nodes that agree in these numbers, and in the labels that the policy reads.
   */
  export interface Node {
    /**
     * For `host.label` and `host.name`.
     */
    id: Id,
    /**
     * In the node's own cores, and with no flavors.
     */
    capacity: Float64Array,
    /**
     * Before the task is placed, and with what is free on the shared devices.
     */
    free: Float64Array,
    /**
     * By resource, the fullest first. What else is free is whole devices.
     */
    devices: Array<Device>,
    /**
     * How well it meets the task's own preferences. Higher is better; 0 if there are none.
     */
    preference: number,
  }
}
