// Building elements and phrases.
"use strict";

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

// Strings become text nodes, so nothing from the checked project is ever read as markup.
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

// `selector` is a tag with its classes, as in "p.quiet". Children may be nested in arrays, and empty ones are left out.
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

// `key` names the control from one drawing of the page to the next, so that it keeps the focus.
function control(selector, key, action, ...children) {
  const node = make(selector, children);
  node.dataset.key = key;
  node.onclick = action;
  return node;
}

const controlOf = (key) => [...document.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);

const withCode = (text) => text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? make("code", part) : part));

function fewOf(names, shown) {
  const more = names.length > shown ? ` and ${number(names.length - shown)} more` : "";
  return names.slice(0, shown).join(", ") + more;
}
