// The data: pasted text or a file. The service reads both, so the page parses nothing.

import { byId, counted } from "./dom.js";

const MOST_EDITABLE = 500_000; // characters, past which a text area makes the page sluggish

let file = null;

export const currentTable = () => file ?? byId("table").value;

export function useText(text) {
  byId("table").value = text;
  useFile(null);
}

function useFile(chosen) {
  file = chosen;
  byId("file").value = "";
  byId("file-name").textContent = file?.name ?? "";
  byId("chosen-file").hidden = !file;
  byId("table").hidden = Boolean(file);
}

export function watchTable(onChange) {
  const take = (chosen) => {
    useFile(chosen);
    for (const option of byId("file-options").querySelectorAll("[name]")) option.value = "";
    onChange();
  };
  byId("choose-file").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", ({ target }) => target.files.length && take(target.files[0]));
  byId("remove-file").addEventListener("click", () => {
    take(null);
    byId("table").focus();
  });
  byId("table").addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text/plain");
    if (text.length <= MOST_EDITABLE) return;
    event.preventDefault();
    take(new File([text], "pasted.txt"));
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    });
  }
}

/** Say how the service read the table, so that a wrong guess is seen. */
export function showReading(reading) {
  const lines = ({ first, last, reason }) => `${reason} (${first === last ? `line ${first}` : `lines ${first}–${last}`})`;
  const facts = reading && [
    reading.rows != null && counted(reading.rows, "row"),
    counted(reading.columns.length, "column"),
    reading.sheet && `sheet ${reading.sheet}`,
    reading.decimal === "," && "decimal comma",
    reading.skipped?.length && `left out: ${reading.skipped.slice(0, 5).map(lines).join(", ")}`,
  ];
  byId("reading").textContent = facts?.filter(Boolean).join(" · ") ?? "";
}
