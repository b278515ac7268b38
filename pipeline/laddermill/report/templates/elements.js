const figures = JSON.parse(document.getElementById("figures").textContent);
const byId = (id) => document.getElementById(id);
const lastDay = figures.days.length - 1;

// Children are appended as nodes or as text, never parsed, which is what keeps names inert.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

const count = (value) => value.toLocaleString("en");
const points = (value) => value.toFixed(figures.decimals);
const signed = (value) => (value > 0 ? "+" : "−") + points(Math.abs(value));
const difference = (before, after) => (before == null || after == null ? null : after - before);

const DAY = 86400000;
const dayNumber = (text) => Date.parse(text) / DAY;
const dayText = (number) => new Date(Math.floor(number) * DAY).toISOString().slice(0, 10);
