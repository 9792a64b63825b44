/// <reference path="./apportion-policy-types.d.ts" />
declare module 'apportion:policy/shares@0.1.0' {
  /**
   * Gets every active queue, parents first, and returns each one's share of each resource, from
   * 0 to the capacity.
   */
  export function divide(queues: Array<Claimant>): Array<Float64Array>;
  export type Claimant = import('apportion:policy/types@0.1.0').Claimant;
}
