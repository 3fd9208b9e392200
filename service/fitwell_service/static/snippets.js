// A request, written for curl or httpx. Names and cells are quoted so that they stay text, and the key is left out.

const KEY_VARIABLE = "FITWELL_API_KEY";

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const linesOf = (text) => text.replace(/\n$/, "").split("\n");

export function curl({ request, table }, url, needsKey) {
  return [
    `curl ${shellWord(url)}`,
    ...(needsKey ? [`--header "Authorization: Bearer $${KEY_VARIABLE}"`] : []),
    `--form-string ${shellWord(`request=${JSON.stringify(request)}`)}`,
    `--form data=@- ${table instanceof File ? `< ${shellWord(table.name)}` : hereDocument(table)}`,
  ].join(" \\\n  ");
}

function hereDocument(text) {
  let end = "TABLE";
  while (text.includes(end)) end += "_";
  return [`<<'${end}'`, ...linesOf(text), end, ""].join("\n");
}

/** The request holds no booleans or nulls, so its JSON is Python too. */
export function httpx({ request, table }, url, needsKey) {
  const isFile = table instanceof File;
  const escaped = (line) => JSON.stringify(line).slice(1, -1);
  const content = isFile
    ? `Path(${JSON.stringify(table.name)}).read_bytes()`
    : ['"""\\', ...linesOf(table).map(escaped), '""".encode()'].join("\n");
  return [
    "import json",
    ...(needsKey ? ["import os"] : []),
    ...(isFile ? ["from pathlib import Path"] : []),
    "",
    "import httpx",
    "",
    `request = ${JSON.stringify(request, null, 4)}`,
    `table = ${content}`,
    "answer = httpx.post(",
    `    ${JSON.stringify(url)},`,
    ...(needsKey ? [`    headers={"Authorization": "Bearer " + os.environ["${KEY_VARIABLE}"]},`] : []),
    '    data={"request": json.dumps(request)},',
    '    files={"data": table},',
    "    timeout=60,",
    ")",
    "print(answer.text)",
    "",
  ].join("\n");
}
