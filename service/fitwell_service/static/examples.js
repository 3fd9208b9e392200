// The examples are those of the API's own description.

import { Channel } from "./api.js";
import { byId } from "./dom.js";
import { writeRequest } from "./form.js";
import { offerColumns } from "./roles.js";
import { useText } from "./table.js";

let examples = {};

export async function loadExamples() {
  const { answer } = await new Channel().call("openapi.json");
  examples = answer?.paths["/v1/fit"].post.requestBody.content["application/json"].examples ?? {};
  byId("example").append(...Object.entries(examples).map(([name, { summary }]) => new Option(summary, name)));
}

export function useExample(name) {
  if (!(name in examples)) return;
  const { data, ...request } = examples[name].value;
  const columns = Object.keys(data);
  const rows = data[columns[0]].map((_, row) => columns.map((column) => data[column][row]));
  useText([columns, ...rows].map((cells) => `${cells.join(",")}\n`).join(""));
  offerColumns(columns);
  // Unlike JSON, a file with several other columns must name its inputs.
  const inputs = request.response ? columns.filter((column) => column !== request.response) : [];
  writeRequest({ inputs, ...request });
  byId("example").value = name;
}
