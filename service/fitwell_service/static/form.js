// Between the form and a request. Each control is named by the JSON pointer of the value that it holds.

import { byId } from "./dom.js";

export const form = byId("request");

export function readRequest() {
  const request = Object.create(null);
  for (const [pointer, text] of new FormData(form)) {
    if (text === "") continue;
    const steps = pointer.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const last = steps.pop();
    const parent = steps.reduce((object, step) => (object[step] ??= Object.create(null)), request);
    const control = controlAt(pointer);
    if (control.type === "checkbox") (parent[last] ??= []).push(text);
    else parent[last] = "number" in control.dataset ? asNumber(text) : text;
  }
  return request;
}

export function writeRequest(request) {
  for (const pointer of new Set([...form.elements].map(({ name }) => name).filter(Boolean))) {
    const value = pointer.split("/").slice(1).reduce((object, step) => object?.[step], request);
    for (const control of form.querySelectorAll(`[name="${CSS.escape(pointer)}"]`)) {
      if ("checked" in control && control.type !== "text") control.checked = [value].flat().includes(control.value);
      else control.value = value ?? control.defaultValue ?? control.options[0]?.value;
    }
  }
  showRelevant();
}

/** A fieldset with `data-when="POINTER VALUE…"` takes part only while that control has one of those values. */
export function showRelevant() {
  for (const fieldset of form.querySelectorAll("[data-when]")) {
    const [pointer, ...values] = fieldset.dataset.when.split(" ");
    fieldset.hidden = fieldset.disabled = !values.includes(form.elements[pointer].value);
  }
}

export const controlAt = (pointer) => form.querySelector(`[name="${CSS.escape(pointer)}"]`);

/** Text that is no number is sent as it is, for the service to accept ("auto") or to explain. */
function asNumber(text) {
  return text.trim() && Number.isFinite(Number(text)) ? Number(text) : text;
}
