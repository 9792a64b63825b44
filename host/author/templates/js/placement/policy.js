// A task goes where it leaves the least room. Room that few tasks could use counts more.

import { host } from "./sdk/index.js";
import {
  admits,
  deviceResources,
  placementPolicy,
  typicalRequests,
  wholeDevicesAfter,
} from "./sdk/placement.js";

export const { plugin, placement } = placementPolicy({
  name: "{{name}}",
  version: "0.1.0",
  description: "A placement policy",
  configure(settings) {
    const avoid = settings.text("avoid", "draining");
    return {
      score(request, node) {
        if (host.label(node.id, avoid) === "true") return undefined;
        const left = node.free.map((free, at) => free - request.resources[at]);
        let room = 0;
        for (let at = 0; at < left.length; at++) {
          if (node.capacity[at] > 0) room += left[at] / node.capacity[at];
        }
        // Of the shared devices, a task can use only a fraction of one.
        for (const at of deviceResources()) {
          left[at] = Math.min(left[at], wholeDevicesAfter(node, request, at) + 0.999);
        }
        let shutOut = 0;
        for (const typical of typicalRequests(request)) {
          const isTooLarge = typical.resources.some((asked, at) => asked > left[at]);
          if (isTooLarge || !admits(typical, node)) shutOut += typical.share;
        }
        return room * (1 + shutOut);
      },
    };
  },
});
