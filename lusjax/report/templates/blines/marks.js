// The lines that a reader adds, moves and deletes. A mark is [x, y of its origin, x, y of its end, its width
// half-way down]. Marks are kept in the clip's pixels, and drawn and dragged in the picture's.
(() => {
  const NEW_WIDTH = 0.035,
    LEAST_WIDTH = 0.008,
    DOT = 0.012; // of the picture's width
  let isEditing = false,
    picked = null,
    drag = null,
    shownIndex = null;

  const place = () => player.clip().place;
  const rounded = (values) => values.map((value) => Math.round(10 * value) / 10);
  const convert =
    (toPoint, toWidth) =>
    ([x0, y0, x1, y1, width]) => [...toPoint(x0, y0), ...toPoint(x1, y1), toWidth(width)];
  const toPicture = convert(
    (...point) => point.map((value, axis) => (value - place().corner[axis]) * place().scale[axis]),
    (width) => width * place().scale[0],
  );
  const toClip = convert(
    (...point) => point.map((value, axis) => value / place().scale[axis] + place().corner[axis]),
    (width) => width / place().scale[0],
  );

  // Editing starts from the machine's lines, but never for a blind reader.
  function marks() {
    const frame = player.frame(),
      own = reader.mine().lines[frame.index];
    return (own ?? (isEditing && !reader.isBlind() ? frame.marks : [])).map(toPicture);
  }

  function save(changed) {
    const lines = {
      ...reader.mine().lines,
      [player.frame().index]: changed?.map((mark) => rounded(toClip(mark))),
    };
    if (!changed) delete lines[player.frame().index];
    reader.change({ lines });
    draw();
  }

  // The mark that starts at a point, and runs along its beam to the edge of the scan.
  function markFrom(point, width) {
    const { apex, down, depth } = place(),
      size = player.clip().size;
    const origin = point.map((value, axis) => Math.max(0, Math.min(size[axis] - 1, value)));
    const away = apex ? origin.map((value, axis) => value - apex[axis]) : down,
      distance = Math.hypot(...away) || 1;
    const along = away.map((value) => value / distance);
    const toEdges = along.map((step, axis) =>
      step ? ((step > 0 ? size[axis] - 1 : 0) - origin[axis]) / step : Infinity,
    );
    const length = Math.max(0, Math.min(...toEdges, apex ? depth - distance : Infinity));
    return [...origin, ...origin.map((value, axis) => value + length * along[axis]), width];
  }

  function outline([x0, y0, x1, y1, width]) {
    const { apex } = place(),
      lean = Math.atan2(x1 - x0, y1 - y0);
    const reach = (x, y) => (apex ? Math.hypot(x - apex[0], y - apex[1]) : 1);
    const half = (width * Math.cos(lean)) / 2 / reach((x0 + x1) / 2, (y0 + y1) / 2);
    const beside = (x, y, side) => [
      x + side * half * reach(x, y) * Math.cos(lean),
      y - side * half * reach(x, y) * Math.sin(lean),
    ];
    return `M${[beside(x0, y0, -1), beside(x0, y0, 1), beside(x1, y1, 1), beside(x1, y1, -1)].join("L")}Z`;
  }

  function shape(tag, attributes, ...children) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
    made.append(...children);
    return made;
  }

  function shapeOf(mark, number) {
    const [x0, y0, x1, y1, width] = mark,
      r = DOT * player.clip().size[0],
      d = outline(mark);
    const dot = (side) =>
      shape("circle", { cx: (x0 + x1) / 2 + side * (width / 2 + 2 * r), cy: (y0 + y1) / 2, r });
    const parts = [
      shape("path", { d }),
      shape("path", { d, class: "grip" }),
      ...(number === picked ? [dot(-1), dot(1)] : []),
    ];
    return shape("g", { "data-mark": number, class: number === picked ? "picked" : "" }, ...parts);
  }

  function draw(shown) {
    const canDraw = reader.isNamed() && Boolean(player.clip()?.place),
      index = player.frame()?.index;
    if (index !== shownIndex) picked = drag = null;
    shownIndex = index;
    isEditing &&= canDraw;
    byId("marks").replaceChildren(...(canDraw ? (shown ?? marks()).map(shapeOf) : []));
    document.body.classList.toggle("editing", isEditing);
    byId("viewing").hidden = isEditing;
    byId("editing").hidden = !isEditing;
    byId("edit").disabled = !canDraw;
    const drawn = Object.keys(reader.mine().lines);
    byId("delete-mark").disabled = picked === null;
    byId("reset-marks").disabled = !drawn.includes(`${index}`);
    byId("drawn-frames").hidden = !canDraw || !drawn.length;
    byId("drawn-frames").textContent = `Drawn on ${drawn.length} frame${drawn.length === 1 ? "" : "s"}`;
  }

  function setEditing(wanted) {
    isEditing = wanted;
    picked = null;
    if (wanted) player.pause();
    draw();
  }

  function pointOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(byId("lines").getScreenCTM().inverse());
    return [x, y];
  }

  function onPress(event) {
    const point = pointOf(event),
      size = player.clip()?.size,
      pressed = event.target.closest("[data-mark]");
    if (
      !isEditing ||
      event.button ||
      (!pressed && point.some((value, axis) => value < 0 || value > size[axis]))
    )
      return;
    const all = marks();
    picked = pressed ? Number(pressed.dataset.mark) : all.push(markFrom(point, NEW_WIDTH * size[0])) - 1;
    drag = {
      all,
      from: point,
      before: all[picked],
      widens: event.target.matches("circle"),
      hasChanged: !pressed,
    };
    byId("lines").setPointerCapture(event.pointerId);
    draw(all);
  }

  function onDrag(event) {
    if (!drag) return;
    const [x, y] = pointOf(event),
      [x0, y0, x1, y1, width] = drag.before,
      [fromX, fromY] = drag.from;
    const widened = width + 2 * (x - fromX) * Math.sign(fromX - (x0 + x1) / 2);
    drag.all[picked] = drag.widens
      ? [x0, y0, x1, y1, Math.max(LEAST_WIDTH * player.clip().size[0], widened)]
      : markFrom([x0 + x - fromX, y0 + y - fromY], width);
    drag.hasChanged ||= Math.hypot(x - fromX, y - fromY) > 2;
    draw(drag.all);
  }

  function onRelease() {
    const ended = drag;
    drag = null;
    if (ended?.hasChanged) save(ended.all);
    else if (ended) draw();
  }

  function deletePicked() {
    if (picked === null) return;
    const kept = marks().filter((_, number) => number !== picked);
    picked = null;
    save(kept);
  }

  report.on("frame", () => draw());
  report.on("playing", () => setEditing(false));
  Object.assign(byId("lines"), {
    onpointerdown: onPress,
    onpointermove: onDrag,
    onpointerup: onRelease,
    onpointercancel: onRelease,
  });
  Object.assign(report.keys, {
    d: () => setEditing(!isEditing),
    delete: deletePicked,
    backspace: deletePicked,
  });
  byId("edit").onclick = byId("done").onclick = report.keys.d;
  byId("delete-mark").onclick = deletePicked;
  byId("reset-marks").onclick = () => {
    picked = null;
    save(null);
  };
  byId("drawn-frames").onclick = () => {
    const drawn = Object.keys(reader.mine().lines).map(Number);
    player.showFrame(drawn.find((index) => index > player.frame().index) ?? drawn[0]);
  };
})();
