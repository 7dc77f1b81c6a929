// Pan and zoom, by pointer, wheel and pinch.

const SMALLEST = 0.02;
const LARGEST = 2.5;
const MARGIN = 24;

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  wasDragged = false;

  constructor(canvas, layer) {
    Object.assign(this, { canvas, layer });
    const pointers = new Map();
    let travelled = 0;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pointers.set(event.pointerId, event);
      [travelled, this.wasDragged] = [0, false];
    });
    addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      pointers.set(event.pointerId, event);
      const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
      this.wasDragged ||= (travelled += Math.hypot(right, down)) > 4;
      const other = [...pointers.values()].find((each) => each !== event);
      const apart = (point) => Math.hypot(point.clientX - other.clientX, point.clientY - other.clientY) || 1;
      if (other) this.zoom(apart(event) / apart(last), other);
      else this.pan(right, down);
    });
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => pointers.delete(event.pointerId));
    canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        // A trackpad's pinch arrives as a wheel with Ctrl held.
        if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), event);
        else this.pan(-event.deltaX, -event.deltaY);
      },
      { passive: false },
    );
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    this.layer.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
    this.canvas.classList.toggle("far", this.scale < 0.35);
  }

  zoom(factor, pointer) {
    const frame = this.canvas.getBoundingClientRect();
    const x = pointer ? pointer.clientX - frame.left : frame.width / 2;
    const y = pointer ? pointer.clientY - frame.top : frame.height / 2;
    const change = Math.min(LARGEST, Math.max(SMALLEST, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.pan((this.x - x) * (change - 1), (this.y - y) * (change - 1));
  }

  // Show a rectangle whole, but no smaller than `smallest`.
  fit(box, smallest = SMALLEST) {
    const { width, height } = this.canvas.getBoundingClientRect();
    this.scale = Math.max(smallest, Math.min(1.1, (width - 2 * MARGIN) / box.width, (height - 2 * MARGIN) / box.height));
    this.x = Math.max(MARGIN, (width - box.width * this.scale) / 2);
    this.y = Math.max(MARGIN, (height - box.height * this.scale) / 2);
    this.pan(0, 0);
  }

  // Along each axis on which the rectangle is out of sight, centre it, or show its start if it is too large.
  // `enough` is how much of a large one counts as in sight.
  reveal(box, enough = 100) {
    const frame = this.canvas.getBoundingClientRect();
    const shift = (start, length, room) => {
      const fits = length + 2 * MARGIN <= room;
      if (start >= 0 && start + (fits ? length : enough) <= room) return 0;
      return (fits ? (room - length) / 2 : MARGIN) - start;
    };
    this.pan(
      shift(this.x + box.x * this.scale, box.width * this.scale, frame.width),
      shift(this.y + box.y * this.scale, box.height * this.scale, frame.height),
    );
  }
}
