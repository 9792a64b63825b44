// Uses every kind of setting, every function of the host, a ledger and shares of its own.

import { fairnessPolicy, host, weightedShare } from "./sdk/index.js";
import { balance } from "./sdk/ledger.js";
import { byArrival } from "./sdk/order.js";
import { began } from "./sdk/run.js";
import { sayWhy } from "./sdk/words.js";

/** @param {import("./sdk/index.js").Claimant} job */
function describe({ id, parent: queue }) {
  const facts = [
    host.name(id),
    host.user(id),
    host.name(host.children(host.parent(queue) ?? queue)[0]),
    host.resources()[1],
    host.resourceIndex("memory"),
    host.guaranteed(queue)[0],
    host.lookup(queue)?.weight,
    host.now(),
  ];
  return facts.join(" ");
}

/** @param {import("./sdk/index.js").Claimant} job */
function ration({ id, parent: queue }) {
  const [used = 0] = balance(queue);
  sayWhy(id, `used ${used} since ${began()} €`);
  return { key: used, hold: used >= 1000 };
}

/**
 * @param {import("./sdk/index.js").Entry} entry
 * @param {number} elapsed
 */
function settled(entry, elapsed) {
  const [used = 0, time = 0] = entry.balance;
  return [used + entry.used[0], time + elapsed, entry.wanted[0]];
}

export const { plugin, fairness, shares, ledger } = fairnessPolicy({
  name: "thorough",
  version: "0.1.0",
  configure(settings) {
    byArrival(true, true, true);
    const part = settings.number("part", 0.25);
    const describes = settings.flag("describe");
    const mistake = settings.choice("mistake", ["none", "exception", "tier"], "none");
    return {
      needs: { clock: true, share: true, hold: true },
      scope: "flat",
      rank(claimant) {
        if (mistake === "exception") throw new RangeError("no such tenant");
        if (mistake === "tier") return { tier: 0.5, key: 0 };
        if (describes && claimant.kind === "job") host.log(describe(claimant));
        if (host.label(claimant.id, "rationed")) return ration(claimant);
        const note = host.label(claimant.id, "note") ?? "";
        return { tier: note.length, key: weightedShare(claimant) };
      },
      divide: (queues) => queues.map((queue) => queue.accounts.map((it) => it.capacity * part)),
      interval: 86400,
      settle: (elapsed, queues) =>
        queues.map((it) => (elapsed ? settled(it, elapsed) : it.balance)),
    };
  },
});
