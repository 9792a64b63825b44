/** @import { Amounts } from "./types.js" */

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
/** @type {[string, number][]} */
const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

const rounded = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
// Swedish writes dates as ISO 8601 does.
const moments = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

/** @param {number} value */
export function number(value) {
  return (Math.abs(value) < 10 ? significant : rounded).format(value);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} resource */
export function isBytes(resource) {
  return /^(memory|storage|ephemeral-storage|hugepages-.*)(@.*)?$/.test(resource);
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.max(
    0,
    BYTE_UNITS.findLastIndex((_, index) => value >= 1024 ** index),
  );
  return value === 0 ? "0" : `${number(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** @param {string} resource @param {number | null | undefined} value A dash if it is not set. */
export function amount(resource, value) {
  if (typeof value !== "number") return "–";
  return isBytes(resource) ? bytes(value) : number(value);
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return whole > 0 ? `${number((100 * part) / whole)}%` : "–";
}

/** In its two largest units. @param {number} seconds */
export function duration(seconds) {
  const first = TIME_UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  return TIME_UNITS.slice(first, first + 2)
    .map(([unit, size], index) => {
      const left = index === 0 ? seconds : seconds % TIME_UNITS[first][1];
      return `${Math.floor(left / size)}${unit}`;
    })
    .join(" ");
}

/** In the browser's time zone. @param {number} seconds */
export function moment(seconds) {
  return moments.format(seconds * 1000);
}

/** Those that any of the amounts name, processors and memory first. @param {Amounts[]} amounts */
export function resourcesOf(amounts) {
  const names = new Set(amounts.flatMap((each) => Object.keys(each)).sort());
  return [...new Set([...["vcore", "memory"].filter((name) => names.has(name)), ...names])];
}

/** @param {Record<string, number>} counts */
export function largestFirst(counts) {
  return Object.entries(counts).sort(([, left], [, right]) => right - left);
}
