declare module 'apportion:policy/types@0.1.0' {
  /**
   * Names a queue, job, task or node for as long as it exists. Its value means nothing.
   */
  export type Id = bigint;
  /**
   * Where a claimant stands in one resource.
   */
  export interface Account {
    /**
     * The whole cluster's amount, which may be 0.
     */
    capacity: number,
    /**
     * What its running tasks are charged.
     */
    allocated: number,
    /**
     * What its waiting tasks ask for.
     */
    pending: number,
    /**
     * 0 where nothing is guaranteed.
     */
    guaranteed: number,
    /**
     * The tightest maximum on its path, or the capacity.
     */
    limit: number,
    /**
     * Its fair share among those who want resources now. Needs `share`.
     */
    share: number,
    /**
     * Allocation summed over its `age`. Needs `history`.
     */
    consumed: number,
    /**
     * Fair share summed over its `age`. Needs `share` and `history`.
     */
    entitled: number,
    /**
     * All past allocation, fading by the configured half-life. Needs `history`.
     */
    recent: number,
    /**
     * Allocation summed since the configured calendar period began. Needs `history`.
     */
    period: number,
  }
  /**
   * What a claimant is.
   * # Variants
   * 
   * ## `"queue"`
   * 
   * A node of the queue tree.
   * ## `"job"`
   * 
   * A job, which sits in a leaf.
   */
  export type Kind = "queue" | "job";
  /**
   * A queue or a job that competes for resources.
   */
  export interface Claimant {
    /**
     * For the functions of `host`.
     */
    id: Id,
    /**
     * The queue that it sits in. The root is its own parent.
     */
    parent: Id,
    /**
     * Queue or job.
     */
    kind: Kind,
    /**
     * Positive; 1 unless it is configured.
     */
    weight: number,
    /**
     * For a queue, the highest that waits in it, with offsets and fences applied.
     */
    priority: number,
    /**
     * When it was submitted; for a queue, when its oldest waiting job was.
     */
    submitted: number,
    /**
     * For how long it has held or wanted resources without a break. Needs `history`.
     */
    age: number,
    /**
     * The run time that the job's owner expects.
     */
    estimate?: number,
    /**
     * Nothing that it waits for fits anywhere now. Set for `shares.divide` only.
     */
    blocked: boolean,
    /**
     * One for each resource.
     */
    accounts: Array<Account>,
  }
}
