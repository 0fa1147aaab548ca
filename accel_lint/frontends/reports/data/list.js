// The list: causes that open to their findings, or the findings in the order of their files.

function disclosure(selector, key, isOpen, changes, head, drawBody) {
  const button = control("button.head", key, () => go(changes), head);
  button.setAttribute("aria-expanded", isOpen);
  return make(isOpen ? `${selector}.open` : selector, button, isOpen && drawBody());
}

const pageOf = (index) => (index < PAGE_SIZE ? "" : Math.floor(index / PAGE_SIZE) + 1);

function findingRows(list) {
  const isOpen = (finding) => finding.id === view.finding;
  return paged(
    "findings",
    list,
    (finding) => {
      const [leader, ...others] = finding.places;
      const head = [
        make(
          "span.place",
          `${finding.path}:${leader.position}`,
          others.length && make("span.quiet", ` +${others.length}`),
        ),
        make(`span.key.${finding.effort}`, EFFORTS[finding.effort]),
        view.order === "file"
          ? make("span.about", withCode(leader.message))
          : make("code.about.line", leader.line.trim()),
      ];
      const changes = { finding: isOpen(finding) ? "" : finding.id, findings: pageOf(list.indexOf(finding)) };
      return disclosure("div.finding", `finding ${finding.id}`, isOpen(finding), changes, head, () =>
        findingDetails(finding),
      );
    },
    isOpen,
    { finding: "" },
  );
}

function causeHead(cause, own, longest) {
  const [code, title] = data.causes[cause];
  const files = grouped(own, (finding) => finding.path).map(([path]) => path.split("/").pop());
  const shares = Object.entries({ safe: "safe", unsafe: "to review", manual: "for a person" }).map(
    ([effort, label]) => {
      const count = withEffort(own, effort).length;
      return count && make(`span.key.${effort}`, count < own.length ? `${number(count)} ${label}` : EFFORTS[effort]);
    },
  );
  return [
    make("strong.number", number(own.length)),
    make("span.title", withCode(title), make("small.quiet", `${code} · ${fewOf(files, 3)}`)),
    make("span.shares", bar(own, longest), shares),
  ];
}

function causeRows(groups) {
  const isOpen = ([cause]) => cause === view.cause;
  return paged(
    "causes",
    groups,
    (group) => {
      const [cause, own] = group;
      const changes = {
        cause: isOpen(group) ? "" : cause,
        causes: pageOf(groups.indexOf(group)),
        ...blank(["finding", "findings"]),
      };
      return disclosure(
        "div.cause",
        `cause ${cause}`,
        isOpen(group),
        changes,
        causeHead(cause, own, groups[0][1].length),
        () =>
          make(
            "div.details",
            drawRule(own[0].rule),
            commandsFor({ ...view, cause }, own),
            make("p.size", make("b", `${sizeOf(own)} in ${counted(filesIn(own), "file")}`)),
            make("div.panel.rows", findingRows(own)),
          ),
      );
    },
    isOpen,
    blank(["cause", "finding"]),
  );
}

function drawList(list) {
  const groups = grouped(list, (finding) => finding.cause);
  const isByFile = view.order === "file";
  byId("list").textContent = isByFile ? "Findings, by file" : "Causes, largest first";
  byId("count").textContent = list.length
    ? `${sizeOf(list)} in ${counted(filesIn(list), "file")}, from ${counted(groups.length, "cause")}`
    : meaningOfZero(view)[0];
  // The open finding stays open in the other order.
  const cause = list.find((finding) => finding.id === view.finding)?.cause ?? "";
  fill(
    byId("order"),
    [
      ["", "By cause"],
      ["file", "By file"],
    ].map(([order, label]) => {
      const button = control("button.plain", `order ${order}`, () => filterBy({ order, cause }), label);
      button.setAttribute("aria-pressed", (order === "file") === isByFile);
      return button;
    }),
  );
  fill(byId("rows"), list.length && make("div.panel.rows", isByFile ? findingRows(list) : causeRows(groups)));
}
