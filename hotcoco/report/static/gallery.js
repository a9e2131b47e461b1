// The images with their errors, the filters above them, and the viewer that enlarges one.

const IMAGES_AT_FIRST = 3;
const IMAGES_ADDED = 10;
const LAYERS = ["other", "found", "missed", "false"];
const MARK_NAMES = { ...data.errorNames, TP: "Found", Explained: "Missed", Found: "Object", Ignored: "Ignored" };
const narrowScreen = matchMedia("(max-width: 600px)");
let imagesShown = IMAGES_AT_FIRST;

const drawingOf = (image) => image.drawings[state.model];
const className = (mark) => data.classes[mark.class].name;

/** The marks that make up an error: itself, after the object that it came nearest to. */
function partsOf(mark, image) {
  return ("aim" in mark ? [drawingOf(image).marks[mark.aim], mark] : [mark]).filter(isDrawable);
}

/** An image's errors that involve a class and have a type. An empty string is any. */
function errorsIn(image, classIndex = "", type = "") {
  const involves = (mark) => partsOf(mark, image).some((part) => String(part.class) === classIndex);
  const errors = drawingOf(image).marks.filter((mark) => mark.type in data.errorNames && isDrawable(mark));
  return errors.filter((mark) => (!type || mark.type === type) && (!classIndex || involves(mark)));
}

function captionOf(mark, image) {
  const aim = drawingOf(image).marks[mark.aim];
  const kind = MARK_NAMES[mark.type];
  const subject = aim && aim.class !== mark.class ? `${className(aim)} as ${className(mark)}` : className(mark);
  const facts = [
    "score" in mark && `score ${asScore(mark.score, 2)}`,
    "lowScore" in mark && `scored only ${asScore(mark.lowScore, 2)}`,
    aim && `${data.similarity} ${asScore(mark.similarity, 2)}`,
  ].filter(Boolean);
  return { kind, subject, facts: facts.join(", "), text: `${kind}: ${[subject, ...facts].join(", ")}` };
}

function drawMarks(marks, image) {
  const layer = (mark) => LAYERS.indexOf(outcomeOf(mark));
  const sorted = marks.filter(isDrawable).sort((a, b) => layer(a) - layer(b));
  return sorted.map((mark) => drawMark(mark, captionOf(mark, image).text));
}

const wholePicture = (image, marks = drawingOf(image).marks) =>
  picture(image, drawMarks(marks.filter((mark) => mark.type !== "Found"), image));

function closeUp(mark, image) {
  const parts = partsOf(mark, image);
  return picture(image, drawMarks(parts, image), viewAround(parts, image));
}

function crop(mark, image, click) {
  const { kind, subject, facts, text } = captionOf(mark, image);
  const lines = [
    html("strong", {}, kind),
    html("span", { dir: "auto" }, subject),
    html("span", { class: "facts" }, facts),
  ];
  return html("button", { class: "crop", "data-error": mark.type, title: text, click }, closeUp(mark, image), ...lines);
}

function summaryOf(image) {
  const { tp, fp, fn, isCut } = drawingOf(image);
  const others = data.models.flatMap(({ name }, at) => {
    const drawing = image.drawings[at];
    return at === state.model ? [] : `${name} has ${counted(drawing.fp + drawing.fn, "error")}`;
  });
  const own = `${counted(fp + fn, "error")}: ${asCount(fp)} false, ${asCount(fn)} missed`;
  return [own, `${asCount(tp)} found`, ...others, ...(isCut ? ["not all are drawn"] : [])].join(" · ");
}

function scene({ image, errors }, isFiltered) {
  const room = narrowScreen.matches ? 6 : 10;
  const shown = errors.length > room ? errors.slice(0, room - 1) : errors;
  const crops = shown.map((mark) => crop(mark, image, () => openViewer(image, mark)));
  const click = () => openViewer(image);
  if (shown.length < errors.length) {
    crops.push(html("button", { class: "crop rest", click }, `${asCount(errors.length - shown.length)} more`));
  }
  const marks = isFiltered ? [...new Set(errors.flatMap((mark) => partsOf(mark, image)))] : undefined;
  return html(
    "article",
    { class: "card scene" },
    html("button", { "aria-label": `Enlarge ${image.name}`, click }, wholePicture(image, marks)),
    html("header", {}, html("h3", { dir: "auto" }, image.name), html("p", { class: "note" }, summaryOf(image))),
    html("div", { class: "crops" }, ...crops),
  );
}

