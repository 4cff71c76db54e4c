// Drawing. Every view is a plane through the cursor, at one scale in both directions.

const ZOOM = 2.5;
const MARGIN = 26;
const INK = "#aab3c0";
// By the patient's axis that each looks along, and as radiologists hang them.
const PLANES = [
  { name: "Sagittal", right: [0, 1, 0], down: [0, 0, -1] },
  { name: "Coronal", right: [1, 0, 0], down: [0, 0, -1] },
  { name: "Axial", right: [1, 0, 0], down: [0, 1, 0] },
];
const ACQUIRED = normal.map(Math.abs).indexOf(Math.max(...normal.map(Math.abs)));

const state = { slice: 0, cursor: [0, 0, 0], focus: [0, 0, 0], lesion: -1 };
const switches = Object.fromEntries(
  ["boxes", "crosshair", "zoom"].map(id => [id, document.getElementById(id)]));

/** The side of the patient that a direction points to, such as "L", or "AS" if it is oblique. */
function side(direction) {
  return [0, 1, 2]
    .filter(i => Math.abs(direction[i]) > 0.35)
    .sort((i, j) => Math.abs(direction[j]) - Math.abs(direction[i]))
    .map(i => ["RL", "AP", "IS"][i][Number(direction[i] > 0)])
    .join("");
}

/** A subclass gives `bounds` (mm along right and down), `drawPicture`, `outlines` and its texts. */
class View {
  constructor(canvas, name, right, down) {
    Object.assign(this, { canvas, name, right, down, normal: cross(right, down) });
    this.context = canvas.getContext("2d");
  }

  toScreen(point) {
    return [this.right, this.down].map((direction, i) =>
      (dot(point, direction) - this.middle[i]) * this.scale + this.size[i] / 2);
  }

  fromScreen(x, y) {
    const [cursorX, cursorY] = this.toScreen(state.cursor);
    const level = along(state.cursor, this.right, (x - cursorX) / this.scale);
    return along(level, this.down, (y - cursorY) / this.scale);
  }

  draw(others) {
    this.frame();
    this.drawPicture();
    if (switches.crosshair.checked) {
      for (const other of others) this.drawLine(cross(this.normal, other.normal));
    }
    if (switches.boxes.checked) this.drawLesions();
    this.drawLegend();
  }

  frame() {
    const { canvas, context } = this, bounds = this.bounds();
    this.size = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = this.size.map(length => Math.round(length * devicePixelRatio));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.imageSmoothingQuality = "high";
    const room = this.size.map(length => Math.max(length - 2 * MARGIN, 1));
    this.scale = Math.min(...bounds.map(([low, high], i) => room[i] / (high - low)));
    this.middle = bounds.map(([low, high]) => (low + high) / 2);
    if (switches.zoom.checked) {
      this.scale *= ZOOM;
      this.middle = [dot(state.focus, this.right), dot(state.focus, this.down)];
    }
  }

  /** Draw an image so that it fills the view's bounds. */
  fill(image) {
    const [[left, right], [top, bottom]] = this.bounds().map((ends, i) =>
      ends.map(end => (end - this.middle[i]) * this.scale + this.size[i] / 2));
    this.context.drawImage(image, left, top, right - left, bottom - top);
  }

  stroke(points, colour, width = 1, dashes = []) {
    const { context } = this;
    Object.assign(context, { strokeStyle: colour, lineWidth: width, lineCap: "square" });
    context.setLineDash(dashes);
    context.beginPath();
    points.forEach(point => context.lineTo(...point));
    context.stroke();
  }

  write(text, x, y, align = "left", colour = INK) {
    const { context } = this;
    Object.assign(context, { textAlign: align, textBaseline: "middle", fillStyle: colour });
    Object.assign(context, { strokeStyle: "#000c", lineWidth: 3, lineJoin: "round" });
    context.setLineDash([]);
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }

  /** A line through the cursor that leaves the place itself free. */
  drawLine(direction) {
    const pixel = scaled(direction, 1 / this.scale / Math.hypot(...direction));
    for (const ends of [[44, 4000], [-44, -4000]]) {
      this.stroke(ends.map(end => this.toScreen(along(state.cursor, pixel, end))), "#86b9f566");
    }
  }

  /** The chosen lesion lies on top, and under it the best. */
  drawLesions() {
    const rank = row => (row === state.lesion ? -1 : row);
    for (const row of [...scene.lesions.keys()].sort((a, b) => rank(b) - rank(a))) {
      const lesion = scene.lesions[row];
      for (const corners of this.outlines(lesion)) this.drawBox(corners, lesion, row);
    }
  }

