// A vcore is one reference core's worth of work, so a faster node needs fewer cores for it.

import { vcoresPolicy } from "./sdk/index.js";

export const { plugin, vcores } = vcoresPolicy({
  name: "{{name}}",
  version: "0.1.0",
  description: "A vcores policy",
  configure(settings) {
    const minSpeed = settings.number("min-speed", 0);
    return {
      capacity: (processor) => processor.cores * processor.speed,
      fit(request, processor) {
        if (processor.speed < minSpeed) return undefined;
        return { cores: request.vcores / processor.speed, charge: request.vcores };
      },
    };
  },
});
