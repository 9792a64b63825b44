declare module 'apportion:order/order@0.1.0' {
  /**
   * Promises that of two jobs that are alike and have not started, the one that came first never
   * ranks behind. The host then ranks only the first of them. Call it during `configure`.
   * 
   * Jobs are alike if they have the same queue, priority and requests, and agree in each thing
   * that is given as true here. The first has waited longer, so its `age`, `share` and `entitled`
   * are at least the other's. The promise has no effect on a policy that needs `hold`.
   */
  export function byArrival(estimate: boolean, user: boolean, labels: boolean): void;
}
