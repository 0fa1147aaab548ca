// One finding, opened: its code, the diff of its fix, and what its rule says.

const DIFF_LINES = { "+": "div.added", "-": "div.removed", "@": "div.hunk", "#": "div.file" };

// Code that scrolls sideways must be within the keyboard's reach.
function listing(selector, ...children) {
  const node = make(selector, children);
  node.tabIndex = 0;
  return node;
}

function drawExcerpt([first, before, marked, after]) {
  const rows = (before + marked + after)
    .split("\n")
    .map((_, index) => first + index)
    .join("\n");
  return listing("pre.excerpt", make("div.quiet", rows), make("div", before, make("mark", marked), after));
}

function drawDiff(pieces) {
  // A heading is one piece, whatever is in the file's name.
  const lines = pieces.map(textOf).flatMap((piece) => (piece[0] === "#" ? piece : piece.split("\n")));
  const block = make("div");
  for (const line of lines) block.append(make(DIFF_LINES[line[0]] ?? "div", line.replace(/^[@#]/, "")));
  return listing("pre.diff", block);
}

function drawRule(code) {
  const { facts, text, examples } = data.rules[code];
  const figure = ([caption, source]) =>
    make("figure", make("figcaption.quiet", withCode(caption)), listing("pre", source));
  const [summary, ...reasons] = text.split("\n\n").map(withCode);
  const instead = make(
    "details",
    control("summary", `examples ${code}`, null, "What to write instead"),
    examples.map((listings) => make("div.example", listings.map(figure))),
  );
  return make(
    "div.rule",
    make("p", make("b", ruleLabel(code)), " · ", summary),
    reasons.map((reason) => make("p", reason)),
    make("p.quiet", withCode(facts)),
    examples.length && instead,
  );
}

function findingDetails(finding) {
  const fixes = finding.places.filter((place) => place.help || place.diff.length);
  const where = (place) => make("span.place", `${finding.path}:${place.position}`);
  const [leader, ...others] = finding.places;
  const title = view.order === "file" ? leader.message : data.causes[finding.cause][1];
  return make(
    "div.details",
    leader.message !== title && make("p", withCode(leader.message)),
    leader.excerpt && drawExcerpt(leader.excerpt),
    others.map((place) => [
      make("p", "Same cause at ", where(place), place.message !== leader.message && [": ", withCode(place.message)]),
      place.excerpt && drawExcerpt(place.excerpt),
    ]),
    make("p.quiet", `Affects ${finding.backends.map((backend) => BACKENDS[backend]).join(", ")}.`),
    fixes.map((place) => [
      make(
        "p.help",
        place !== leader && [where(place), ": "],
        place.diff.length && make("b", "Fix: "),
        withCode(place.help),
      ),
      place.diff.length && drawDiff(place.diff),
    ]),
    data.isPort &&
      leader.diff.length &&
      make("small.quiet", "The preview also has any fix that follows from this one, such as a guard for the CPU."),
    view.order === "file" && drawRule(finding.rule),
  );
}
