// Readers' work, kept in the browser's storage: one item for each study, reader and clip, so that neither
// another study nor another tab can overwrite it.
const work = (() => {
  const PREFIX = `lusjax/1/${data.study}/`,
    READING = `${PREFIX}reading/`;
  const BLANK = {
    count: null,
    score: null,
    assessable: true,
    note: "",
    accepted: false,
    blind: false,
    lines: {},
  };
  const items = new Map(); // by reader's key, then by row
  const rowsById = new Map(data.rows.map((row) => [row.id, row]));
  let isSaved = true;

  const keyOf = (rater) => rater.toLowerCase().split(/\s+/).filter(Boolean).join(" ");
  const itemsOf = (rater) => items.get(keyOf(rater)) ?? items.set(keyOf(rater), new Map()).get(keyOf(rater));
  const nameOf = (item) => READING + JSON.stringify([keyOf(item.rater), item.id]);
  const textOf = (reading) => JSON.stringify(Object.keys(BLANK).map((name) => (reading ?? BLANK)[name]));
  const joinedOf = (rater, row) => row.readings?.find((reading) => keyOf(reading.rater) === keyOf(rater));

  // A browser may forbid storage, or fill it. The work then lasts only while the page is open.
  function attempt(use) {
    try {
      return use(localStorage);
    } catch {
      isSaved = false;
    }
  }

  function load() {
    items.clear();
    attempt((storage) => {
      for (const name of Object.keys(storage).filter((key) => key.startsWith(READING))) {
        const item = JSON.parse(storage.getItem(name)),
          row = rowsById.get(item.id);
        if (row) itemsOf(item.rater).set(row, item);
      }
    });
  }

  // What `lusjax review` has joined stands, unless the reader has worked on the clip since.
  // Pseudonymised results are joined without their notes, which the reader must not lose.
  function get(rater, row) {
    const item = itemsOf(rater).get(row),
      joined = joinedOf(rater, row);
    const isNewer = item && (!item.isExported || !joined || item.joined === textOf(joined));
    if (isNewer) return item.reading;
    return joined ? { ...joined, note: joined.note || (item?.reading.note ?? "") } : BLANK;
  }

  // Whether a file may hold this reader's reading of the clip, so that even a blank one must be exported.
  const isHandedIn = (rater, row) => Boolean(joinedOf(rater, row) || itemsOf(rater).get(row)?.wasExported);
  const isBlank = (reading) => textOf(reading) === textOf(BLANK);

  function put(rater, row, reading, isInFile = false) {
    const wasExported = isInFile || isHandedIn(rater, row);
    const isExported = isInFile || (isBlank(reading) && !wasExported);
    const item = {
      rater,
      id: row.id,
      reading,
      isExported,
      wasExported,
      joined: textOf(joinedOf(rater, row)),
    };
    itemsOf(rater).set(row, item);
    attempt((storage) => storage.setItem(nameOf(item), JSON.stringify(item)));
  }

  const rowsToExport = (rater) =>
    data.rows.filter((row) => !isBlank(get(rater, row)) || isHandedIn(rater, row));

  // [name, how many of their readings are in no file yet] of everybody who has worked in this browser.
  function raters() {
    const all = [...items.values()].map((ofRater) => [...ofRater.values()]).filter((some) => some.length);
    return all.map((some) => [some.at(-1).rater, some.filter((item) => !item.isExported).length]);
  }

  load();
  addEventListener("storage", ({ key }) => {
    if (!isSaved || (key !== null && !key.startsWith(READING))) return;
    load();
    report.emit("worked");
  });
  addEventListener(
    "beforeunload",
    (event) => !isSaved && raters().some(([, count]) => count) && event.preventDefault(),
  );
  return {
    BLANK,
    get,
    put,
    rowsToExport,
    raters,
    keyOf,
    isSaved: () => isSaved,
    isUnexported: (rater, row) => itemsOf(rater).get(row)?.isExported === false,
    setting: (name) => attempt((storage) => storage.getItem(PREFIX + name)) ?? "",
    remember: (name, value) => attempt((storage) => storage.setItem(PREFIX + name, value)),
  };
})();
