// The playground: any change to the form leads to a fit, and the page shows only the newest.

import { showAnswer } from "./answer.js";
import { Channel, upload } from "./api.js";
import { showCode, watchCode } from "./code.js";
import { byId, debounced } from "./dom.js";
import { clearErrors, showErrors } from "./errors.js";
import { loadExamples, useExample } from "./examples.js";
import { form, readRequest, showRelevant } from "./form.js";
import { currentPreset, loadPresets, offerParameters, showModel } from "./models.js";
import { showPlot, watchPlot } from "./plot.js";
import { keepRolesApart, offerColumns, showRoles } from "./roles.js";
import { currentTable, showReading, watchTable } from "./table.js";

const FIRST_EXAMPLE = "sine";

const channel = new Channel();
const fitSoon = debounced(fit, 500);

async function fit() {
  fitSoon.cancel();
  markOutdated();
  const job = { request: readRequest(), table: currentTable() };
  const isBlank = !(job.table instanceof File) && !job.table.trim();
  if (isBlank) return show(job, {}, "");

  const began = performance.now();
  const { answer, problem } = await channel.call("v1/fit", upload(job));
  if (!answer && !problem) return;
  const reading = (answer ?? problem).file;
  if (reading && offerColumns(reading.columns)) return fit();
  show(job, { answer, problem }, answer ? `Fitted in ${Math.round(performance.now() - began)} ms` : "No fit");
}

function show(job, { answer, problem }, status) {
  byId("outcome").ariaBusy = "false";
  byId("status").textContent = status;
  byId("welcome").hidden = Boolean(answer ?? problem);
  for (const part of document.querySelectorAll(".from-fit")) part.hidden = !answer;
  if (problem) showErrors(problem);
  else clearErrors();
  showReading((answer ?? problem)?.file);
  showRoles(job.request, answer);
  if (!answer) return showPlot(problem?.code === "diverged" ? { ...job, hasDiverged: true } : null);

  if (job.request.model.kind === "formula") offerParameters(answer.coefficients.map(({ name }) => name));
  showAnswer(answer, currentPreset());
  showCode(job, answer.curve);
  showPlot(job);
}

/** What is on show, or on its way, no longer answers the form. */
function markOutdated() {
  channel.cancel();
  byId("outcome").ariaBusy = "true";
  byId("status").textContent = "Fitting…";
}

function onInput(event) {
  const { id, name, type, value } = event.target;
  if (type === "file") return;
  if (id === "example") useExample(value);
  if (id === "table") byId("example").value = "";
  if (name === "/model/kind" || name === "/model/name") offerParameters([]);
  keepRolesApart(event);
  showRelevant();
  showModel();
  markOutdated();
  const isTyping = type === "text" || type === "textarea";
  return isTyping ? fitSoon() : fit();
}

form.addEventListener("input", onInput);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await fit();
  // On a phone the result is below the form, out of sight.
  const target = document.querySelector(".field-error") ?? byId("outcome");
  if (target.getBoundingClientRect().top < 0 || target.getBoundingClientRect().top > innerHeight / 2) {
    target.scrollIntoView({ block: target.matches(".field-error") ? "nearest" : "start" });
  }
});
byId("table").addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
});
byId("key").addEventListener("change", async () => {
  await loadPresets();
  showModel();
  fit();
});
watchTable(() => {
  byId("example").value = "";
  fit();
});
watchPlot();
watchCode();
offerColumns([]);

await Promise.all([loadPresets(), loadExamples()]);
if (!currentTable()) useExample(FIRST_EXAMPLE);
showRelevant();
showModel();
fit();
