// Drawing the page for a view, with the reader's place kept.

function draw() {
  readView();
  const list = matching(view);
  if (byId("search").value !== (view.search ?? "")) byId("search").value = view.search ?? "";
  drawBackends();
  drawPlan(list);
  drawFolders(list);
  drawRules(list);
  drawList(list);
}

// The control that had the focus gets it back, at the same height in the window. If it is gone, a neighbour does.
function redraw() {
  const focused = document.activeElement;
  const { top } = focused.getBoundingClientRect();
  const group = focused.parentElement?.closest("[id]");
  const unfolded = [...document.querySelectorAll("details[open] > [data-key]")].map((node) => node.dataset.key);
  draw();
  for (const summary of unfolded.map(controlOf).filter(Boolean)) summary.parentElement.open = true;
  const same = focused.isConnected ? focused : focused.dataset.key && controlOf(focused.dataset.key);
  if (same) {
    same.focus({ preventScroll: true });
    if (same !== document.body && !same.closest("aside")) scrollBy(0, same.getBoundingClientRect().top - top);
  } else {
    (group?.querySelector("button") ?? byId(group?.closest("#plan") ? "plan-title" : "list")).focus({
      preventScroll: true,
    });
  }
}

// A link leads to what is open in it.
function showOpenRow() {
  const row = [...document.querySelectorAll(".open > .head")].pop();
  row?.focus({ preventScroll: true });
  row?.scrollIntoView();
}

byId("skip").onclick = (event) => {
  event.preventDefault(); // following it would replace the view in the address
  byId("list").focus();
};
byId("search").oninput = ({ target }) =>
  filterBy({ search: target.value }, { replace: Boolean(view.search && target.value) });
addEventListener("popstate", redraw);
if (matchMedia("(max-width: 860px)").matches) {
  for (const chart of document.querySelectorAll("aside details")) chart.open = false;
}
document.body.classList.toggle("clear", !findings.length);
drawHeader();
draw();
showOpenRow();
