// What stands around the list: the question, the backends, the three kinds of work, and the folders and rules.

function bar(list, longest = list.length) {
  return make(
    "span.bar",
    Object.entries(EFFORTS).map(([effort, label]) => {
      const count = withEffort(list, effort).length;
      const part = make(`span.${effort}`);
      part.style.width = `${(100 * count) / longest}%`;
      part.title = `${label}: ${number(count)}`;
      return count && part;
    }),
  );
}

function deadEndsNotice() {
  const [first, ...others] = data.deadEnds;
  const where = first + (others.length ? ` and ${counted(others.length, "more file")}` : "");
  if (data.isPort) return ["The CPU is still refused in ", where, withCode("; `--target cpu` ports that too.")];
  return ["Deliberate CUDA-only code stops a backend in ", where, withCode(". It is not listed; `--port` reports it.")];
}

function drawHeader() {
  document.title = `Porting plan for ${data.project}`;
  byId("project").textContent = data.project;
  const paths = (data.command?.paths ?? []).map(([name]) => name);
  const where = paths.length && paths.every(Boolean) ? ` in ${fewOf(paths, 3)}` : "";
  fill(byId("totals"), `${counted(data.files, "file")} checked${where} · accel-lint ${data.version}`);
  const [question, gloss] = data.isPort
    ? [
        "What stands between this project and other backends?",
        "This is the question of `--port`: deliberate CUDA code counts too.",
      ]
    : [
        "What was tied to CUDA by accident?",
        "This is the commit hook's question. For a whole port, make the report with `--port`.",
      ];
  fill(byId("question"), make("b", question), " ", withCode(gloss));
  fill(
    byId("notices"),
    data.errors.map((error) => make("li.error", error)),
    data.hidden.map((reason) => make("li", withCode(reason))),
    data.deadEnds.length && make("li", deadEndsNotice()),
  );
}

// What a count of nothing means: [its few words, its sentence]. Only a whole, unfiltered check may say "none".
function meaningOfZero(selection) {
  const { backend } = selection;
  const name = BACKENDS[backend];
  if (backend && !data.backends[backend]) {
    return ["not checked", `${name} was not checked. Make the report with \`--target ${backend}\`.`];
  }
  if (matching({ backend }).length) return ["none in this view", "No finding passes these filters."];
  if (isIncomplete)
    return ["none shown", "Nothing is shown, but this run did not look at everything: see the top of the page."];
  if ((backend ? [backend] : checkedBackends).some((each) => data.backends[each] < data.files)) {
    return ["partly checked", "Nothing was found, but the settings of some folders leave out backends."];
  }
  if (data.isPort && backend === "cpu" && findings.length && Object.values(data.backends).every(Boolean)) {
    return [
      "none listed",
      "Nothing is listed, but code that demands a GPU on purpose counts for the CPU only with `--target cpu`.",
    ];
  }
  const isStopped = data.deadEnds.length > 0 && (!data.isPort || (backend ?? "cpu") === "cpu");
  if (isStopped)
    return ["none listed", "Nothing is listed, but deliberate CUDA-only code is left: see the top of the page."];
  const names = name ?? checkedBackends.map((each) => BACKENDS[each]).join(", ");
  if (data.isPort) return ["none found", `Nothing known stands between these files and ${names}.`];
  return ["none found", `No accidental tie to CUDA was found for ${names}.`];
}

function backendCard(backend, name) {
  const selection = { ...view, backend: backend || undefined };
  const list = matching(selection);
  const isChecked = !backend || data.backends[backend] > 0;
  const isPartial = backend && data.backends[backend] < data.files;
  const size =
    isChecked && list.length
      ? [
          make("strong", number(list.length)),
          " ",
          make("span.quiet", isPartial ? "partly checked" : `in ${counted(filesIn(list), "file")}`),
        ]
      : make("span.zero", meaningOfZero(selection)[0]);
  const selector = isChecked ? "button.panel" : "button.panel.unchecked";
  return filterButton(selector, "backend", backend, make("b", name), make("span", size), bar(isChecked ? list : []));
}

function drawBackends() {
  const first = checkedBackends.length < Object.keys(BACKENDS).length ? "All checked" : "All backends";
  fill(
    byId("backends"),
    [["", first], ...Object.entries(BACKENDS)].map((pair) => backendCard(...pair)),
  );
}

