const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// A new element. Strings among its children become text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The files, sorted and filtered as the address says. One page of rows is drawn, however many there are.
const table = (() => {
  const PAGE_ROWS = 200;
  const [head] = byId("results").tHead.rows,
    [body] = byId("results").tBodies;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const figures = data.columns.map((column, i) => ({
    ...column,
    isNumber: true,
    value: (row) => row.values[i],
    text: (row) => row.texts[i],
  }));
  const status = { key: "status", heading: "Status", value: (row) => `${row.status} ${row.reason ?? ""}` };
  const file = { key: "file", heading: "File", value: (row) => look.name(row) };

  // How rows appear. A page may change any of these, and then call list().
  const look = {
    rows: () => data.rows,
    name: (row) => row.source,
    link: (row) => row.source,
    place: () => "",
    words: () => "",
    showsMachine: () => true,
    moreColumns: () => [],
  };
  const columns = () => [file, ...(look.showsMachine() ? [...figures, status] : []), ...look.moreColumns()];
  let listed = [],
    places = new Map(),
    drawn = new Map(),
    first = 0,
    marked = null;

  // The whole phrase if anything holds it, so that "visit 2" does not find every 2; or else all its words.
  function matching(items, textOf) {
    const phrase = address.get("filter").trim().toLowerCase();
    if (!phrase) return [...items];
    const texts = items.map((item) => textOf(item).toLowerCase());
    const wanted = texts.some((text) => text.includes(phrase)) ? [phrase] : phrase.split(/\s+/);
    return items.filter((_, i) => wanted.every((word) => texts[i].includes(word)));
  }

  const detailOf = (row) =>
    [look.place(row), row.version && look.showsMachine() && `by lusjax ${row.version}`]
      .filter(Boolean)
      .join(" · ");

  function wordsOf(row) {
    const machine = row.status === "ok" ? "ok assessed" : `${row.status}: ${row.reason}`;
    return [look.name(row), detailOf(row), look.words(row), look.showsMachine() ? machine : ""].join("\n");
  }

  function list() {
    listed = matching(look.rows(), wordsOf);
    const [, minus, key] = address.get("sort").match(/^(-?)(.*)/),
      sign = minus ? -1 : 1;
    const by = columns().find((column) => column.key === key);
    if (by) {
      const compare = by.isNumber // Rows without the figure stay at the bottom either way.
        ? ([a], [b]) => (a === null) - (b === null) || sign * (a - b)
        : ([a], [b]) => sign * collator.compare(a, b);
      listed = listed
        .map((row) => [by.value(row), row])
        .sort(compare)
        .map(([, row]) => row);
    }
    places = new Map(listed.map((row, place) => [row, place]));
    drawHeadings(by, minus);
    byId("nothing").hidden = listed.length > 0;
    byId("nothing").textContent = `Nothing matches “${address.get("filter")}”.`;
    drawPage(0);
  }

  function drawHeadings(sorted, isDescending) {
    const focused = head.contains(document.activeElement) ? document.activeElement.value : null;
    head.replaceChildren(
      ...columns().map((column) => {
        const button = element(
          "button",
          { value: column.key, title: column.help ?? "" },
          column.heading.replace("-", "-\u2060"),
        );
        const descends = column.key === sorted?.key ? !isDescending : column.isNumber;
        button.onclick = () => {
          address.set({ sort: (descends ? "-" : "") + column.key }, true);
          list();
        };
        const cell = element("th", { scope: "col", className: column.isNumber ? "number" : "" }, button);
        if (column.key === sorted?.key)
          cell.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
        return cell;
      }),
    );
    [...head.querySelectorAll("button")].find((button) => button.value === focused)?.focus();
  }

  function cellsOf(row) {
    const cell = (column) => element("td", { className: column.isNumber ? "number" : "" }, column.text(row));
    const name = element("th", { scope: "row" }, look.name(row), element("small", {}, detailOf(row)));
    const outcome = element("td", {}, element("span", { className: "status" }, row.status));
    if (row.reason) Object.assign(outcome, { colSpan: figures.length + 1 }).append(`: ${row.reason}`);
    const machine = row.reason ? [outcome] : [...figures.map(cell), outcome];
    return [name, ...(look.showsMachine() ? machine : []), ...look.moreColumns().map(cell)];
  }

  function drawPage(start, count = PAGE_ROWS) {
    first = start;
    drawn = new Map(
      listed.slice(first, first + count).map((row) => {
        const line = element("tr", { tabIndex: -1, row }, ...cellsOf(row));
        if (look.showsMachine()) line.dataset.status = row.status;
        return [row, line];
      }),
    );
    body.replaceChildren(...drawn.values());
    body.closest(".scroll").scrollTop = 0;
    byId("pages").hidden = listed.length <= count;
    byId("rows-shown").textContent = `${first + 1}–${first + drawn.size} of ${listed.length}`;
    byId("earlier-rows").disabled = first === 0;
    byId("later-rows").disabled = first + count >= listed.length;
    highlight();
  }

  function highlight() {
    const before = body.querySelector('[tabindex="0"]'),
      line = drawn.get(marked);
    before?.removeAttribute("aria-current");
    before?.setAttribute("tabindex", "-1");
    line?.setAttribute("aria-current", "true");
    (line ?? body.rows[0])?.setAttribute("tabindex", "0");
  }

  // Marks a row, and scrolls the table to it, but never the page.
  function mark(row) {
    const hadFocus = body.contains(document.activeElement),
      place = places.get(row);
    marked = row;
    if (place !== undefined && !drawn.has(row)) drawPage(place - (place % PAGE_ROWS));
    else highlight();
    const line = drawn.get(row),
      box = body.closest(".scroll");
    if (!line) return;
    if (hadFocus) line.focus({ preventScroll: true });
    const lowest = line.offsetTop + line.offsetHeight - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, lowest), line.offsetTop - head.offsetHeight);
  }

  byId("earlier-rows").onclick = () => drawPage(first - PAGE_ROWS);
  byId("later-rows").onclick = () => drawPage(first + PAGE_ROWS);
  return {
    look,
    list,
    mark,
    matching,
    detailOf,
    listed: () => listed,
    placeOf: (row) => places.get(row) ?? -1,
    redraw: (row) => drawn.get(row)?.replaceChildren(...cellsOf(row)),
    drawAll: () => drawPage(0, Infinity),
  };
})();
