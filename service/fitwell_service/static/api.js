// Calls to the service's public routes.

import { byId } from "./dom.js";

const UNREACHABLE = "The request could not be sent. Check that the service runs. If the file has changed, open it again.";

/** An RFC 9457 problem, as the service sends them. */
export class Problem extends Error {
  constructor(body) {
    super(body.detail);
    Object.assign(this, { errors: [] }, body);
  }
}

/** Calls of one kind. Each cancels the one before it, so that a late answer never overwrites a newer one. */
export class Channel {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  /** Resolves to `{answer}`, to `{problem}` or, if it was cancelled, to `{}`. */
  async call(path, body) {
    this.cancel();
    const { signal } = this.#controller;
    const outcome = await send(path, body, signal).then(
      (answer) => ({ answer }),
      (error) => ({ problem: error instanceof Problem ? error : new Problem({ detail: UNREACHABLE }) }),
    );
    return signal.aborted ? {} : outcome;
  }
}

export const apiKey = () => byId("key").value.trim();

/** The body of a fit or a plot. */
export function upload({ request, table }) {
  const parts = new FormData();
  parts.append("request", JSON.stringify(request));
  parts.append("data", table instanceof File ? table : new File([table], "pasted"));
  return parts;
}

async function send(path, body, signal) {
  if (/[^ -~]/.test(apiKey())) {
    throw new Problem({ status: 401, detail: "The key holds a character that cannot be sent. Paste it again." });
  }
  const headers = apiKey() ? { Authorization: `Bearer ${apiKey()}` } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body, signal });
  const type = response.headers.get("Content-Type") ?? "";
  if (response.ok) return type.startsWith("image/") ? response.blob() : response.json();
  if (type.includes("problem+json")) throw new Problem(await response.json());
  throw new Problem({ detail: `A proxy in front of the service answered ${response.status}. Try again.` });
}
