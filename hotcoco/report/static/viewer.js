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

/** Gives the names one size on the screen, whatever the picture's scale, and keeps them in view. */
function fitLabels() {
  const drawn = byId("viewer-picture").firstElementChild;
  if (!byId("viewer").open || !drawn) return;
  const size = LABEL_PIXELS / drawn.getScreenCTM().a;
  drawn.style.setProperty("--label-size", `${size}px`);
  const view = drawn.viewBox.baseVal;
  for (const label of all("text", drawn)) {
    const box = label.getBBox();
    const right = clamp(box.x, view.x, view.x + view.width - box.width) - box.x;
    const down = clamp(box.y, view.y, view.y + view.height - box.height) - box.y;
    const isNear = Math.abs(right) < box.width && Math.abs(down) < 2 * box.height;
    label.setAttribute("transform", isNear ? `translate(${right} ${down})` : "");
  }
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
  byId("viewer-shapes").addEventListener("change", () => byId("viewer").classList.toggle("bare"));
  byId("viewer").addEventListener("close", () => {
    if (!byId("viewer").open) state.viewed = null;
    writeAddress();
  });
  addEventListener("resize", fitLabels);
}
