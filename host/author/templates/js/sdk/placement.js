// Which node a task takes, of those that have room for it and that its constraints allow.

import * as demand from "apportion:placement/demand@0.1.0";
import { label } from "apportion:policy/host@0.1.0";

import { pluginOf } from "./plugin.js";

export { deviceResources } from "apportion:placement/demand@0.1.0";

/** @import { Declarations, Definition } from "./plugin.js" */
/** @typedef {import("apportion:placement/demand@0.1.0").TypicalRequest} TypicalRequest */
/** @typedef {import("apportion:placement/placement@0.1.0").Device} Device */
/** @typedef {import("apportion:placement/placement@0.1.0").Node} Node */
/** @typedef {import("apportion:placement/placement@0.1.0").Request} Request */

/**
 * @typedef {object} Placement
 * @property {(request: Request, node: Node) => number | undefined} score The lowest wins, and the
 *   host's order breaks ties. `undefined` refuses the node.
 */

/** Devices are counted in thousandths, so a smaller difference is an error of rounding. */
const ROUNDING = 1e-6;

/** @param {Definition<Declarations & Placement>} definition */
export function placementPolicy(definition) {
  /** @type {Placement} */
  let rules;
  /** @type {typeof import("apportion:placement/placement@0.1.0")} */
  const placement = { score: (request, nodes) => nodes.map((node) => rules.score(request, node)) };
  return { plugin: pluginOf(definition, (it) => (rules = it)), placement };
}

/** @type {{ edition: bigint, requests: TypicalRequest[] } | undefined} */
let kept;

/**
 * What has been asked for of late, the most common first. There may be none. They are kept until
 * the request's `edition` changes, so change nothing in them.
 * @param {Request} request
 * @returns {readonly TypicalRequest[]}
 */
export function typicalRequests({ edition }) {
  if (kept?.edition !== edition) kept = { edition, requests: demand.typicalRequests() };
  return kept.requests;
}

/**
 * Whether the node has the labels that such a task asks for.
 * @param {TypicalRequest} typical
 * @param {Node} node
 */
export function admits({ selector }, node) {
  for (let index = 0; index < selector.length; index++) {
    const value = label(node.id, selector[index][0]);
    if (value === undefined || !selector[index][1].includes(value)) return false;
  }
  return true;
}

/**
 * How many of its devices of this resource nothing uses.
 * @param {Node} node
 * @param {number} resource
 */
export function wholeDevices({ free, devices }, resource) {
  const shared = devices.reduce((sum, it) => sum + (it.resource === resource ? it.free : 0), 0);
  return Math.max(0, Math.floor(free[resource] - shared + ROUNDING));
}

/**
 * The same once the task is placed.
 * @param {Node} node
 * @param {Request} request
 * @param {number} resource
 */
export function wholeDevicesAfter(node, request, resource) {
  const own = node.devices.filter((it) => it.resource === resource);
  const asked = own.reduce((rest, it) => rest - it.taken, request.resources[resource]);
  return Math.max(0, wholeDevices(node, resource) - Math.ceil(asked - ROUNDING));
}
