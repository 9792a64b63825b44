/** @import { Page, Query } from "./types.js" */

import { toSearch } from "./route.js";

/** The server answered, but not with what was asked for. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @template T
 * @param {string} name
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function get(name, query, signal) {
  // Relative, so that it works behind a proxy's prefix; fetch refuses an address with a password.
  const address = new URL(`v1/${name}${toSearch(query)}`, location.origin + location.pathname);
  const response = await fetch(address, { signal, cache: "no-store" });
  if (response.ok) return response.json();
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  const cause = isJson ? (await response.json()).error : response.statusText;
  throw new Refusal(response.status, cause);
}

/**
 * Gives the last page if the list has shrunk to before the offset.
 * @template {Page<unknown>} P
 * @param {string} name
 * @param {Query & { limit: number }} query
 * @param {AbortSignal} signal
 * @returns {Promise<P>}
 */
export async function getPage(name, query, signal) {
  const offset = Math.max(0, Math.trunc(Number(query.offset)) || 0);
  /** @type {P} */
  const page = await get(name, { ...query, offset }, signal);
  if (page.items.length > 0 || offset === 0) return page;
  const last = Math.max(0, Math.ceil(page.total / query.limit) - 1);
  return get(name, { ...query, offset: last * query.limit }, signal);
}
