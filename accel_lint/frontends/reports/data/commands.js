// The commands that preview and make the fixes of a view.

const quoted = (word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// The part of the run's paths that lies in `folder`, written from where the run was made.
function pathsFor(folder) {
  const holder = data.command.paths.find(([name]) => isWithin(folder, name));
  const inside = data.command.paths.filter(([name]) => isWithin(name, folder) && name !== folder);
  const below = holder && [holder[1].replace(/(.)\/+$/, "$1"), folder.slice(holder[0].length).replace(/^\//, "")];
  const paths = [...(holder ? [below.filter(Boolean).join("/")] : []), ...inside.map(([, written]) => written)];
  return paths.map((path) => path.replace(/^\.\//, "").replace(/^-/, "./-"));
}

function commandFor(selection, flags) {
  const only = { ...data.command.only };
  for (const kind of ["backend", "rule", "cause", "effort"]) {
    if (selection[kind]) only[kind] = [selection[kind]];
  }
  if (selection.cause) delete only.rule;
  const words = Object.values(only).flat();
  const narrowing = words.length ? ["--only", words.join(",")] : [];
  return ["accel-lint", ...data.command.options, ...narrowing, ...flags, ...pathsFor(selection.path ?? "")].map(quoted);
}

function commandLine(label, words) {
  const text = words.join(" ");
  const code = make(
    "code",
    words.map((word, index) => [index && " ", make("span", word)]),
  );
  const copy = control(
    "button.plain",
    `copy ${text}`,
    async () => {
      getSelection().selectAllChildren(code);
      try {
        await navigator.clipboard.writeText(text);
        copy.textContent = "Copied";
      } catch {
        copy.textContent = "Selected"; // the browser keeps this page from the clipboard
      }
    },
    "Copy",
  );
  copy.onblur = () => (copy.textContent = "Copy");
  copy.setAttribute("aria-live", "polite");
  return make(`div.command.${label.toLowerCase()}`, make("span.quiet", label), code, copy);
}

// Pairs of a title and the flags for it. A port makes safe and unsafe fixes alike.
function offers(list) {
  const [safe, unsafe] = ["safe", "unsafe"].map((effort) => withEffort(list, effort).length);
  const safeFixes = safe && counted(safe, "safe fix", "safe fixes");
  const toReview = unsafe && `${counted(unsafe, "fix", "fixes")} to review`;
  const all = `Make ${[safeFixes, toReview].filter(Boolean).join(" and ")}`;
  if (data.isPort) return [[all, []]];
  return [
    safe && [`Make ${safeFixes}`, data.command.unsafeByDefault ? ["--no-unsafe-fixes"] : []],
    unsafe && [all, ["--unsafe-fixes"]],
  ].filter(Boolean);
}

function whereToRun() {
  const { folder } = data.command;
  if (folder === null) return "run where this report was made";
  return folder ? ["run in ", make("code", `${folder}/`)] : "run at the top of the project";
}

// `list` is what `selection` holds: a view's filters, and perhaps a cause.
function commandsFor(selection, list) {
  if (!data.command || list.every((finding) => finding.effort === "manual")) return [];
  if (selection.search) return make("p.quiet", "A command cannot select by search words. Clear the search to get one.");
  const isPart = ["path", "rule", "cause", "effort"].some((name) => selection[name]);
  const opensGate = isPart && list.some((finding) => finding.opensGate);
  return [
    offers(list).map(([title, flags]) =>
      make(
        "div.offer",
        make("p", make("b", title), make("span.quiet", " · ", whereToRun())),
        commandLine("Preview", commandFor(selection, [...flags, "--diff"])),
        commandLine("Apply", commandFor(selection, [...flags, "--fix"])),
      ),
    ),
    opensGate &&
      make("p.notice", "This lets other backends past a test for CUDA. Make the other fixes too before you run there."),
  ];
}
