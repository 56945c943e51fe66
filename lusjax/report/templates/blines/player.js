// Plays a clip's pictures under its lines, over a timeline of its figures.
const player = (() => {
  const toggles = [...document.querySelectorAll("[data-kind]")];
  let clip = null,
    at = 0,
    timer = null,
    keepsPlaying = false;

  const pathOf = (lines) => lines.map((points) => `M${points.join("L")}`).join("");
  const tick = (index) => `M${index + 0.5},0V1`;

  function drawLane(id, top, unit) {
    const lane = byId(id),
      values = clip[id];
    const bars = (height) => values.map((value, i) => `M${i},1h1v${-height(value)}h-1z`).join("");
    lane.setAttribute("viewBox", `0 0 ${values.length} 1`);
    lane.querySelector(".values").setAttribute(
      "d",
      bars((value) => value / top),
    );
    lane.querySelector(".unseen").setAttribute(
      "d",
      bars((value) => Number(value === null)),
    );
    lane.querySelector(".worst").setAttribute("d", clip.worst === null ? "" : tick(clip.worst));
    byId(`${id}-scale`).textContent = `scale 0–${top}${unit}`;
  }

  function go(position) {
    at = Math.max(0, Math.min(clip.frames.length - 1, position));
    const frame = clip.frames[at];
    byId("picture").src = frame.picture;
    for (const {
      checked,
      dataset: { kind },
    } of toggles) {
      byId(kind).setAttribute("d", checked ? pathOf(frame[kind]) : "");
      if (kind === "b_lines") byId("bands").setAttribute("d", checked ? pathOf(frame.bands ?? []) : "");
    }
    for (const [id, unit] of [
      ["counts", ""],
      ["percents", "%"],
    ]) {
      const value = clip[id][frame.index];
      byId(`${id}-now`).textContent = value === null ? "no pleura" : Math.round(value) + unit;
      byId(id).querySelector(".cursor").setAttribute("d", tick(frame.index));
    }
    const place = [`frame ${frame.index}`];
    if (clip.timed) place.push(`${frame.time.toFixed(2)} s`);
    if (clip.step > 1) place.push(`1 frame in ${clip.step} is shown`);
    byId("position").textContent = place.join(" · ");
    byId("scrub").value = at;
    byId("scrub").setAttribute("aria-valuetext", place[0]);
    report.emit("frame");
  }

  function stop() {
    cancelAnimationFrame(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  // Follows the clock rather than counting frames, so that the speed is true on any screen.
  function play() {
    const { frames } = clip,
      first = frames[0].time;
    const loop = ((frames.at(-1).time - first) * frames.length) / (frames.length - 1);
    const start = performance.now() / 1000 - (frames[at].time - first);
    const advance = () => {
      const time = first + ((performance.now() / 1000 - start) % loop);
      const due = frames.findLastIndex((frame) => frame.time <= time);
      if (due !== at) go(due);
      timer = requestAnimationFrame(advance);
    };
    keepsPlaying = true;
    byId("play").textContent = "Pause";
    timer = requestAnimationFrame(advance);
    report.emit("playing");
  }

  function seek(position) {
    if (!clip) return;
    keepsPlaying = false;
    stop();
    go(position);
    address.set({ frame: clip.frames[at].index });
  }

  function togglePlay() {
    if (timer !== null) seek(at);
    else if (clip?.frames.length > 1) play();
  }

  const positionOf = (index) => clip.frames.findLastIndex((frame) => frame.index <= index);

  // Frames that show no scan have been blacked out.
  function middle() {
    const lit = [...clip.frames.keys()].filter((position) => !clip.frames[position].isBlack);
    return lit[lit.length >> 1] ?? 0;
  }

  // To start at the worst frame would show a blind reader the machine's choice.
  function goToAddress() {
    const asked = Number.parseInt(address.get("frame"));
    if (asked >= 0) seek(positionOf(asked));
    else go(table.look.showsMachine() ? clip.first : middle());
  }

  function toggleLines() {
    const show = !toggles.some((toggle) => toggle.checked);
    toggles.forEach((toggle) => (toggle.checked = show));
    if (clip) go(at);
  }

  function onPointer(event) {
    if (event.buttons !== 1 || !clip) return;
    const box = byId("timeline").getBoundingClientRect();
    seek(Math.floor(((event.clientX - box.left) / box.width) * clip.frames.length));
  }

  function showFigures(row) {
    const figure = ({ heading, help }, i) =>
      element("span", { title: help }, `${heading} `, element("b", {}, row.texts[i]));
    const reason = element("span", { className: "warning" }, `${row.status}: ${row.reason}`);
    byId("figures").replaceChildren(...(row.reason ? [reason] : data.columns.map(figure)));
  }

  // The controls keep their places whether or not there is a picture, so that nothing jumps.
  function setClip(view) {
    stop();
    clip = view;
    byId("picture").hidden = !clip;
    byId("position").textContent = "";
    byId("scrub").value = 0;
    for (const id of ["lines", "timeline"]) byId(id).style.visibility = clip ? "" : "hidden";
    byId("play").disabled = byId("scrub").disabled = !(clip?.frames.length > 1);
    byId("worst").disabled = (clip?.worst ?? null) === null;
    if (!clip) return report.emit("frame");
    byId("lines").setAttribute("viewBox", `0 0 ${clip.size.join(" ")}`);
    byId("scrub").max = clip.frames.length - 1;
    drawLane("counts", Math.max(5, ...clip.counts), "");
    drawLane("percents", 100, "%");
    goToAddress();
    if (keepsPlaying) togglePlay();
  }

  report.on("chosen", showFigures);
  report.on("unloaded", () => setClip(null));
  report.on("loaded", setClip);
  report.on("restored", () => clip && goToAddress());
  Object.assign(report.keys, {
    " ": togglePlay,
    arrowleft: () => seek(at - 1),
    arrowright: () => seek(at + 1),
    w: () => table.look.showsMachine() && seek(clip?.first),
    l: toggleLines,
  });
  byId("play").onclick = togglePlay;
  byId("worst").onclick = report.keys.w;
  byId("scrub").oninput = (event) => seek(Number(event.target.value));
  byId("timeline").onpointerdown = byId("timeline").onpointermove = onPointer;
  toggles.forEach((toggle) => (toggle.onchange = () => clip && go(at)));
  return {
    clip: () => clip,
    frame: () => clip?.frames[at],
    pause: () => seek(at),
    showFrame: (index) => seek(positionOf(index)),
  };
})();
