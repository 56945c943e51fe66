// The chosen file and its pictures, the tabs and the keys. The other parts listen with on() and bind keys.
const report = (() => {
  const listeners = {},
    keys = {};
  let chosen = null,
    loading = null,
    cameByTabKey = false;

  const on = (name, listener) => (listeners[name] ??= []).push(listener);
  const emit = (name, value) => listeners[name]?.forEach((listener) => listener(value));
  const say = (message) => (byId("message").textContent = message);

  function choose(row) {
    if (!row) return;
    if (row !== chosen) address.set({ clip: table.look.link(row), frame: null }, true);
    show(row);
    if (getComputedStyle(byId("detail")).position === "static")
      byId("detail").scrollIntoView({ block: "nearest" });
  }

  function show(row) {
    const isNew = row !== chosen;
    chosen = row;
    byId("chosen").textContent = table.look.name(row);
    byId("place").textContent = table.detailOf(row);
    emit("chosen", row);
    table.mark(row);
    if (isNew) load(row);
  }

  // A row's pictures are a script, which calls receive(): unlike fetch(), that works from the disk.
  function load(row) {
    loading = null;
    emit("unloaded");
    say(row.view ? "" : "There is no picture of this file.");
    if (!row.view) return;
    const script = (loading = element("script", { src: row.view }));
    script.onload = () => script.remove();
    script.onerror = () => {
      if (script === loading) say("No pictures: keep report_files beside this page.");
      script.remove();
    };
    document.head.append(script);
  }

  function receive(version, view) {
    if (document.currentScript === loading && version === 1) emit("loaded", view);
  }

  function showTab() {
    const tabs = [...document.querySelectorAll("nav [data-tab]")];
    const current = tabs.find((tab) => tab.dataset.tab === address.get("tab") && tab.offsetParent) ?? tabs[0];
    tabs.forEach((tab) => tab.setAttribute("aria-pressed", tab === current));
    document.body.dataset.showing = current.dataset.tab;
    for (const part of document.querySelectorAll("[data-in]")) {
      part.classList.toggle("elsewhere", !part.dataset.in.split(" ").includes(current.dataset.tab));
    }
    emit("tab", current.dataset.tab);
  }

  // Shows whatever the address says.
  function restore() {
    emit("restoring");
    byId("filter").value = address.get("filter");
    showTab();
    table.list();
    const wanted = address.get("clip"),
      rows = table.listed();
    const named = data.rows.find((row) => row.source === wanted || row.id === wanted);
    const row = named ?? rows.find((other) => other.view) ?? rows[0] ?? data.rows[0];
    if (!row) return;
    address.set({ clip: table.look.link(row), ...(named ? {} : { frame: null }) });
    show(row);
    emit("restored");
  }

  function enlarge(isLarge = !document.body.classList.contains("enlarged")) {
    document.body.classList.toggle("enlarged", isLarge);
    byId("enlarge").textContent = isLarge ? "Shrink" : "Enlarge";
  }

  const step = (by) => choose(table.listed()[table.placeOf(chosen) + by]);

  // Space presses only a control that was reached by the Tab key. After a click it belongs to the page.
  function actionOf(event) {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey) return null;
    if (target.matches("[type=text], [type=search]")) {
      if (key === "Enter" || key === "Escape") return () => target.blur();
      return target === byId("filter") && /^Arrow(Up|Down)/.test(key) ? keys[key.toLowerCase()] : null;
    }
    if (key === " " && cameByTabKey && target.matches("button, [type=checkbox]")) return null;
    return keys[key.toLowerCase()];
  }

  function start() {
    Object.assign(keys, {
      arrowup: () => step(-1),
      arrowdown: () => step(1),
      home: () => choose(table.listed()[0]),
      end: () => choose(table.listed().at(-1)),
      e: () => enlarge(),
      escape: () => enlarge(false),
    });
    byId("previous").onclick = keys.arrowup;
    byId("next").onclick = keys.arrowdown;
    byId("enlarge").onclick = keys.e;
    byId("results").tBodies[0].onclick = (event) => choose(event.target.closest("tr")?.row);
    byId("results").tBodies[0].onkeydown = (event) => event.key === "Enter" && choose(event.target.row);
    byId("filter").oninput = ({ target }) => {
      address.set({ filter: target.value }, !address.get("filter"));
      table.list();
      emit("filtered");
    };
    for (const button of document.querySelectorAll("button[data-tab]")) {
      button.onclick = () => {
        address.set({ tab: button.dataset.tab === "files" ? null : button.dataset.tab }, true);
        showTab();
        table.mark(chosen);
      };
    }
    addEventListener("pointerdown", () => (cameByTabKey = false));
    addEventListener("keydown", (event) => {
      cameByTabKey ||= event.key === "Tab";
      const action = actionOf(event);
      if (!action) return;
      event.preventDefault();
      action();
    });
    addEventListener("keyup", (event) => actionOf(event) && event.preventDefault()); // Firefox presses here.
    addEventListener("beforeprint", () => emit("printing"));
    addEventListener("afterprint", restore);
    on("printing", () => document.body.classList.contains("prints-exam") || table.drawAll());
    address.onChange(restore);
    restore();
  }

  return { start, on, emit, keys, choose, restore, receive, chosen: () => chosen };
})();