function newerTorchNote(list) {
  const releases = list.map((finding) => finding.places[0].needsTorch).filter(Boolean);
  const newest = releases.sort((one, other) => one.localeCompare(other, "en", { numeric: true })).at(-1);
  return newest && withCode(` \`--min-torch ${newest}\` would fix ${number(releases.length)}.`);
}

function drawSteps() {
  const all = matching({ ...view, effort: "" });
  const steps = {
    safe: ["One command fixes", "Safe: what ran before runs the same."],
    unsafe: ["Fixed, then needs review", "It changes a device, default or structure."],
    manual: ["Needs a person", ["No fix; each says what to do.", newerTorchNote(withEffort(all, "manual"))]],
  };
  fill(
    byId("steps"),
    all.length &&
      Object.entries(steps).map(([effort, [title, gloss]]) => {
        const count = withEffort(all, effort).length;
        const share = make("span.quiet", ` of ${number(all.length)}`);
        const size = make("span", make("strong", number(count)), share);
        return filterButton(`button.${effort}`, "effort", effort, make("b", title), size, make("small.quiet", gloss));
      }),
  );
}

function drawChosen() {
  const labels = {
    path: String,
    rule: ruleLabel,
    effort: (effort) => EFFORTS[effort],
    search: (words) => `“${words}”`,
  };
  const chips = filtersOf(view)
    .filter((name) => labels[name])
    .map((name) => {
      const label = labels[name](view[name]);
      const chip = control("button.chip", `lift ${name}`, () => filterBy({ [name]: "" }), label);
      chip.setAttribute("aria-label", `Remove the filter ${label}`);
      return chip;
    });
  const clear = () => filterBy(blank(Object.keys(labels)));
  fill(byId("chosen"), chips, chips.length && control("button.link", "clear", clear, "Clear all"));
}

function drawPlan(list) {
  const subject = view.backend ? `The work for ${BACKENDS[view.backend]}` : "The work for every checked backend";
  byId("plan-title").textContent = subject;
  drawChosen();
  const isOneOfSeveral = data.backends[view.backend] && checkedBackends.length > 1;
  const alone = `For this one alone, with its own limits, make the report with \`--target ${view.backend}\`.`;
  fill(byId("alone"), isOneOfSeveral && ["These fixes suit every checked backend. ", withCode(alone)]);
  drawSteps();
  fill(
    byId("commands"),
    list.length ? commandsFor({ ...view, cause: "" }, list) : make("p.empty", withCode(meaningOfZero(view)[1])),
  );
}

function chartRow(name, value, label, list, longest) {
  const cells = [make("span.label", label), make("span.number", number(list.length)), bar(list, longest)];
  const row = filterButton("button.entry", name, value, cells);
  row.title = label;
  return row;
}

// The deepest folder or file that holds all of `list`, which is sorted by path.
function commonPath(list) {
  const [first, last] = [list[0], list.at(-1)].map((finding) => finding.path.split("/"));
  const differing = first.findIndex((part, index) => part !== last[index]);
  return first.slice(0, differing < 0 ? undefined : differing).join("/");
}

// The way to the chosen folder, and what is in it. A folder that holds only one other is passed through.
function drawFolders(list) {
  const chosen = view.path ?? "";
  const parts = chosen ? chosen.split("/") : [];
  const trail = [data.project, ...parts].map((label, depth) => {
    const path = parts.slice(0, depth).join("/");
    const step = control("button.link", `path ${path}`, () => filterBy({ path }), label);
    step.setAttribute("aria-current", path === chosen);
    return [depth && " / ", step];
  });
  const below = list.filter((finding) => finding.path !== chosen);
  const shared = below.length ? commonPath(below) : "";
  const base = shared === below[0]?.path ? shared.split("/").slice(0, -1).join("/") : shared;
  const depth = base ? base.split("/").length : 0;
  const groups = grouped(below, (finding) => finding.path.split("/", depth + 1).join("/"));
  const rows = paged("entries", groups, ([path, own]) => {
    const label = path.slice(chosen ? chosen.length + 1 : 0) + (own[0].path === path ? "" : "/");
    return chartRow("path", path, label, own, groups[0][1].length);
  });
  fill(byId("folders"), make("p.trail", trail), rows);
}

function drawRules(list) {
  const groups = grouped(list, (finding) => finding.rule);
  const all =
    view.rule &&
    make(
      "p.trail",
      control("button.link", "all rules", () => filterBy({ rule: "" }), "All rules"),
    );
  fill(
    byId("rules"),
    all,
    groups.map(([code, own]) => chartRow("rule", code, ruleLabel(code), own, groups[0][1].length)),
  );
}
