// Each error goes beside the field that its pointer names.

import { element, say } from "./dom.js";
import { controlAt } from "./form.js";

const MOST_SHOWN = 3;

export function clearErrors() {
  say("problem");
  document.querySelector(".key:has(.field-error)")?.removeAttribute("open");
  for (const note of document.querySelectorAll(".field-error")) note.remove();
  for (const control of document.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

export function showErrors(problem) {
  clearErrors();
  say("problem", problem.detail);
  const needsKey = { pointer: "/key", detail: "This service needs a valid API key." };
  const faults = problem.status === 401 ? [needsKey] : problem.errors.slice(0, MOST_SHOWN);
  faults.forEach(({ pointer, detail }, index) => {
    const { place, control } = locate(pointer);
    if (!place) return;
    const note = element("p", { className: "error field-error", id: `error-${index}` }, detail);
    place.append(note);
    control?.setAttribute("aria-invalid", "true");
    control?.setAttribute("aria-describedby", note.id);
    place.closest("details")?.setAttribute("open", "");
  });
}

/** The field at a pointer or, failing that, the nearest above it. */
function locate(pointer) {
  for (; pointer; pointer = pointer.slice(0, pointer.lastIndexOf("/"))) {
    const control = controlAt(pointer);
    if (control) return { place: control.closest(".field, [data-errors]"), control };
    const place = document.querySelector(`[data-errors="${CSS.escape(pointer)}"]`);
    if (place) return { place, control: place.matches(".field") ? place.querySelector("input, textarea") : null };
  }
  return {};
}
