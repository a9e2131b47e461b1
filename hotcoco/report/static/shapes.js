// Drawing the lines, points and masks of marks over a photograph.

const OUTCOME_STYLES = { tp: "found", fp: "false", fn: "missed", other: "other" };
const isDrawable = (mark) => mark.bbox.every(Number.isFinite);
const inGroups = (values, size) =>
  Array.from({ length: values.length / size }, (_, at) => values.slice(at * size, (at + 1) * size));

/** The lengths of the runs in COCO's compressed RLE. */
function runLengths(text) {
  const runs = [];
  let [value, weight] = [0, 1];
  for (const character of text) {
    const code = character.charCodeAt(0) - 48;
    value += (code & 31) * weight;
    weight *= 32;
    if (code & 32) continue;
    runs.push(value - (code & 16 ? weight : 0) + (runs.length > 2 ? runs.at(-2) : 0));
    [value, weight] = [0, 1];
  }
  return runs;
}

/** For each column of a mask, the rows at which it begins and ends in turn. */
function columnsOf([height, text]) {
  const columns = new Map();
  let position = 0;
  runLengths(text).forEach((length, run) => {
    const end = position + length;
    for (let x = Math.floor(position / height); run % 2 && length && x * height < end; x++) {
      if (!columns.has(x)) columns.set(x, []);
      columns.get(x).push(Math.max(position - x * height, 0), Math.min(end - x * height, height));
    }
    position = end;
  });
  return columns;
}

/** The closed outlines of a mask, along the edges of its pixels. */
function maskOutlines(rle) {
  const columns = columnsOf(rle);
  const neighbours = new Map();
  function join(a, b) {
    neighbours.set(a, [...(neighbours.get(a) ?? []), b]);
    neighbours.set(b, [...(neighbours.get(b) ?? []), a]);
  }
  for (const [x, rows] of columns) for (const y of rows) join(`${x} ${y}`, `${x + 1} ${y}`);
  for (const x of new Set([...columns.keys()].flatMap((x) => [x, x + 1]))) {
    // Between two columns, an edge runs wherever just one of them is set.
    const rows = [...(columns.get(x - 1) ?? []), ...(columns.get(x) ?? [])].sort((a, b) => a - b);
    for (const [top, bottom] of inGroups(rows, 2)) if (top < bottom) join(`${x} ${top}`, `${x} ${bottom}`);
  }
  let path = "";
  for (const [start, first] of neighbours) {
    while (first.length) {
      path += `M${start}`;
      for (let at = start, next; (next = neighbours.get(at).pop()); at = next) {
        neighbours.get(next).splice(neighbours.get(next).indexOf(at), 1);
        path += `L${next}`;
      }
      path += "Z";
    }
  }
  return path;
}

/** A mark as a group of paths. `label` is what the viewer writes beside it. */
function drawMark(mark, { style, title, label }) {
  mark.outline ??= mark.rle ? maskOutlines(mark.rle) : mark.lines.map(pathThrough).join("");
  const dots = mark.points?.map(([x, y]) => `M${x} ${y}h0`).join("");
  const [left, top, , height] = mark.bbox;
  const isBelow = mark.outcome === "fn" || style.includes("of-rival"); // So that two names on one spot both show.
  const place = isBelow ? { y: top + height, dy: "1em" } : { y: top, dy: "-0.3em" };
  return svg(
    "g",
    { class: style },
    svg("title", {}, title),
    svg("path", { class: "rim", d: mark.outline }),
    svg("path", { class: mark.rle ? "outline filled" : "outline", d: mark.outline }),
    ...(dots ? [svg("path", { class: "points", d: dots })] : []),
    ...(label ? [svg("text", { class: style, x: left, ...place }, label)] : []),
  );
}

/** The box around some marks, as left, top, right and bottom. */
function boundsOf(marks) {
  const boxes = marks.map((mark) => mark.bbox);
  const edges = (axis) => boxes.flatMap((box) => [box[axis], box[axis] + box[axis + 2]]);
  return [Math.min(...edges(0)), Math.min(...edges(1)), Math.max(...edges(0)), Math.max(...edges(1))];
}

/** An image's size. Where neither its record nor a file gives one, a frame that holds all its shapes. */
function sizeOf(image) {
  const marks = () => image.drawings.flatMap((drawing) => drawing.marks).filter(isDrawable);
  return (image.size ??= boundsOf(marks()).slice(2).map((edge) => Math.max(edge * 1.05, 1)));
}

/** A square view of some marks, with room around them. It stays inside the image as far as they do. */
function viewAround(marks, image) {
  const [left, top, right, bottom] = boundsOf(marks);
  const [size, extent] = [sizeOf(image), Math.max(right - left, bottom - top)];
  const side = Math.max(Math.min(extent * 1.6, Math.max(extent * 1.06, Math.min(...size))), Math.max(...size) / 20);
  const start = (low, high, length) => {
    const [first, last] = [Math.min(low, 0), Math.max(high, length)];
    return side > last - first ? (first + last - side) / 2 : clamp((low + high - side) / 2, first, last - side);
  };
  return [start(left, right, size[0]), start(top, bottom, size[1]), side, side];
}

/** An image or a part of it, under some drawn marks. Each photograph enters the page once, however often it shows. */
function picture(image, drawn, view = [0, 0, ...sizeOf(image)]) {
  const [width, height] = sizeOf(image);
  const id = `photo-${image.position}`;
  if (image.photo && !byId(id)) {
    byId("photos").append(svg("image", { id, href: image.photo, width, height, preserveAspectRatio: "none" }));
  }
  const ground = image.photo ? svg("use", { href: `#${id}` }) : svg("rect", { class: "frame", width, height });
  const labels = drawn.flatMap((mark) => [...all("text", mark)]); // They go last, so that no line crosses them.
  return svg("svg", { class: "picture", viewBox: view.join(" "), "aria-hidden": true }, ground, ...drawn, ...labels);
}
