import { fairnessPolicy, isUnderGuarantee, weightedShare } from "./sdk/index.js";

/** More than the distance between any two priorities. */
const GUARANTEE_LEAD = 2 ** 32;

export const { plugin, fairness } = fairnessPolicy({
  name: "drf-js",
  version: "0.1.0",
  description: "Dominant resource fairness, after guarantees and priorities",
  configure: () => ({
    rank(claimant) {
      const lead = isUnderGuarantee(claimant) ? GUARANTEE_LEAD : 0;
      return { tier: -lead - claimant.priority, key: weightedShare(claimant) };
    },
  }),
});
