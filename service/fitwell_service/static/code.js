// The request or the curve as code, and copying.

import { Channel, apiKey } from "./api.js";
import { byId, chosen, say } from "./dom.js";
import * as snippets from "./snippets.js";

const channel = new Channel();
let shown;

export function showCode(job, curve) {
  shown = { job, curve };
  return rewrite();
}

export function watchCode() {
  byId("take-away").addEventListener("change", rewrite);
  for (const button of document.querySelectorAll("[data-copy]")) button.addEventListener("click", () => copy(button));
}

async function rewrite() {
  const language = chosen("language");
  const write = snippets[language];
  channel.cancel();
  say("code-problem");
  byId("code").textContent = write?.(shown.job, new URL("v1/fit", document.baseURI).href, Boolean(apiKey())) ?? "";
  if (write) return;
  const { answer, problem } = await channel.call("v1/export", JSON.stringify({ curve: shown.curve, language }));
  if (answer) byId("code").textContent = answer.code;
  if (problem) say("code-problem", problem.detail);
}

async function copy(button) {
  const source = byId(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP, from another machine, has no clipboard.
    getSelection().selectAllChildren(source);
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}
