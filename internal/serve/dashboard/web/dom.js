// Everything on the page is made here, from text nodes, so that no name or value can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// fill replaces only the children that differ, so that a selection, a tooltip or a click survives a refresh.
export function fill(parent, ...children) {
  const nodes = children.map((child) => (child instanceof Node ? child : new Text(child)));
  nodes.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode())) fill(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}
