// Builds elements, and brings the page in line with them. Text is only ever set as text.

const SVG = new Set(["svg", "g", "path", "line", "rect", "text", "title"]);
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** h("a.button.small", {href}, children...). The attributes are optional, and null or false ones are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.setAttribute("class", classes.filter(Boolean).join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "key") element.dataset.key = value;
    else if ((value ?? false) !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...rest.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Give `parent` these children, changing only what differs, so focus, selection and scroll stay. */
export function patch(parent, children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  if (focused?.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

function patchChildren(parent, wanted) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  }
  const kept = wanted.map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  kept.forEach((node, place) => {
    if (parent.childNodes[place] !== node)
      parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? ""}`;
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  const value = fresh.value;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patchChildren(old, [...fresh.childNodes]);
  if (old.matches("[type=search], select") && old !== document.activeElement) old.value = value;
  return old;
}
