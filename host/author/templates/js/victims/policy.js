// Evicts the lowest priority first, then whatever loses the least work.

import { host, victimsPolicy } from "./sdk/index.js";

export const { plugin, victims, victimInputs } = victimsPolicy({
  name: "{{name}}",
  version: "0.1.0",
  description: "A victims policy",
  configure(settings) {
    const label = settings.text("label", "protected");
    return {
      // What is not declared here reads as zero.
      inputs: { asking: false, queueExcess: false },
      assess(asking, candidate) {
        if (host.label(candidate.id, label) === "true") return undefined;
        const vcores = candidate.resources[0];
        return { tier: candidate.priority, cost: 1 + vcores * candidate.age };
      },
    };
  },
});
