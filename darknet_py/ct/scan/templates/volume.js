// The series as a solid. Points are the patient's, in mm; the frame is that of ct/stack.py.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = ([a, b, c], [d, e, f]) => [b * f - c * e, c * d - a * f, a * e - b * d];
const scaled = (vector, factor) => vector.map(value => value * factor);
const along = (point, direction, length) => point.map((value, i) => value + direction[i] * length);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const sliceCount = scene.corners.length;
const depths = scene.corners.map(corner => corner[2]);
const extent = [scene.width * scene.pixel[0], scene.height * scene.pixel[1]];
const normal = scene.axes[2];

// The rows of the inverse of `scene.axes`, which a header gives only nearly at right angles.
const duals = [0, 1, 2].map(i => {
  const dual = cross(scene.axes[(i + 1) % 3], scene.axes[(i + 2) % 3]);
  return scaled(dual, 1 / dot(dual, scene.axes[i]));
});
const toFrame = point => duals.map(dual => dot(point, dual));

function toPatient(slice, x, y) {
  const [left, top, depth] = scene.corners[slice];
  const lengths = [left + x * scene.pixel[0], top + y * scene.pixel[1], depth];
  return lengths.reduce((point, length, i) => along(point, scene.axes[i], length), [0, 0, 0]);
}

function boxCorners(slice, [left, top, right, bottom]) {
  const corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
  return corners.map(([x, y]) => toPatient(slice, x, y));
}

function toPixel(slice, point) {
  const place = toFrame(point);
  return [0, 1].map(i => (place[i] - scene.corners[slice][i]) / scene.pixel[i]);
}

function nearestSlice(point) {
  const depth = toFrame(point)[2];
  const distances = depths.map(other => Math.abs(other - depth));
  return distances.indexOf(Math.min(...distances));
}

/** The least and greatest that the solid reaches in a direction. */
function reach(direction) {
  let low = Infinity, high = -Infinity;
  scene.spans.forEach((span, slice) => {
    for (const corner of boxCorners(slice, [0, 0, scene.width, scene.height])) {
      const ends = span.map(depth => dot(along(corner, normal, depth - depths[slice]), direction));
      low = Math.min(low, ...ends);
      high = Math.max(high, ...ends);
    }
  });
  return [low, high];
}

// A slice that could not be read has no picture.
const pictures = [...document.getElementById("pictures").content.children]
  .map(element => element.getAttribute("src"))
  .map(src => src && Object.assign(new Image(), { src }));

/** Grey values for reformatting, coarser than the pictures if the series is very long. */
class Volume {
  static MAX_VOXELS = 160e6;

  constructor() {
    const side = Math.min(512, Math.floor(Math.sqrt(Volume.MAX_VOXELS / sliceCount)));
    this.width = Math.min(scene.width, side);
    this.height = Math.min(scene.height, side);
    this.perMm = [this.width / extent[0], this.height / extent[1]];
    this.planes = Array(sliceCount).fill(null);
  }

  /** Decode from a slice outwards, calling `show` now and then so that the page stays alive. */
  async load(first, show) {
    const { width, height } = this;
    const canvas = new OffscreenCanvas(width, height);
    const context = canvas.getContext("2d", { willReadFrequently: true });
    const order = [...pictures.keys()].sort((a, b) => Math.abs(a - first) - Math.abs(b - first));
    let shown = performance.now();
    for (const slice of order.filter(slice => pictures[slice])) {
      const picture = pictures[slice];
      if (!picture.complete) await new Promise(loaded => picture.addEventListener("load", loaded));
      context.drawImage(picture, 0, 0, width, height);
      const rgba = context.getImageData(0, 0, width, height).data;
      const plane = (this.planes[slice] = new Uint8Array(width * height));
      for (let i = 0; i < plane.length; i++) plane[i] = rgba[4 * i];
      if (performance.now() - shown > 100) {
        show();
        await new Promise(resume => setTimeout(resume));
        shown = performance.now();
      }
    }
    show();
  }

  /** Fill an image whose first pixel is at `origin`; `across` and `down` are one pixel long. */
  reformat(image, origin, across, down) {
    const [start, step, rowStep] = [origin, across, down].map(toFrame);
    const pixels = image.data;
    let slice = 0;
    for (let row = 0, at = 0; row < image.height; row++) {
      let [u, v, depth] = along(start, rowStep, row);
      for (let column = 0; column < image.width; column++, at += 4) {
        while (slice > 0 && depth < depths[slice]) slice--;
        while (slice < sliceCount - 2 && depth > depths[slice + 1]) slice++;
        pixels[at] = pixels[at + 1] = pixels[at + 2] = this.between(slice, u, v, depth);
        pixels[at + 3] = 255;
        u += step[0], v += step[1], depth += step[2];
      }
    }
  }

  /** Nothing is made up where no slice reaches. */
  between(slice, u, v, depth) {
    const lower = scene.spans[slice], upper = scene.spans[slice + 1];
    if (depth < lower[0] || depth > upper[1]) return 0;
    if (upper[0] - lower[1] > 1e-3) {
      if (depth <= lower[1]) return this.on(slice, u, v);
      return depth >= upper[0] ? this.on(slice + 1, u, v) : 0;
    }
    const share = clamp((depth - depths[slice]) / (depths[slice + 1] - depths[slice]), 0, 1);
    return (1 - share) * this.on(slice, u, v) + share * this.on(slice + 1, u, v);
  }

  /** The grey value at a place of the frame on one slice, bilinear. */
  on(slice, u, v) {
    const plane = this.planes[slice], corner = scene.corners[slice], { width, height } = this;
    let x = (u - corner[0]) * this.perMm[0], y = (v - corner[1]) * this.perMm[1];
    if (!plane || x < 0 || y < 0 || x > width || y > height) return 0;
    x = clamp(x - 0.5, 0, width - 1), y = clamp(y - 0.5, 0, height - 1);
    const left = Math.floor(x), right = Math.ceil(x);
    const top = Math.floor(y) * width, bottom = Math.ceil(y) * width;
    const upper = plane[top + left] + (plane[top + right] - plane[top + left]) * (x - left);
    const lower = plane[bottom + left] + (plane[bottom + right] - plane[bottom + left]) * (x - left);
    return upper + (lower - upper) * (y - Math.floor(y));
  }
}
