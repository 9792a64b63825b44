/// <reference path="./apportion-policy-types.d.ts" />
declare module 'apportion:policy/victims@0.1.0' {
  /**
   * The harm of evicting each candidate, independent of the others; none protects it.
   */
  export function assess(asking: Task, candidates: Array<Task>): Array<Harm | undefined>;
  export type Id = import('apportion:policy/types@0.1.0').Id;
  /**
   * A running task that could be evicted, or the waiting one that asks for room.
   */
  export interface Task {
    /**
     * For the functions of `host`.
     */
    id: Id,
    /**
     * The job that it belongs to.
     */
    job: Id,
    /**
     * The job's leaf queue.
     */
    queue: Id,
    /**
     * None for the asking task.
     */
    node?: Id,
    /**
     * Its own, without the offsets of queues.
     */
    priority: number,
    /**
     * Time run so far; for the asking task, time waited.
     */
    age: number,
    /**
     * The run time that the job's owner expects.
     */
    estimate?: number,
    /**
     * How long it may run on once it is evicted.
     */
    grace: number,
    /**
     * How often it was evicted before.
     */
    evictions: number,
    /**
     * How many tasks stop if this one does.
     */
    gangSize: number,
    /**
     * Its queue's largest allocation over its guarantee, as a fraction of the cluster.
     */
    queueExcess: number,
    /**
     * What it is charged, or asks for.
     */
    resources: Float64Array,
  }
  /**
   * The host picks the plan with the lowest top tier, and then the lowest sum of costs.
   */
  export interface Harm {
    /**
     * A lower tier always goes first.
     */
    tier: bigint,
    /**
     * Must be finite, and 0 or more.
     */
    cost: number,
  }
}
