// The picture. It is shown in an <img>, where an SVG can run nothing.

import { Channel, upload } from "./api.js";
import { byId, chosen, debounced, element, say } from "./dom.js";

const NARROWEST = 320;
const WIDEST = 1000;

const showing = new Channel();
const saving = new Channel();
let job = null;
let drawnWidth = 0;

/** Draw a job's fit or, where its descent diverged, the history alone. `null` hides the picture. */
export function showPlot(newJob) {
  job = newJob;
  byId("figure").hidden = !job;
  byId("view").hidden = Boolean(job?.hasDiverged);
  if (!job) byId("plot").hidden = true;
  return redraw();
}

export function watchPlot() {
  byId("figure").addEventListener("change", redraw);
  for (const button of document.querySelectorAll("[data-save]")) {
    button.addEventListener("click", () => save(button.dataset.save));
  }
  const refit = debounced(() => Math.abs(roomyWidth() - drawnWidth) > 0.15 * drawnWidth && redraw(), 300);
  window.addEventListener("resize", refit);
}

const roomyWidth = () => Math.min(Math.max(byId("canvas").clientWidth, NARROWEST), WIDEST);
const view = () => (job.hasDiverged ? "convergence" : chosen("view"));

async function fetchImage(channel, options) {
  const query = new URLSearchParams({ view: view(), ...options });
  if (byId("xscale").value) query.set("xscale", byId("xscale").value);
  const outcome = await channel.call(`v1/plot?${query}`, upload(job));
  if (outcome.answer || outcome.problem) say("plot-problem", outcome.problem?.detail);
  return outcome;
}

async function redraw() {
  if (!job) return showing.cancel();
  const image = byId("plot");
  drawnWidth = roomyWidth();
  byId("canvas").ariaBusy = "true";
  const { answer, problem } = await fetchImage(showing, { width: drawnWidth });
  if (!answer && !problem) return;
  byId("canvas").ariaBusy = "false";
  image.hidden = !answer;
  if (!answer) return;
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(answer);
  image.alt = `Plot of the ${view()}`;
}

async function save(format) {
  const download = `${view()}.${format}`;
  const { answer } = await fetchImage(saving, { format });
  if (!answer) return;
  const href = URL.createObjectURL(answer);
  element("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
