// A chart of lines from 0 to 1, which names the line under the pointer or the arrow keys.

const MARGIN = { left: 46, right: 12, top: 12, bottom: 40 };
const NEAR_PIXELS = 30;

/**
 * `describe()` gives what to draw: `lines`, and optionally the range of `x` and dotted `guides`.
 * A line has a `name`, `points`, a CSS `style`, `detail(index)` for its tip, and optionally `isThin` and `hasDots`.
 */
class Chart {
  constructor(id, xName, yName, describe) {
    Object.assign(this, { xName, yName, describe, lines: [], pointed: null });
    this.canvas = svg("svg", {
      tabindex: 0,
      role: "img",
      "aria-label": `${yName} by ${xName.toLowerCase()}. The arrow keys move between lines and points.`,
      pointermove: (event) => this.point(this.nearest(event)),
      pointerdown: (event) => this.point(this.nearest(event)),
      pointerleave: (event) => event.pointerType === "touch" || this.point(null),
      blur: () => this.point(null),
      keydown: (event) => this.step(event),
    });
    this.legend = html("ul", { class: "legend" });
    this.tip = html("div", { class: "tip", role: "status" });
    this.highlight = svg("g");
    this.root = byId(id);
    this.root.append(this.legend, this.canvas, this.tip);
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.canvas);
  }

  draw() {
    const { lines, x: [low, high] = [0, 1], guides = [] } = this.describe();
    this.lines = lines.filter((line) => line.points.length);
    this.root.hidden = !this.lines.length;
    const named = this.lines.filter((line) => !line.isThin);
    const sample = (line) => svg("svg", {}, svg("path", { class: `curve ${line.style}`, d: "M0 4H22" }));
    this.legend.replaceChildren(...named.map((line) => html("li", {}, sample(line), html("bdi", {}, line.name))));

    const { width, height } = this.canvas.getBoundingClientRect();
    const across = width - MARGIN.left - MARGIN.right;
    const down = height - MARGIN.top - MARGIN.bottom;
    this.place = ([x, y]) => [MARGIN.left + ((x - low) / (high - low)) * across, MARGIN.top + (1 - y) * down];
    this.canvas.style.setProperty("--opacity", Math.min(0.6, 2.2 / this.lines.length ** 0.5));
    this.canvas.replaceChildren(
      ...this.axes(low, high, height),
      ...guides.map((ends) => this.path(ends, "guide")),
      ...this.lines.map((line) => this.path(line.points, `curve ${line.style} ${line.isThin ? "thin" : ""}`)),
      ...this.lines.flatMap((line) => (line.hasDots ? line.points.map((point) => this.dot(point, line.style)) : [])),
      this.highlight,
    );
    this.point(null);
  }

  axes(low, high, height) {
    const text = (x, y, anchor, words, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);
    const [middleX, middleY] = this.place([(low + high) / 2, 0.5]);
    const ticks = [0, 0.2, 0.4, 0.6, 0.8, 1].flatMap((share) => {
      const value = low + share * (high - low);
      const [x, y] = this.place([value, share]);
      return [
        this.path([[low, share], [high, share]], "grid"),
        text(MARGIN.left - 8, y + 4, "end", share),
        text(x, height - MARGIN.bottom + 18, "middle", Number(value.toPrecision(3))),
      ];
    });
    return [
      ...ticks,
      text(middleX, height - 4, "middle", this.xName),
      text(-middleY, 11, "middle", this.yName, { transform: "rotate(-90)" }),
    ];
  }

  path(points, style) {
    const pixels = points.map((point) => this.place(point).map((value) => value.toFixed(1)));
    return svg("path", { class: style, d: pathThrough(pixels) });
  }

  dot(point, style = "") {
    const [cx, cy] = this.place(point);
    return svg("circle", { class: `dot ${style}`, cx, cy, r: 4.5 });
  }

  /** The line and the point nearest to the pointer. On a tie the later line wins, since it lies on top. */
  nearest(event) {
    const box = this.canvas.getBoundingClientRect();
    let [found, least] = [null, NEAR_PIXELS];
    this.lines.forEach(({ points }, line) => {
      points.forEach((point, index) => {
        const [x, y] = this.place(point);
        const distance = Math.hypot(x + box.left - event.clientX, y + box.top - event.clientY);
        if (distance <= least) [found, least] = [{ line, index }, distance];
      });
    });
    return found;
  }

  step(event) {
    const move = { ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1] }[event.key];
    if (event.key === "Escape") this.point(null);
    if (!move) return;
    event.preventDefault();
    if (!this.pointed) return this.point({ line: 0, index: this.lines[0].points.length >> 1 });
    const line = (this.pointed.line + move[0] + this.lines.length) % this.lines.length;
    this.point({ line, index: clamp(this.pointed.index + move[1], 0, this.lines[line].points.length - 1) });
  }

  point(pointed) {
    this.pointed = pointed;
    this.highlight.replaceChildren();
    this.tip.replaceChildren();
    if (!pointed) return;
    const line = this.lines[pointed.line];
    const point = line.points[pointed.index];
    if (line.isThin) this.highlight.append(this.path(line.points, "curve pointed"));
    this.highlight.append(this.dot(point));
    this.tip.append(html("strong", { dir: "auto" }, line.name), line.detail(pointed.index));
    const [x, y] = this.place(point);
    const left = x + 14 + this.tip.offsetWidth > this.root.offsetWidth ? x - 14 - this.tip.offsetWidth : x + 14;
    Object.assign(this.tip.style, { left: `${Math.max(left, 0)}px`, top: `${y + this.legend.offsetHeight + 10}px` });
  }
}

const modelStyle = (at) => `model-${at % 4} dashes-${(at + (at >> 2)) % 4}`;
