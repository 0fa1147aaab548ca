"use strict";
const PAGE = 100;
const BACKENDS = { rocm: "AMD ROCm", xpu: "Intel XPU", npu: "Ascend NPU", hpu: "Intel Gaudi", mps: "Apple MPS", cpu: "CPU" };
const FIXES = { safe: "safe fix", unsafe: "unsafe fix", newer: "needs a newer torch", manual: "needs a person" };
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const filters = byId("filters").elements;
const findings = data.findings.map(([rule, fix, place, ...rest]) => {
  const [path, message, targets, help, diff] = rest.slice(0, 5).map((number) => data.texts[number]);
  const directory = path.slice(0, path.lastIndexOf("/") + 1) || "./";
  const excerpt = rest[5];
  const line = excerpt ? excerpt[1].split("\n").pop() + excerpt[2] + excerpt[3].split("\n")[0] : "";
  const text = [path, rule, data.rules[rule][0], message, line].join("\n").toLowerCase();
  return { rule, fix, place, path, directory, message, targets: targets.split(" "), help, diff, excerpt, text };
});
let matching = [];

// Strings become text nodes, so nothing from the checked project is ever read as markup.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const ruleLabel = (code) => `${code} ${data.rules[code][0]}`;
const withCode = (text) => text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));

function grouped(list, field) {
  const groups = new Map();
  for (const finding of list) {
    if (!groups.has(finding[field])) groups.set(finding[field], []);
    groups.get(finding[field]).push(finding);
  }
  return [...groups].sort((one, other) => other[1].length - one[1].length);
}

function bar(list, longest) {
  const node = make("span", "bar");
  for (const [kind, label] of Object.entries(FIXES)) {
    const count = list.filter((finding) => finding.fix === kind).length;
    if (!count) continue;
    const part = node.appendChild(make("span", kind));
    part.style.width = `${(100 * count) / longest}%`;
    part.title = `${label}: ${number(count)}`;
  }
  return node;
}

function filterButton(name, value, className, ...children) {
  const button = make("button", className, ...children);
  button.dataset.filter = name;
  button.value = value;
  button.onclick = () => {
    filters[name].value = filters[name].value === value ? "" : value;
    update();
    if (filters[name].value) byId("filters").scrollIntoView({ behavior: "smooth" });
  };
  return button;
}

function drawBackends() {
  for (const target of data.targets) {
    const own = findings.filter((finding) => finding.targets.includes(target));
    const files = new Set(own.map((finding) => finding.path)).size;
    const where = own.length ? `in ${counted(files, "file")}` : "nothing found";
    const causes = grouped(own, "rule").slice(0, 3).map(([code, list]) =>
      make("small", "", make("span", "", data.rules[code][0]), make("span", "", number(list.length))));
    const total = make("span", "", make("strong", "", number(own.length)), " ", make("span", "quiet", where));
    byId("backends").append(
      filterButton("target", target, "panel", make("b", "", BACKENDS[target]), total, bar(own, own.length), ...causes));
    filters.target.add(new Option(BACKENDS[target], target));
  }
}

function drawShare() {
  byId("share").append(bar(findings, findings.length));
  for (const [kind, label] of Object.entries(FIXES)) {
    const count = findings.filter((finding) => finding.fix === kind).length;
    const share = make("b", "", `${Math.round((100 * count) / findings.length)}%`);
    if (count) byId("legend").append(filterButton("fix", kind, `key ${kind}`, share, ` ${label} (${number(count)})`));
    filters.fix.add(new Option(label, kind));
  }
}

function drawChart(id, field, label, hint) {
  const groups = grouped(findings, field);
  for (const [key, list] of groups) {
    const cells = [make("span", "label", label(key)), bar(list, groups[0][1].length), make("span", "number", number(list.length))];
    byId(id).appendChild(filterButton(field, key, "", ...cells)).title = hint(key);
  }
  for (const key of groups.map((group) => group[0]).sort()) filters[field].add(new Option(label(key), key));
}

function details(finding) {
  const parts = [];
  if (finding.excerpt) {
    const [first, before, marked, after] = finding.excerpt;
    const rows = (before + marked + after).split("\n").map((_, index) => first + index).join("\n");
    parts.push(make("pre", "excerpt", make("div", "quiet", rows), make("div", "", before, make("mark", "", marked), after)));
  }
  if (finding.help) parts.push(make("p", "help", ...withCode(finding.help)));
  if (finding.diff) {
    const classes = { "+": "added", "-": "removed", "@": "quiet" };
    const lines = finding.diff.split("\n").map((line) => make("div", classes[line[0]] || "", line.replace(/^@/, "")));
    parts.push(make("pre", "diff", ...lines));
  }
  return parts;
}

function showMore() {
  const shown = byId("findings").childElementCount;
  for (const finding of matching.slice(shown, shown + PAGE)) {
    const head = make(
      "summary", "",
      make("span", `key ${finding.fix}`, FIXES[finding.fix]),
      make("b", "place", `${finding.path}:${finding.place}`),
      make("span", "quiet", ruleLabel(finding.rule)),
      make("p", "", ...withCode(finding.message)),
    );
    byId("findings").appendChild(make("details", "panel", head, ...details(finding))).open = finding === matching[0];
  }
  const now = byId("findings").childElementCount;
  byId("count").textContent = `Showing ${number(now)} of ${counted(matching.length, "finding")}`;
  byId("more").hidden = now === matching.length;
}

function update() {
  const words = filters.text.value.toLowerCase().split(/\s+/);
  const chosen = ["rule", "directory", "fix"].map((name) => [name, filters[name].value]).filter((pair) => pair[1]);
  const target = filters.target.value;
  matching = findings.filter((finding) =>
    chosen.every(([name, value]) => finding[name] === value) &&
    (!target || finding.targets.includes(target)) &&
    words.every((word) => finding.text.includes(word)));
  for (const button of document.querySelectorAll("[data-filter]")) {
    button.setAttribute("aria-pressed", filters[button.dataset.filter].value === button.value);
  }
  byId("findings").replaceChildren();
  showMore();
}

document.title = `Portability of ${data.project}`;
byId("project").textContent = data.project;
byId("totals").textContent = [
  `${counted(findings.length, "finding")} in ${number(new Set(findings.map((each) => each.path)).size)} of ${counted(data.files, "file")}`,
  ...(data.known ? [`${number(data.known)} more in the baseline (--no-baseline shows them)`] : []),
  `accel-lint ${data.version}`,
].join(" \u00b7 ");
byId("errors").append(...data.errors.map((error) => make("li", "", error)));
drawBackends();
drawShare();
drawChart("rules", "rule", ruleLabel, (code) => data.rules[code][1]);
drawChart("directories", "directory", String, String);
for (const section of [...document.querySelectorAll("section")].slice(1)) section.hidden = !findings.length;
byId("filters").oninput = update;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () => {
  byId("filters").reset();
  update();
};
byId("more").onclick = showMore;
update();
