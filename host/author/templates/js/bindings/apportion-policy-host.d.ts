/// <reference path="./apportion-policy-types.d.ts" />
declare module 'apportion:policy/host@0.1.0' {
  /**
   * Resource names. `vcore` is first and `memory` second. The list only grows, and has just
   * those two during `configure`.
   */
  export function resources(): Array<string>;
  /**
   * A resource's position in every list of amounts; none until the cluster has met it.
   */
  export function resourceIndex(name: string): number | undefined;
  /**
   * The scheduler's time at its last refresh, virtual in a simulation. Needs `clock`.
   */
  export function now(): number;
  /**
   * A queue's full path, a node's name, or a job's. A task goes by its job's name.
   */
  export function name(subject: Id): string | undefined;
  /**
   * Who submitted a job, or a task's job.
   */
  export function user(job: Id): string | undefined;
  /**
   * A queue's property, or the label (else the annotation) of a job, task or node.
   */
  export function label(subject: Id, key: string): string | undefined;
  /**
   * The queue above a queue; none for the root.
   */
  export function parent(queue: Id): Id | undefined;
  /**
   * The queues directly below a queue.
   */
  export function children(queue: Id): BigUint64Array;
  /**
   * What a queue is guaranteed: 0, or past the list's end, where it has no guarantee.
   */
  export function guaranteed(queue: Id): Float64Array;
  /**
   * Any queue, idle or not, as of the last refresh. Needs `clock`.
   */
  export function lookup(queue: Id): Claimant | undefined;
  /**
   * Writes a line to the scheduler's log, at a limited rate.
   */
  export function log(message: string): void;
  export type Id = import('apportion:policy/types@0.1.0').Id;
  export type Claimant = import('apportion:policy/types@0.1.0').Claimant;
}
