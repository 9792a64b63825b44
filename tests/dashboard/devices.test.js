// The Nodes view shows devices by rack.

import assert from "node:assert/strict";
import { test } from "node:test";

import { becomes, cells, refreshed, says, serve, visit } from "./harness.js";

const HOSTILE = `<img src=x onerror=alert(1)>"&${"w".repeat(200)}`;
const job = (name, gpu, tasks, rack) => ({
  name,
  tasks,
  resources: { gpu },
  selector: { rack },
  duration: "9d",
});
const small = await serve({
  flavors: { gpu: "model" },
  nodes: [
    { name: "a", count: 2, resources: { gpu: 4 }, labels: { rack: "r1", model: "A100" } },
    { name: "h", resources: { gpu: 4 }, labels: { rack: HOSTILE, model: "H100", [HOSTILE]: "x" } },
    { name: "vast", resources: { gpu: 1000, fpga: 2 }, labels: { rack: "r2" } },
    { name: "plain", resources: { cpu: 4 } },
  ],
  jobs: [job("whole", 1, 1, "r1"), job("parts", 0.6, 2, "r1"), job("many", 0.7, 300, "r2")],
});

const titles = (page) => page.locator(".group h3").allTextContents();
const group = (page, title) =>
  page.locator(".group", { has: page.getByText(title, { exact: true }) });

test("each device is free, used or part-used, and each rack is summed", async (t) => {
  const page = await visit(t, small, "#nodes");
  await becomes(() => titles(page), [HOSTILE, "r1", "r2"]);
  const rack = group(page, "r1");
  await says(rack, /5 of 8 free · 2 part-used · at most 4 on a node · 1 of 2 nodes empty/);
  const kinds = [".device", ".device.used", ".device.part"];
  assert.deepEqual(await Promise.all(kinds.map((it) => rack.locator(it).count())), [8, 1, 2]);
  await group(page, "r2").getByLabel("700 free, 300 part-used, 0 used").waitFor();
  assert.equal(await group(page, "r2").locator(".device").count(), 1);
  await says(page.getByLabel("Totals"), /gpu@A100 27.5%/);

  await rack.getByRole("link").click();
  await becomes(async () => (await cells(page, "Nodes")).map(([name]) => name), ["a-0", "a-1"]);
});

test("the label and the device can be chosen, and stay in the address", async (t) => {
  const page = await visit(t, small, "#nodes");
  await page.getByLabel("Group by").selectOption("model");
  await becomes(() => titles(page), ["A100", "H100", "Without model"]);
  await page.reload();
  await refreshed(page);
  assert.equal(await page.getByLabel("Group by").inputValue(), "model");
  await page.getByRole("button", { name: "fpga" }).click();
  await says(page.locator(".group"), /^Without model 2 of 2 free/);
});

test("hostile labels stay text, and fit a phone", async (t) => {
  const page = await visit(t, small, "#nodes", { viewport: { width: 390, height: 800 } });
  await page.getByLabel("Group by").selectOption(HOSTILE);
  await becomes(() => titles(page), ["x", `Without ${HOSTILE}`]);
  assert.equal(await page.locator("main img").count(), 0);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});

test("5,000 nodes come in pages of racks, and a large group is summed whole", async (t) => {
  const nodes = Array.from({ length: 250 }, (_, rack) => ({
    name: `r${rack}`,
    count: 20,
    resources: { gpu: 8 },
    labels: { rack: String(rack).padStart(3, "0"), model: "H100" },
  }));
  const page = await visit(t, await serve({ nodes, jobs: [job("j", 8, 1, "000")] }), "#nodes");
  const devices = page.getByRole("region", { name: "Devices" });
  await says(devices, /1–12 of 250.*39,992 of 40,000 free/);
  await devices.getByLabel("Last page").click();
  await becomes(async () => (await titles(page)).at(-1), "249");
  await page.getByLabel("Group by").selectOption("model");
  await says(page.locator(".group"), /4,999 of 5,000 nodes empty.*and 4,936 more nodes/);
});
