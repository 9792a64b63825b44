/// <reference path="./apportion-policy-types.d.ts" />
declare module 'apportion:policy/vcores@0.1.0' {
  /**
   * How many vcores such a node adds to the cluster.
   */
  export function capacity(processor: Processor): number;
  /**
   * One answer for each processor; none keeps the task off those nodes.
   */
  export function fit(request: Request, processors: Array<Processor>): Array<Grant | undefined>;
  export type Id = import('apportion:policy/types@0.1.0').Id;
  /**
   * Stands for all nodes with the same cores, threads and speed.
   */
  export interface Processor {
    /**
     * One of those nodes. An answer that depends on its labels is applied to all of them.
     */
    node: Id,
    /**
     * The node's `cpu`, which on Kubernetes counts hardware threads.
     */
    cores: number,
    /**
     * Hardware threads on each physical core; 1 unless the node says otherwise.
     */
    threadsPerCore: number,
    /**
     * One core's speed, where the reference core is 1.
     */
    speed: number,
  }
  /**
   * What one task asks for.
   */
  export interface Request {
    /**
     * Positive.
     */
    vcores: number,
    /**
     * How many threads the task can keep busy, if known.
     */
    threads?: number,
  }
  /**
   * Both numbers must be positive and finite, and are rounded up to thousandths.
   */
  export interface Grant {
    /**
     * Cores to set aside on the node.
     */
    cores: number,
    /**
     * Vcores to count against the queue.
     */
    charge: number,
  }
}
