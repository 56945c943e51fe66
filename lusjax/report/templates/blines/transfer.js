// A reader's work as a CSV file: the one that `lusjax review` reads, and that this page reads back.
const transfer = (() => {
  const COLUMNS = [
    "file",
    "rater",
    "b_line_count",
    "lus_score",
    "note",
    "assessable",
    "accepted",
    "blind",
    "drawn_lines",
    "clip_check",
  ];
  const FORMULA = /^'*(\s*[=+\-@]|[\t\r])/; // A spreadsheet would run it, but for an apostrophe in front.
  const MAX_BYTES = 50e6,
    HEADER_WITHIN_ROWS = 50;

  function cell(value) {
    if (typeof value !== "string") return value ?? "";
    return `"${(FORMULA.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
  }

  function exportWork(rater) {
    const rows = work.rowsToExport(rater);
    const lines = rows.map((row) => {
      const { count, score, note, assessable, accepted, blind, lines: drawn } = work.get(rater, row);
      const marks = Object.keys(drawn).length ? JSON.stringify(drawn) : null;
      return [row.source, rater, count, score, note, assessable, accepted, blind, marks, row.check]
        .map(cell)
        .join(",");
    });
    const file = new Blob(["\ufeff", [COLUMNS.join(","), ...lines, ""].join("\r\n")], { type: "text/csv" });
    const name = `readings-${rater.replace(/[^\p{L}\p{N}]+/gu, "_")}-${data.study.slice(0, 6)}.csv`;
    element("a", { href: URL.createObjectURL(file), download: name }).click();
    rows.forEach((row) => work.put(rater, row, work.get(rater, row), true));
  }

  function parse(text, separator) {
    const field = new RegExp(
      `(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`,
      "gy",
    );
    const records = [[]];
    for (const [, quoted, bare, end] of text.matchAll(field)) {
      const value = (quoted?.replaceAll('""', '"') ?? bare).trim();
      records.at(-1).push(value[0] === "'" && FORMULA.test(value) ? value.slice(1) : value);
      if (end !== separator) records.push([]);
    }
    return records;
  }

  // The rows below the header, by column, whichever separator a spreadsheet has saved them with.
  function rowsIn(text) {
    for (const records of [",", ";", "\t"].map((separator) => parse(text, separator))) {
      const heads = records
        .slice(0, HEADER_WITHIN_ROWS)
        .map((cells) => cells.map((name) => name.toLowerCase().replace(/\W+/g, "_")));
      const at = heads.findIndex((names) => names.includes("file") && names.includes("rater"));
      if (at < 0) continue;
      const byName = (cells) =>
        Object.fromEntries(COLUMNS.map((name) => [name, cells[heads[at].indexOf(name)] ?? ""]));
      return records
        .map((cells, i) => ({ line: i + 1, ...byName(cells) }))
        .filter((row, i) => i > at && (row.file || row.rater));
    }
    throw new Error("it has no columns file and rater");
  }

  const bySource = new Map(data.rows.map((row) => [row.source, row])),
    byCheck = new Map();
  for (const row of data.rows.filter(({ check }) => check))
    byCheck.set(row.check, [...(byCheck.get(row.check) ?? []), row]);

  // A later command may have renamed a clip, or put another under its name; its check tells.
  function rowOf(source, check) {
    const named = bySource.get(source),
      same = byCheck.get(check) ?? [];
    if (named && (!check || named.check === check)) return named;
    const renamed = same.length === 1 ? same : same.filter((row) => row.source.endsWith(`/${source}`));
    return renamed.length === 1 ? renamed[0] : undefined;
  }

  function readingIn(cells) {
    const fail = (cause) => {
      throw new Error(`row ${cells.line}: ${cause}`);
    };
    const figure = (name, most) => {
      if (!cells[name]) return null;
      const value = Number(cells[name].replace(",", "."));
      return Number.isInteger(value) && value >= 0 && value <= most
        ? value
        : fail(`${name} “${cells[name]}” is not a whole number from 0 to ${most}`);
    };
    const flag = (name) =>
      cells[name]
        ? (data.flags[cells[name].toLowerCase()] ?? fail(`${name} “${cells[name]}” is not yes or no`))
        : null;
    const isMark = (mark) => mark.length === 5 && mark.every(Number.isFinite);
    let lines;
    try {
      lines = JSON.parse(cells.drawn_lines || "{}");
      if (!Object.values(lines).every((marks) => marks.every(isMark))) throw new TypeError();
    } catch {
      fail("drawn_lines is not as this page exports it");
    }
    const reading = {
      count: figure("b_line_count", data.maxCount),
      score: figure("lus_score", 3),
      assessable: flag("assessable") ?? true,
      note: cells.note,
      accepted: flag("accepted") ?? false,
      blind: flag("blind") ?? false,
      lines,
    };
    if (!reading.assessable && (reading.count ?? reading.score) !== null)
      fail("the clip is not assessable, but has a figure");
    const row = rowOf(cells.file, cells.clip_check) ?? fail(`“${cells.file}” is not a clip of this study`);
    return { rater: cells.rater || fail("no rater is named"), row, reading };
  }

  // All or nothing. It never replaces work that is in no file yet. Gives the raters, and what to tell the user.
  async function importWork(file) {
    if (file.size > MAX_BYTES) throw new Error("it is too large for a table of readings");
    const text = await file.text();
    if (/[\0\ufffd]/.test(text)) throw new Error("it is not UTF-8 text; save it as CSV UTF-8");
    const found = rowsIn(text).map(readingIn);
    const taken = found.filter(({ rater, row }) => !work.isUnexported(rater, row));
    taken.forEach(({ rater, row, reading }) => work.put(rater, row, reading, true));
    const raters = [...new Set(found.map(({ rater }) => rater))],
      kept = found.length - taken.length;
    const passedOver = kept
      ? ` Left out, because newer work on those clips has not been exported: ${kept}.`
      : "";
    return { raters, message: `Readings imported: ${taken.length} (${raters.join(", ")}).${passedOver}` };
  }

  return { exportWork, importWork };
})();
