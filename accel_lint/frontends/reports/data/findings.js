// The run's findings, and which of them a view holds.

const BACKENDS = {
  rocm: "AMD ROCm",
  xpu: "Intel XPU",
  npu: "Ascend NPU",
  hpu: "Intel Gaudi",
  mps: "Apple MPS",
  cpu: "CPU",
};
const EFFORTS = { safe: "safe fix", unsafe: "fix to review", manual: "needs a person" };
const data = JSON.parse(byId("data").textContent);
const textOf = (index) => data.texts[index];
const checkedBackends = Object.keys(BACKENDS).filter((backend) => data.backends[backend]);
const isIncomplete = data.hidden.length + data.errors.length > 0;

function readPlace([position, message, help, needsTorch, diff, excerpt]) {
  const line = excerpt ? excerpt[1].split("\n").pop() + excerpt[2] + excerpt[3].split("\n")[0] : "";
  return {
    position,
    message: textOf(message),
    help: textOf(help),
    needsTorch: textOf(needsTorch),
    diff,
    excerpt,
    line,
  };
}

function readFinding(row) {
  const [path, cause, effort, targets] = row.slice(0, 4).map(textOf);
  const places = row[5].map(readPlace);
  const rule = data.causes[cause][0];
  const words = [path, cause, data.rules[rule].name, ...places.flatMap((place) => [place.message, place.line])];
  return {
    path,
    cause,
    rule,
    effort,
    places,
    id: `${path}:${places[0].position}:${rule}`,
    // A file that cannot be read names no backend, and is in the way of all.
    backends: targets ? targets.split(" ") : checkedBackends,
    opensGate: row[4],
    text: words.join("\n").toLowerCase(),
  };
}

const findings = data.findings.map(readFinding);
const ruleLabel = (code) => `${code} ${data.rules[code]?.name ?? ""}`;
const isWithin = (path, folder) => !folder || path === folder || path.startsWith(`${folder}/`);

// Each makes the test for its value in a view.
const FILTERS = {
  backend: (backend) => (finding) => finding.backends.includes(backend),
  path: (path) => (finding) => isWithin(finding.path, path),
  rule: (rule) => (finding) => finding.rule === rule,
  effort: (effort) => (finding) => finding.effort === effort,
  search: (search) => {
    const words = search.toLowerCase().split(/\s+/);
    return (finding) => words.every((word) => finding.text.includes(word));
  },
};
const filtersOf = (view) => Object.keys(FILTERS).filter((name) => view[name]);

function matching(view) {
  const tests = filtersOf(view).map((name) => FILTERS[name](view[name]));
  return findings.filter((finding) => tests.every((test) => test(finding)));
}

const withEffort = (list, effort) => list.filter((finding) => finding.effort === effort);
const placesIn = (list) => list.reduce((sum, finding) => sum + finding.places.length, 0);
const filesIn = (list) => new Set(list.map((finding) => finding.path)).size;

// Pairs of a key and its findings, the largest group first.
function grouped(list, keyOf) {
  const groups = new Map();
  for (const finding of list) {
    const key = keyOf(finding);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(finding);
  }
  return [...groups].sort((one, other) => other[1].length - one[1].length);
}

function sizeOf(list) {
  const places = placesIn(list) > list.length ? ` at ${counted(placesIn(list), "place")}` : "";
  return counted(list.length, "finding") + places;
}