  drawBox(corners, lesion, row) {
    const points = corners.map(corner => this.toScreen(corner)), colour = `rgb(${lesion.colour})`;
    const outline = [...points, points[0]], width = row === state.lesion ? 2 : 1.25;
    this.stroke(outline, "#0007", width + 2); // So that it shows on bone too.
    this.stroke(outline, colour, width);
    const [left, top] = [0, 1].map(i => Math.min(...points.map(point => point[i])));
    this.write(this.label(lesion, row), left, top - 9, "left", colour);
  }

  drawLegend() {
    const [width, height] = this.size;
    this.write(this.title(), 10, 14);
    if (!scene.located) return;
    this.write(side(scaled(this.right, -1)), 8, height / 2);
    this.write(side(this.right), width - 8, height / 2, "right");
    this.write(side(scaled(this.down, -1)), width / 2, 14, "center");
    this.write(side(this.down), width / 2, height - 13, "center");
    const mm = [100, 50, 20, 10, 5, 2].find(mm => mm * this.scale < width / 5) ?? 1;
    const right = width - 10, left = right - mm * this.scale, y = height - 10.5;
    this.stroke([[left, y - 4], [left, y], [right, y], [right, y - 4]], INK);
    this.write(`${mm} mm`, left - 6, height - 13, "right");
  }
}

/** The slices as they were acquired. */
class SliceView extends View {
  constructor(canvas) {
    super(canvas, scene.located ? PLANES[ACQUIRED].name : "Slice", scene.axes[0], scene.axes[1]);
  }

  bounds() {
    const corner = toPatient(state.slice, 0, 0);
    const left = dot(corner, this.right), top = dot(corner, this.down);
    return [[left, left + extent[0]], [top, top + extent[1]]];
  }

  title() {
    return `${this.name} \u00b7 image ${scene.imageNumbers[state.slice]}`;
  }

  label(lesion, row) {
    return `${row + 1} ${lesion.class}`;
  }

  outlines(lesion) {
    const boxes = lesion.boxes.filter(box => box.slice === state.slice);
    return boxes.map(box => boxCorners(box.slice, box.xyxy));
  }

  drawPicture() {
    const picture = pictures[state.slice], [width, height] = this.size;
    if (picture) this.fill(picture);
    else this.write("This slice could not be read", width / 2, height / 2, "center", "#ecc56b");
    if (scene.searchedArea) {
      const points = boxCorners(state.slice, scene.searchedArea).map(at => this.toScreen(at));
      this.stroke([...points, points[0]], INK, 1, [5, 6]);
    }
    this.write(this.canvas.dataset.window, 10, height - 13);
  }
}

/** One of the patient's own planes, cut from the volume. */
class Reformat extends View {
  static MAX_SIDE = 640;

  constructor(canvas, axis, volume) {
    super(canvas, PLANES[axis].name, PLANES[axis].right, PLANES[axis].down);
    Object.assign(this, { axis, volume, reach: [reach(this.right), reach(this.down)], cutAt: null });
    const [width, height] = this.reach.map(([low, high]) =>
      clamp(Math.round((high - low) / Math.min(...scene.pixel)), 1, Reformat.MAX_SIDE));
    this.image = new ImageData(width, height);
    this.buffer = new OffscreenCanvas(width, height);
    canvas.setAttribute("aria-label", `${this.name} view`);
  }

  bounds() {
    return this.reach;
  }

  title() {
    return this.name;
  }

  label(lesion, row) {
    return String(row + 1);
  }

  outlines({ center_mm: centre, size_mm: size }) {
    if (Math.abs(centre[this.axis] - state.cursor[this.axis]) > size[this.axis] / 2) return [];
    const [a, b] = [this.right, this.down].map(way => scaled(way, dot(size, way) / 2));
    return [[[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([i, j]) => along(along(centre, a, i), b, j))];
  }

  drawPicture() {
    const depth = state.cursor[this.axis];
    if (this.cutAt === null || Math.abs(depth - this.cutAt) > 1e-3) {
      const { image, right, down, reach: [[left, farRight], [top, bottom]] } = this;
      const across = (farRight - left) / image.width, downward = (bottom - top) / image.height;
      const origin = along(scaled(right, left + across / 2), down, top + downward / 2);
      origin[this.axis] = this.cutAt = depth;
      this.volume.reformat(image, origin, scaled(right, across), scaled(down, downward));
      this.buffer.getContext("2d").putImageData(image, 0, 0);
    }
    this.fill(this.buffer);
  }
}
