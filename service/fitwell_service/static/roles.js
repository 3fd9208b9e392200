// Which column is the response, which are inputs, and which weighs the rows.

import { byId, element } from "./dom.js";

const WEIGHT_RULES = ["1/y", "1/y^2", "1/x", "1/x^2"];
const SELECTS = ["response", "weights", "sigma"];

let offered;

/** Offer these columns. Returns true if a choice named a column that is gone: then all are cleared. */
export function offerColumns(columns) {
  if (JSON.stringify(columns) === offered) return false;
  offered = JSON.stringify(columns);
  const [response, weights, sigma] = SELECTS.map((id) => byId(id).value);
  const inputs = [...byId("inputs").querySelectorAll(":checked")].map(({ value }) => value);
  const named = [response, sigma, WEIGHT_RULES.includes(weights) ? "" : weights, ...inputs].filter(Boolean);
  const isStale = named.some((name) => !columns.includes(name));

  const fill = (id, blank, names, choice) => {
    const options = names.map((name) => new Option(name, name, false, !isStale && name === choice));
    byId(id).replaceChildren(new Option(blank, ""), ...options);
  };
  fill("response", "Automatic", columns, response);
  fill("weights", "Equal", [...WEIGHT_RULES, ...columns], weights);
  fill("sigma", "None", columns, sigma);
  const chip = (value) => {
    const checked = !isStale && inputs.includes(value);
    return element("label", {}, element("input", { type: "checkbox", name: "/inputs", value, checked }), value);
  };
  byId("inputs").replaceChildren(...columns.map(chip));
  return isStale;
}

/** Where the roles were left to the service, say what it chose. */
export function showRoles(request, answer) {
  byId("response").options[0].text = answer && !request.response ? `Automatic: ${answer.response}` : "Automatic";
  byId("inputs-used").textContent = answer && !request.inputs ? `automatic: ${answer.inputs.join(", ") || "none"}` : "";
}

/** A column has one role, and rows are weighted in one way: the newest choice wins. */
export function keepRolesApart({ target }) {
  const rival = { weights: "sigma", sigma: "weights" }[target.id];
  if (rival && target.value) byId(rival).value = "";
  if (target.name === "/inputs" && target.checked && byId("response").value === target.value) byId("response").value = "";
  if (target.id !== "response") return;
  for (const input of byId("inputs").querySelectorAll("input")) input.checked &&= input.value !== target.value;
}
