// The numbers and warnings of a fit.

import { byId, counted, element } from "./dom.js";

const MOST_HISTORY_COLUMNS = 20;

export function showAnswer(answer, preset) {
  const warning = ({ code, message }) => element("li", { className: "notice" }, element("code", {}, code), message);
  byId("warnings").replaceChildren(...answer.warnings.map(warning));
  byId("equation").textContent = answer.equation;
  showCoefficients(answer.coefficients, preset);
  showStatistics(answer.statistics);
  showSelection(answer.degree_selection);
  showHistory(answer);
}

function showCoefficients(coefficients, preset) {
  const rows = coefficients.map(({ name, value, std_error, lower, upper }) => {
    const digits = digitsFor(value, std_error);
    const interval = lower === null ? "–" : `${number(lower, digits - 2)} to ${number(upper, digits - 2)}`;
    const title = preset?.parameters.find((parameter) => parameter.name === name)?.meaning;
    const exact = element("b", { title: value }, number(value, digits));
    return [title ? element("abbr", { title }, name) : name, exact, number(std_error, 3), interval];
  });
  fillTable("coefficients", ["Name", "Value", "Std. error", "95% interval"], rows);
}

function showStatistics({ r_squared, r_squared_centred, residual_sd, dof, aicc }) {
  const figures = {
    [r_squared_centred ? "R²" : "R², uncentred"]: number(r_squared, digitsFor(r_squared, 1 - r_squared) - 1),
    "Residual SD": number(residual_sd, 4),
    "Degrees of freedom": dof.toLocaleString("en"),
    AICc: number(aicc, 5),
  };
  const tile = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  byId("statistics").replaceChildren(...Object.entries(figures).map(tile));
}

function showSelection(selection) {
  byId("selection").hidden = !selection;
  if (!selection) return;
  const { degree, degrees, sse, bic } = selection;
  byId("degree-chosen").textContent = `Degree ${degree} has the lowest BIC`;
  fillTable("degrees", ["Degree", "SSE", "BIC"], degrees.map((each, row) => [each, number(sse[row]), number(bic[row])]));
}

function showHistory({ convergence: { solver, iterations, reason, history }, coefficients }) {
  byId("steps").textContent = `History: ${counted(iterations, "step")} of ${solver}`;
  byId("reason").textContent = reason;
  const names = coefficients.slice(0, MOST_HISTORY_COLUMNS).map(({ name }) => name);
  const values = (row) => [history.sse[row], ...history.coefficients[row].slice(0, names.length)];
  const rows = history?.iteration.map((iteration, row) => [iteration, ...values(row).map((value) => number(value))]);
  fillTable("history", ["Iteration", "SSE", ...names], rows ?? []);
}

function fillTable(id, headings, rows) {
  const line = ([first, ...rest]) =>
    element("tr", {}, element("th", { scope: "row" }, first), ...rest.map((cell) => element("td", {}, cell)));
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  byId(id).replaceChildren(element("thead", {}, head), element("tbody", {}, ...rows.map(line)));
}

/** Enough significant digits that rounding stays well within the error. */
function digitsFor(value, error) {
  const needed = value && error > 0 ? Math.ceil(Math.log10(Math.abs(value) / error)) + 3 : 0;
  return Math.min(Math.max(needed, 6), 12);
}

function number(value, digits = 6) {
  if (value === null) return "–";
  const rounded = Number(value.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7);
  return (isPlain ? String(rounded) : rounded.toExponential()).replace(/^-/, "−");
}
