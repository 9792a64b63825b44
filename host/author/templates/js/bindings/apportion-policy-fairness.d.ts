/// <reference path="./apportion-policy-types.d.ts" />
declare module 'apportion:policy/fairness@0.1.0' {
  /**
   * One place for each claimant, independent of the others in the list.
   */
  export function rank(claimants: Array<Claimant>): Array<Place>;
  export type Claimant = import('apportion:policy/types@0.1.0').Claimant;
  /**
   * The lowest `tier` goes first, then `key`, then `tie`, then the earliest arrival.
   */
  export interface Place {
    /**
     * Outweighs any key.
     */
    tier: bigint,
    /**
     * Must be finite.
     */
    key: number,
    /**
     * Must be finite.
     */
    tie: number,
    /**
     * Keeps it from starting, reserving or evicting, even with room to spare. Needs `hold`.
     */
    hold: boolean,
  }
}
