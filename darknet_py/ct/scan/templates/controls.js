// Wheel, keys, slider and clicks. Each changes `state` and then calls `show`.

const WHEEL_PIXELS = 40;
const slider = document.getElementById("slider");
const rows = [...document.querySelectorAll("#lesions tbody tr")];
const volume = new Volume();
const sliceView = new SliceView(document.getElementById("slice"));
const otherAxes = [2, 1, 0].filter(axis => axis !== ACQUIRED);
const reformats = [...document.querySelectorAll(".reformat")]
  .map((canvas, i) => new Reformat(canvas, otherAxes[i], volume));
const views = [sliceView, ...reformats];
// Up goes towards the head, whichever way the series runs.
const upward = normal[ACQUIRED] < 0 ? -1 : 1;
// The slider follows the image numbers.
const onward = scene.imageNumbers.at(-1) < scene.imageNumbers[0] ? -1 : 1;
const sliderOrder = onward > 0 ? [...depths.keys()] : [...depths.keys()].reverse();

function show() {
  slider.value = sliderOrder.indexOf(state.slice);
  const position = `Image ${scene.imageNumbers[state.slice]}`;
  slider.setAttribute("aria-valuetext", position);
  document.getElementById("position").value = position;
  for (const view of views) view.draw(views.filter(other => other !== view));
}

/** The cursor keeps its pixel, which under gantry tilt is to move with the table. */
function goToSlice(slice) {
  const from = state.slice;
  state.slice = clamp(slice, 0, sliceCount - 1);
  state.cursor = toPatient(state.slice, ...toPixel(from, state.cursor));
  state.focus = along(state.focus, normal, depths[state.slice] - toFrame(state.focus)[2]);
  show();
}

function goToPoint(point) {
  state.slice = nearestSlice(point);
  const [x, y] = toPixel(state.slice, point);
  state.cursor = toPatient(state.slice, clamp(x, 0, scene.width), clamp(y, 0, scene.height));
  show();
}

function goToLesion(row) {
  const lesion = scene.lesions[row];
  if (!lesion) return;
  const key = lesion.boxes.find(box => box.slice === lesion.key_slice);
  const [left, top, right, bottom] = key.xyxy;
  state.slice = lesion.key_slice;
  state.cursor = state.focus = toPatient(state.slice, (left + right) / 2, (top + bottom) / 2);
  rows[state.lesion]?.removeAttribute("aria-current");
  rows[(state.lesion = row)].setAttribute("aria-current", "true");
  describe(lesion, row);
  show();
}

function describe(lesion, row) {
  const ends = [lesion.slices[0], lesion.slices.at(-1)].map(slice => scene.imageNumbers[slice]);
  const facts = {
    [`Lesion ${row + 1}`]: lesion.class,
    Images: [...new Set(ends.sort((a, b) => a - b))].join(" to "),
    "Centre, mm": lesion.center_mm?.map((mm, i) => `${"xyz"[i]} ${mm.toFixed(1)}`).join(", "),
    "Size, mm": lesion.size_mm
      ?.map((mm, i) => `${mm.toFixed(0)} ${["RL", "AP", "CC"][i]}`)
      .join(" \u00d7 "),
  };
  const list = document.getElementById("chosen");
  list.replaceChildren();
  for (const [term, value] of Object.entries(facts).filter(([, value]) => value)) {
    list.appendChild(document.createElement("dt")).textContent = term;
    list.appendChild(document.createElement("dd")).textContent = value;
  }
  list.hidden = false;
}

function nextLesion(step) {
  goToLesion((state.lesion + step + rows.length) % rows.length);
  rows[state.lesion]?.scrollIntoView({ block: "nearest" });
}

/** Move a view's own plane. */
function turn(view, steps) {
  if (view === sliceView) return goToSlice(state.slice + steps * upward);
  const point = [...state.cursor];
  point[view.axis] += steps * Math.max(1, ...scene.pixel);
  goToPoint(point);
}

for (const view of views) {
  let rolled = 0;
  view.canvas.addEventListener("wheel", event => {
    if (event.ctrlKey) return;
    event.preventDefault();
    // A mouse's notch is one step; a touchpad sends many small events.
    rolled += event.deltaMode ? event.deltaY * WHEEL_PIXELS : event.deltaY;
    if (Math.abs(rolled) < WHEEL_PIXELS) return;
    turn(view, -Math.sign(rolled));
    rolled = 0;
  }, { passive: false });
  const point = event => {
    if (event.buttons === 1) goToPoint(view.fromScreen(event.offsetX, event.offsetY));
  };
  view.canvas.addEventListener("pointerdown", point);
  view.canvas.addEventListener("pointermove", point);
}

rows.forEach((element, row) => {
  element.addEventListener("click", () => goToLesion(row));
  element.addEventListener("keydown", event => event.key === "Enter" && goToLesion(row));
});
slider.addEventListener("input", () => goToSlice(sliderOrder[slider.valueAsNumber]));
switches.zoom.addEventListener("change", () => { state.focus = state.cursor; });
Object.values(switches).forEach(box => box.addEventListener("change", show));

const KEYS = {
  arrowup: view => turn(view, 1),
  arrowdown: view => turn(view, -1),
  pageup: view => turn(view, 10),
  pagedown: view => turn(view, -10),
  arrowleft: () => goToSlice(state.slice - onward),
  arrowright: () => goToSlice(state.slice + onward),
  home: () => goToSlice(sliderOrder[0]),
  end: () => goToSlice(sliderOrder.at(-1)),
  n: () => nextLesion(1),
  p: () => nextLesion(-1),
  b: () => switches.boxes.click(),
  c: () => switches.crosshair.click(),
  z: () => switches.zoom.click(),
};
document.addEventListener("keydown", event => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(views.find(view => view.canvas === event.target) ?? sliceView);
});

state.slice = Math.floor(sliceCount / 2);
state.cursor = state.focus = toPatient(state.slice, scene.width / 2, scene.height / 2);
goToLesion(0);
new ResizeObserver(show).observe(document.getElementById("views"));
volume
  .load(state.slice, () => {
    for (const view of reformats) view.cutAt = null;
    show();
  })
  .then(() => { document.body.dataset.ready = "true"; });
