// An image with its close-ups, as a card in a gallery and enlarged in the viewer.
//
// A scene has an `image`, a `summary`, `items` and `whole(isLarge)`, which draws it. An item has a `kind`, a `subject`,
// some `facts`, and `closeUp(isLarge)`.

const IMAGES_AT_FIRST = 3;
const IMAGES_ADDED = 10;
const LABEL_PIXELS = 13;
const narrowScreen = matchMedia("(max-width: 600px)");

const className = (mark) => data.classes[mark.class].name;
const titleOf = ({ kind, subject, facts }) => `${kind}: ${[subject, facts].filter(Boolean).join(", ")}`;

function crop(item, click) {
  const lines = [
    html("strong", {}, item.kind),
    html("span", { dir: "auto" }, item.subject),
    html("span", { class: "facts" }, item.facts),
  ];
  return html("button", { class: "crop", title: titleOf(item), click }, item.closeUp(false), ...lines);
}

/** `open(mark)` enlarges the image, at that mark's close-up if there is one. */
function card({ image, summary, items, whole }, open) {
  const room = narrowScreen.matches ? 6 : 10;
  const shown = items.length > room ? items.slice(0, room - 1) : items;
  const crops = shown.map((item) => crop(item, () => open(item.mark)));
  const click = () => open();
  if (shown.length < items.length) {
    crops.push(html("button", { class: "crop rest", click }, `${asCount(items.length - shown.length)} more`));
  }
  return html(
    "article",
    { class: "card scene" },
    html("button", { "aria-label": `Enlarge ${image.name}`, click }, whole(false)),
    html("header", {}, html("h3", { dir: "auto" }, image.name), html("p", { class: "note" }, summary)),
    html("div", { class: "crops" }, ...crops),
  );
}

/** Lets a button show more cards, and moves the focus to the first new one. */
function showMoreOn(button, list, show) {
  button.addEventListener("click", () => {
    const first = list.children.length;
    show(first + IMAGES_ADDED);
    list.children[first].querySelector("button").focus();
  });
}

const overlaps = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** Where a name fits in the view, at most two lines from its own place, without covering another. */
function freePlace(box, view, taken) {
  const { width, height } = box;
  const x = clamp(box.x, view.x, view.x + view.width - width);
  const inView = (y) => clamp(y, view.y, view.y + view.height - height);
  const top = inView(box.y);
  if (Math.abs(x - box.x) >= width || Math.abs(top - box.y) >= 2 * height) return undefined; // Its shape is out of view.
  const places = [0, 1, -1, 2, -2].map((lines) => ({ x, y: inView(top + lines * height * 1.01), width, height }));
  return places.find((place) => !taken.some((other) => overlaps(place, other)));
}

/** Gives the names one size on the screen, whatever the picture's scale. Where room is short, mistakes come first. */
function fitLabels() {
  const drawn = byId("viewer-picture").firstElementChild;
  if (!byId("viewer").open || !drawn) return;
  const size = LABEL_PIXELS / drawn.getScreenCTM().a;
  drawn.style.setProperty("--label-size", `${size}px`);
  const isMistake = (label) => !label.matches(".found, .other");
  const labels = [...all("text", drawn)].sort((a, b) => isMistake(b) - isMistake(a));
  const boxes = labels.map((label) => label.getBBox());
  const taken = [];
  labels.forEach((label, at) => {
    const place = freePlace(boxes[at], drawn.viewBox.baseVal, taken);
    label.setAttribute("visibility", place ? "visible" : "hidden");
    if (!place) return;
    label.setAttribute("transform", `translate(${place.x - boxes[at].x} ${place.y - boxes[at].y})`);
    taken.push(place);
  });
}

/** `key` names the scene in the page's address. */
function openViewer(key, { image, summary, items, whole }, firstMark) {
  const crops = items.map((item) => crop(item, () => zoom(item)));
  function zoom(item) {
    byId("viewer-picture").replaceChildren(item ? item.closeUp(true) : whole(true));
    crops.forEach((button, at) => button.setAttribute("aria-pressed", items[at] === item));
    byId("viewer-whole").hidden = !item;
    fitLabels();
  }
  byId("viewer-heading").textContent = image.name;
  byId("viewer-counts").textContent = summary;
  byId("viewer-crops").replaceChildren(...crops);
  byId("viewer-whole").onclick = () => zoom(undefined);
  const first = items.findIndex((item) => item.mark === firstMark);
  zoom(items[first]);
  if (!byId("viewer").open) byId("viewer").showModal();
  fitLabels();
  crops[first]?.scrollIntoView({ block: "nearest", inline: "center" });
  state.viewed = [key, image.id];
  writeAddress();
}

function startViewer() {
  byId("viewer-shapes").addEventListener("change", () => {
    byId("viewer").classList.toggle("bare");
    fitLabels(); // Hidden names have no size to go by.
  });
  byId("viewer").addEventListener("close", () => {
    if (!byId("viewer").open) state.viewed = null;
    writeAddress();
  });
  addEventListener("resize", fitLabels);
}
