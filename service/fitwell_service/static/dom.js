// Small helpers for the page. Text only ever enters it as text nodes.

export const byId = (id) => document.getElementById(id);
export const chosen = (name) => document.querySelector(`input[name="${name}"]:checked`).value;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Show a message in an element, or hide the element if there is none. */
export function say(id, message = "") {
  Object.assign(byId(id), { textContent: message, hidden: !message });
}

/** Call `action` once calls to the result have paused. `cancel` forgets those made so far. */
export function debounced(action, milliseconds) {
  let timer;
  const cancel = () => clearTimeout(timer);
  const call = () => {
    cancel();
    timer = setTimeout(action, milliseconds);
  };
  return Object.assign(call, { cancel });
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
