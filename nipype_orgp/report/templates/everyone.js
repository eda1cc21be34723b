// The table of everyone. Only the rows on show are elements, so it opens quickly at any size.
(() => {
  const root = document.getElementById("everyone"), size = Number(root.dataset.size);
  const { ids, columns, pages, lists } = JSON.parse(document.getElementById("everyone-data").textContent);
  const [search, status, body] = ["input", "[role=status]", "tbody"].map((one) => root.querySelector(one));
  const [all, previous, next] = root.querySelectorAll(".controls button"), headings = [...root.querySelectorAll("th")];
  const text = ({ levels, values }, row) => (levels ? levels[values[row]] : values[row]?.toFixed(2).replace("-", "\u2212") ?? "");
  let order = [...ids.keys()], found = order, only = null, start = 0, searched;

  function draw() {
    body.replaceChildren();
    for (const row of found.slice(start, start + size)) {
      const line = body.insertRow(), id = ids[row];
      const page = pages && (Object.hasOwn(pages, id) ? pages[id] : `${id}.html`);
      const name = line.appendChild(Object.assign(document.createElement("th"), { scope: "row" }));
      name.append(page ? Object.assign(document.createElement("a"), { href: root.dataset.folder + page, textContent: id }) : id);
      for (const column of columns) {
        const cell = Object.assign(line.insertCell(), { textContent: text(column, row), className: column.levels ? "text" : "" });
        cell.dataset.name = column.title;
      }
    }
    const [first, last, total] = [start + 1, Math.min(start + size, found.length), found.length].map((n) => n.toLocaleString("en"));
    status.textContent = found.length ? `${first} to ${last} of ${total}` : "Nobody matches.";
    // Not `disabled`, which would drop the keyboard's focus.
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = start + size >= found.length;
    all.hidden = !only;
  }

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean), worded = columns.filter((one) => one.levels);
    if (words.length) searched ??= ids.map((id, row) => [id, ...worded.map((one) => text(one, row))].join(" ").toLowerCase());
    found = order.filter((row) => (!only || only.has(row)) && words.every((word) => searched[row].includes(word)));
    start = 0;
    draw();
  }

  function show(rows) {
    [only, search.value] = [rows && new Set(rows), ""];
    filter();
    root.scrollIntoView({ block: "nearest" });
    (body.querySelector("a") ?? (rows ? all : search)).focus({ preventScroll: true });
  }

  headings.forEach((heading, k) => heading.firstChild.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, { compare } = new Intl.Collator("en", { numeric: true });
    for (const one of headings) one.ariaSort = one !== heading ? null : sign > 0 ? "ascending" : "descending";
    if (k) {
      // Classes sort in their own order, and empty cells come last either way.
      const { levels, values } = columns[k - 1], empty = (row) => values[row] === (levels ? 0 : null);
      order.sort((a, b) => empty(a) - empty(b) || sign * (values[a] - values[b]));
    } else order.sort((a, b) => sign * compare(ids[a], ids[b]));
    filter();
  }));
  for (const [button, step] of [[previous, -size], [next, size]]) button.addEventListener("click", () => {
    if (button.ariaDisabled === "false") start += step;
    draw();
  });
  search.addEventListener("input", () => ((only = null), filter()));
  all.addEventListener("click", () => show(null));
  addEventListener("find-person", ({ detail }) => show([ids.indexOf(detail)]));
  addEventListener("click", ({ target }) => target.dataset?.list && show(lists[target.dataset.list]));
  root.hidden = false;
  draw();
})();
