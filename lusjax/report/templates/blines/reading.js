// The reader's name, blind mode, progress, and the form for the chosen clip.
const reader = (() => {
  let rater = work.setting("rater"),
    isBlind = false,
    shuffled = [],
    numbers = new Map();

  const mine = (row = report.chosen()) => work.get(rater, row);
  const rates = (reading) => !reading.assessable || reading.count !== null || reading.score !== null;
  const isUnread = (row) => Boolean(row.view) && !rates(mine(row));
  const brief = ({ assessable, count, score }) =>
    assessable === false ? "n/a" : `${count ?? "–"}/${score ?? "–"}`;

  function inWords({ assessable, count, score, note }) {
    const figures = [
      count === null ? "" : `${count} B-line${count === 1 ? "" : "s"}`,
      score === null ? "" : `LUS ${score}`,
    ];
    return [...(assessable ? figures : ["not assessable"]), note && `“${note}”`].filter(Boolean).join(", ");
  }

  // FNV-1a, then a mixing step, since names that differ only in their last letter must land far apart.
  function hash(text) {
    let value = 2166136261;
    for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 16777619);
    value = Math.imul(value ^ (value >>> 16), 2246822507);
    return (value ^ (value >>> 13)) >>> 0;
  }

  // Each reader has an order of their own, which is the same after a reload.
  function shuffle() {
    const lots = data.rows.map((row) => [hash(`${data.study}/${work.keyOf(rater)}/${row.id}`), row]);
    shuffled = lots.sort(([a], [b]) => a - b).map(([, row]) => row);
    numbers = new Map(shuffled.map((row, place) => [row, place + 1]));
  }

  const ownColumn = {
    key: "yours",
    heading: "Your lines/\u2060LUS",
    isNumber: true,
    value: (row) => mine(row).count ?? (rates(mine(row)) ? -1 : null),
    text: (row) => (rates(mine(row)) ? brief(mine(row)) : "·"),
  };
  const readersColumn = {
    key: "readers",
    heading: "Readers' lines/\u2060LUS",
    help: "What the readers agree on, or the adjudicator gave",
    isNumber: true,
    value: (row) => row.verdict?.count ?? null,
    text: ({ verdict }) => (verdict?.status === "disputed" ? "disputed" : verdict ? brief(verdict) : "·"),
  };
  const isReviewed = data.rows.some((row) => row.readings);
  Object.assign(table.look, {
    rows: () => (isBlind ? shuffled : data.rows),
    name: (row) => (isBlind ? `Clip ${numbers.get(row)}` : row.source),
    link: (row) => (isBlind ? row.id : row.source),
    place: (row) => (row.zone ? `${isBlind ? "zone" : `${data.exams[row.exam].title} ·`} ${row.zone}` : ""),
    words: (row) =>
      [
        rater && (isUnread(row) ? "unread" : ""),
        isBlind ? "" : (row.verdict?.status ?? (rater ? "" : "unread")),
      ].join("\n"),
    showsMachine: () => !isBlind,
    moreColumns: () => (rater ? [ownColumn] : isReviewed && !isBlind ? [readersColumn] : []),
  });

  function showForm() {
    const row = report.chosen(),
      reading = mine();
    for (const name of ["count", "score"]) {
      for (const button of byId(name).querySelectorAll("button")) {
        if (button.matches("#count :last-child"))
          button.textContent = button.value = Math.max(10, reading.count);
        button.setAttribute("aria-pressed", Number(button.value) === reading[name]);
      }
    }
    byId("not-assessable").setAttribute("aria-pressed", !reading.assessable);
    byId("accept").setAttribute("aria-pressed", reading.accepted);
    byId("accept").disabled = row.status === "failed";
    if (byId("note").value !== reading.note) byId("note").value = reading.note;
    const joined = (row.readings ?? []).map((other) => `${other.rater}: ${inWords(other) || "lines only"}`);
    const doubt =
      row.verdict?.status === "disputed" ? element("b", { className: "warning" }, "Disputed. ") : "";
    byId("others")?.replaceChildren(doubt, joined.join(" · ") || "No reading of this clip has been joined.");
  }

  function showProgress() {
    const readable = data.rows.filter((row) => row.view),
      read = readable.filter((row) => !isUnread(row)).length;
    Object.assign(byId("progress"), { max: readable.length || 1, value: read });
    byId("progress-text").textContent = `${read} of ${readable.length} read`;
    const whose = (name) => (work.keyOf(name) === work.keyOf(rater) ? "" : ` of ${name}'s`);
    const behind = work
      .raters()
      .filter(([, count]) => count)
      .map(([name, count]) => `${count} reading${count === 1 ? "" : "s"}${whose(name)}`);
    const danger = work.isSaved() ? "" : ", and this browser cannot keep them";
    byId("unexported").textContent = behind.length ? `${behind.join(" and ")} not exported${danger}` : "";
    byId("raters").replaceChildren(...work.raters().map(([name]) => element("option", { value: name })));
  }

  function change(changes) {
    const row = report.chosen();
    if (!rater) return;
    work.put(rater, row, { ...mine(), ...changes });
    table.redraw(row);
    showForm();
    showProgress();
  }

  // A reading is blind only if every figure in it was given blind.
  function rate(figures) {
    const blind = isBlind && (mine().blind || !rates(mine()));
    const reading = { ...mine(), accepted: false, assessable: true, ...figures };
    change({ ...reading, blind: blind && rates(reading) });
  }

  const NO_FIGURES = { count: null, score: null };
  const give = (name, value) => rate({ [name]: mine()[name] === value ? null : value });
  const toggleAssessable = () => rate({ ...NO_FIGURES, assessable: !mine().assessable });

  function accept() {
    const row = report.chosen(),
      figure = (key) => row.values[data.columns.findIndex((column) => column.key === key)];
    if (isBlind || row.status === "failed") return;
    rate({
      count: figure("b_line_count"),
      score: figure("lus_score"),
      assessable: row.status === "ok",
      accepted: true,
    });
  }

  function nextUnread() {
    if (!rater) return byId("rater").focus();
    const rows = table.listed(),
      after = table.placeOf(report.chosen()) + 1;
    const next = rows.slice(after).find(isUnread) ?? rows.slice(0, after).find(isUnread);
    if (next) report.choose(next);
    else
      tell(
        `You have read every clip${address.get("filter") ? " that the filter lists" : ""}. Export your work to hand it in.`,
      );
  }

  function tell(message) {
    byId("notice").hidden = !message;
    byId("notice").firstChild.textContent = message;
  }

  function setRater(name) {
    rater = name.trim().replace(/\s+/g, " ");
    work.remember("rater", rater);
    if (isBlind) address.set({ clip: null });
    report.restore();
  }

  // Blind mode is remembered too, so that Back or an old link cannot end it.
  report.on("restoring", () => {
    isBlind = address.get("blind") === "1" || work.setting("blind") === "1";
    if (isBlind) {
      work.remember("blind", "1");
      address.set({ blind: 1 });
      shuffle();
    }
    byId("blind").checked = isBlind;
    byId("rater").value = rater;
    document.body.classList.toggle("blind", isBlind);
    document.body.classList.toggle("named", Boolean(rater));
    showProgress();
  });
  report.on("chosen", showForm);
  report.on("worked", () => {
    data.rows.forEach(table.redraw);
    showForm();
    showProgress();
  });

  byId("rater").onchange = ({ target }) => setRater(target.value);
  byId("blind").onchange = ({ target }) => {
    work.remember("blind", target.checked ? "1" : "");
    const clip = target.checked ? null : report.chosen().source;
    address.set({ blind: target.checked ? 1 : null, clip, frame: null, sort: null, filter: null, tab: null });
    report.restore();
  };
  for (const name of ["count", "score"]) {
    byId(name).onclick = ({ target }) => target.matches("button") && give(name, Number(target.value));
  }
  // Left with the focus, a clicked figure would be taken back by Enter.
  byId("form").addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
  byId("not-assessable").onclick = toggleAssessable;
  byId("accept").onclick = accept;
  byId("note").oninput = ({ target }) => change({ note: target.value });
  byId("next-unread").onclick = nextUnread;
  byId("notice").lastChild.onclick = () => tell("");
  byId("export").onclick = () => {
    if (work.rowsToExport(rater).length) transfer.exportWork(rater);
    else tell(`There is nothing to export under the name ${rater}.`);
    showProgress();
  };
  byId("import").onclick = () => byId("import-file").click();
  byId("import-file").onchange = async ({ target }) => {
    const [file] = target.files;
    try {
      const { raters, message } = await transfer.importWork(file);
      setRater(rater || (raters.length === 1 ? raters[0] : ""));
      tell(message);
    } catch (error) {
      tell(`Nothing was imported from ${file.name}: ${error.message}.`);
    }
    target.value = "";
  };
  Object.assign(report.keys, {
    ...Object.fromEntries([...Array(10).keys()].map((count) => [count, () => rate({ count })])),
    "+": () => rate({ count: Math.min(data.maxCount, mine().count + 1) }),
    s: () => rate({ score: ((mine().score ?? -1) + 1) % 4 }),
    x: toggleAssessable,
    a: accept,
    n: nextUnread,
  });
  return { mine, change, isBlind: () => isBlind, isNamed: () => Boolean(rater) };
})();
