// Urgent work first, then whoever holds the least.

import { fairnessPolicy, host, weightedShare } from "./sdk/index.js";

export const { plugin, fairness } = fairnessPolicy({
  name: "{{name}}",
  version: "0.1.0",
  description: "A fairness policy",
  configure(settings) {
    const label = settings.text("label", "urgent");
    return {
      rank(claimant) {
        const isUrgent = host.label(claimant.id, label) === "true";
        return { tier: isUrgent ? 0 : 1, key: weightedShare(claimant) };
      },
    };
  },
});