function showGallery(count = IMAGES_AT_FIRST) {
  const [classIndex, type] = [byId("gallery-class").value, byId("gallery-type").value];
  const isFiltered = Boolean(classIndex || type);
  const weight = ({ image, errors }) => (isFiltered ? errors.length : drawingOf(image).fp + drawingOf(image).fn);
  const matching = data.images
    .map((image) => ({ image, errors: errorsIn(image, classIndex, type) }))
    .filter(({ errors }) => errors.length)
    .sort((a, b) => weight(b) - weight(a) || a.image.position - b.image.position);
  const scenes = matching.filter(({ image }) => image.photo || !byId("gallery-photos").checked);
  imagesShown = count;
  byId("gallery").replaceChildren(...scenes.slice(0, count).map((each) => scene(each, isFiltered)));
  byId("gallery-more").hidden = scenes.length <= count;
  const hidden = matching.length - scenes.length;
  byId("gallery-status").textContent = [
    scenes.length
      ? `Showing ${Math.min(count, scenes.length)} of ${counted(scenes.length, "image")}.`
      : "No image here has such an error.",
    hidden ? `${asCount(hidden)} more without a photograph ${hidden === 1 ? "is" : "are"} hidden.` : "",
  ].join(" ");
}

/** Follows a link from elsewhere on the page. It must not end at an empty gallery for want of photographs. */
function filterGallery(classIndex, type) {
  byId("gallery-class").value = classIndex;
  byId("gallery-type").value = type;
  const hasPhoto = data.images.some((image) => image.photo && errorsIn(image, classIndex, type).length);
  byId("gallery-photos").checked &&= hasPhoto;
  showGallery();
}

function openViewer(image, first) {
  const errors = errorsIn(image);
  const crops = errors.map((mark) => crop(mark, image, () => zoom(mark)));
  function zoom(mark) {
    byId("viewer-picture").replaceChildren(mark ? closeUp(mark, image) : wholePicture(image));
    crops.forEach((button, at) => button.setAttribute("aria-pressed", errors[at] === mark));
    byId("viewer-whole").hidden = !mark;
  }
  byId("viewer-heading").textContent = image.name;
  byId("viewer-counts").textContent = summaryOf(image);
  byId("viewer-crops").replaceChildren(...crops);
  byId("viewer-whole").onclick = () => zoom(undefined);
  zoom(first);
  byId("viewer").showModal();
  crops[errors.indexOf(first)]?.scrollIntoView({ block: "nearest", inline: "center" });
}

function startGallery() {
  const marks = data.images.flatMap((image) => image.drawings.flatMap((drawing) => drawing.marks));
  const types = new Set([...marks.map((mark) => mark.type), ...all("a[data-type]").map((link) => link.dataset.type)]);
  const classes = data.classes.map(({ name }, at) => new Option(name, at)).sort((a, b) => a.text.localeCompare(b.text));
  const errors = Object.entries(data.errorNames).filter(([type]) => types.has(type));
  byId("gallery-class").append(new Option("All classes", ""), ...classes);
  byId("gallery-type").append(new Option("All errors", ""), ...errors.map(([type, name]) => new Option(name, type)));
  byId("gallery-photos").checked = data.images.some((image) => image.photo);

  for (const filter of all("#images .controls :is(select, input)")) {
    filter.addEventListener("change", () => showGallery());
  }
  narrowScreen.addEventListener("change", () => showGallery(imagesShown));
  byId("gallery-more").addEventListener("click", () => {
    const first = imagesShown;
    showGallery(imagesShown + IMAGES_ADDED);
    byId("gallery").children[first].querySelector("button").focus();
  });
  for (const link of all("a[data-type]")) {
    link.addEventListener("click", () => filterGallery(link.dataset.class, link.dataset.type));
  }
  for (const link of all("[data-image]")) {
    const image = data.images.find(({ position }) => String(position) === link.dataset.image);
    const isMeant = (mark) => String(mark.row) === link.dataset.detection;
    link.addEventListener("click", () => openViewer(image, errorsIn(image).find(isMeant)));
  }
  byId("viewer-shapes").addEventListener("change", () => byId("viewer").classList.toggle("bare"));
}
