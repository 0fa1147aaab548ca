// The view: the filters and what is open. It lives in the address, after the "#", and nowhere else.

const PAGE_SIZE = 50;
const PAGES = ["causes", "findings", "entries"];
let view = {};

function readView() {
  view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!Object.hasOwn(BACKENDS, view.backend)) delete view.backend;
  if (!Object.hasOwn(EFFORTS, view.effort)) delete view.effort;
}

// A change to "" removes that part. With `replace`, Back does not stop at the view that is left.
function go(changes, { replace = false } = {}) {
  const parts = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
  const address = String(new URLSearchParams(parts)).replace(/%2F|%3A/g, decodeURIComponent);
  history[replace ? "replaceState" : "pushState"](null, "", `#${address}`);
  redraw();
}

const blank = (names) => Object.fromEntries(names.map((name) => [name, ""]));
const filterBy = (changes, options) => go({ ...blank(PAGES), ...changes }, options);

// A button that sets a filter, or lifts it if it is set.
function filterButton(selector, name, value, ...children) {
  const isSet = (view[name] ?? "") === value;
  const button = control(selector, `${name} ${value}`, () => filterBy({ [name]: isSet ? "" : value }), children);
  button.setAttribute("aria-pressed", isSet);
  button.value = value;
  return button;
}

// One page of `items`: the one with the open item, else the one that `view[name]` gives. Turning it applies `closing`.
function paged(name, items, drawItem, isOpen = () => false, closing = {}) {
  const last = Math.ceil(items.length / PAGE_SIZE);
  const open = items.findIndex(isOpen);
  const wanted = open < 0 ? parseInt(view[name], 10) || 1 : Math.floor(open / PAGE_SIZE) + 1;
  const page = Math.max(1, Math.min(wanted, last));
  const [start, end] = [(page - 1) * PAGE_SIZE, Math.min(page * PAGE_SIZE, items.length)];
  const turn = (label, to) => {
    const exists = to >= 1 && to <= last;
    const button = control(
      "button.plain",
      `${name} ${label}`,
      () => {
        if (!exists) return;
        go({ ...closing, [name]: to });
        // That is the upper pager's button, as a page is read from its top.
        controlOf(button.dataset.key).scrollIntoView({ block: "nearest" });
      },
      label,
    );
    button.setAttribute("aria-disabled", !exists); // `disabled` would drop the focus
    return button;
  };
  const range = `${number(start + 1)} to ${number(end)} of ${number(items.length)}`;
  const pager = () =>
    last > 1 && make("div.pager", turn("Previous", page - 1), make("span.quiet", range), turn("Next", page + 1));
  return [pager(), items.slice(start, end).map(drawItem), pager()];
}
