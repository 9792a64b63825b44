// Each node's devices, in groups such as racks, so that fragmentation can be seen.

/** @import { DeviceGroup, DeviceMap, DeviceNode, DeviceSums } from "../types.js" */

import { counted, number, percent } from "../format.js";
import { adjust, linkWith } from "../route.js";
import { repeat } from "../vendor/lit-html/directives/repeat.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { choice, extent, pager } from "../widgets.js";

export const GROUPS_A_PAGE = 12;
/** A node with more has one bar for all of them. */
const MOST_CELLS = 16;

/** @param {DeviceMap} map */
export function deviceMap(map) {
  if (map.resources.length === 0) return nothing;
  const pick = (/** @type {string} */ name) =>
    choice(name, name === map.resource, () => adjust({ device: name, group: 0 }));
  return html`<section class="card devices" aria-label="Devices">
    <div class="toolbar">
      <span class="choices" role="group" aria-label="Device">${map.resources.map(pick)}</span>
      ${labelPicker(map)} ${map.total > map.limit ? pager(map, "group") : nothing}
    </div>
    <p class="sums">
      ${sums(map.sums)}
      <span class="legend">
        <span><i class="device"></i> free</span>
        <span
          ><i class="device part"><i .style=${"height: 50%"}></i></i> part-used</span
        >
        <span><i class="device used"></i> used</span>
      </span>
    </p>
    <div class="groups">
      ${repeat(
        map.items,
        (group) => group.value,
        (group) => groupOf(group, map.label),
      )}
    </div>
  </section>`;
}

/** @param {DeviceMap} map */
function labelPicker({ label, labels }) {
  if (labels.length === 0) return nothing;
  /** @param {Event} event */
  const choose = ({ target }) =>
    adjust({ by: /** @type {HTMLSelectElement} */ (target).value, group: 0 });
  const isKnown = label !== null && labels.includes(label);
  return html`<label class="picker"
    >Group by
    <select aria-label="Group by" @change=${choose}>
      ${isKnown ? nothing : html`<option value="" selected>${label ?? "no label"}</option>`}
      ${repeat(
        labels,
        (name) => name,
        (name) => html`<option value=${name} .selected=${name === label}>${name}</option>`,
      )}
    </select></label
  >`;
}

/** @param {DeviceSums} all */
function sums({ nodes, offline_nodes, empty_nodes, free, used, part_used, most_free_on_a_node }) {
  const parts = [
    `${number(free)} of ${number(free + used + part_used)} free`,
    part_used > 0 && `${number(part_used)} part-used`,
    free > 0 && `at most ${number(most_free_on_a_node)} on a node`,
    `${number(empty_nodes)} of ${counted(nodes, "node")} empty`,
    offline_nodes > 0 && `${number(offline_nodes)} offline`,
  ];
  return html`<span>${parts.filter(Boolean).join(" · ")}</span>`;
}

/** @param {DeviceGroup} group @param {string | null} label */
function groupOf({ value, sums: all, nodes }, label) {
  const title = label === null ? "All nodes" : (value ?? `Without ${label}`);
  const listed = linkWith({ search: value === null ? "" : `${label}=${value}`, offset: 0 });
  const unlisted = all.nodes - nodes.length;
  return html`<section class="group">
    <h3><a href=${listed} title="List these nodes">${title || "(empty)"}</a></h3>
    <p>${sums(all)}</p>
    <ul>
      ${repeat(nodes, (node) => node.name, nodeOf)}
    </ul>
    ${unlisted > 0 ? html`<p>and ${counted(unlisted, "more node")}</p>` : nothing}
  </section>`;
}

/** @param {DeviceNode} node */
function nodeOf({ name, online, free, used, part_used }) {
  const all = free + used + part_used.length;
  const counts = `${number(free)} free, ${number(part_used.length)} part-used, ${number(used)} used`;
  const words = online ? counts : "offline";
  const whole = (/** @type {number} */ length, /** @type {string} */ kind) =>
    Array.from({ length }, () => html`<i class=${kind}></i>`);
  const part = (/** @type {number} */ share) =>
    html`<i class="device part" title="${percent(share, 1)} used"
      ><i .style=${`height: ${extent(share, 1)}`}></i
    ></i>`;
  const picture =
    all <= MOST_CELLS
      ? [whole(used, "device used"), part_used.map(part), whole(free, "device")]
      : html`<span class="device many"
          ><i class="used" .style=${`width: ${extent(used, all)}`}></i
          ><i class="part" .style=${`width: ${extent(part_used.length, all)}`}></i
        ></span>`;
  return html`<li class=${online ? nothing : "offline"} title="${name}: ${words}">
    <span class="name">${name}</span>
    <span class="cells" role="img" aria-label=${words}>${picture}</span>
  </li>`;
}
