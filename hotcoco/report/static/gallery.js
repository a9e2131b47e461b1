// The images with their errors, and the filters above them.

const LAYERS = ["other", "tp", "fn", "fp"];
const MARK_NAMES = { ...data.errorNames, TP: "Found", Explained: "Missed", Found: "Object", Ignored: "Ignored" };
let imagesShown = IMAGES_AT_FIRST;

const drawingOf = (image) => image.drawings[state.model];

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
    "score" in mark && `${mark.outcome === "fn" ? "scored only" : "score"} ${asScore(mark.score, 2)}`,
    aim && `${data.similarity} ${asScore(mark.similarity, 2)}`,
  ];
  return { kind, subject, facts: facts.filter(Boolean).join(", ") };
}

function drawMarks(marks, image, isLarge) {
  const sorted = marks.filter(isDrawable).sort((a, b) => LAYERS.indexOf(a.outcome) - LAYERS.indexOf(b.outcome));
  return sorted.map((mark) => {
    const label = isLarge && mark.outcome !== "other" && className(mark);
    return drawMark(mark, { style: OUTCOME_STYLES[mark.outcome], title: titleOf(captionOf(mark, image)), label });
  });
}

/** By default it has all the image's errors, and shows them beside what was found. */
function errorScene(image, errors = errorsIn(image), marks = drawingOf(image).marks) {
  const items = errors.map((mark) => {
    const parts = partsOf(mark, image);
    const closeUp = (isLarge) => picture(image, drawMarks(parts, image, isLarge), viewAround(parts, image));
    return { mark, closeUp, ...captionOf(mark, image) };
  });
  const shown = marks.filter((mark) => mark.type !== "Found");
  const whole = (isLarge) => picture(image, drawMarks(shown, image, isLarge));
  return { image, summary: summaryOf(image), items, whole };
}

const viewErrors = (image, mark) => openViewer("image", errorScene(image), mark);

function summaryOf(image) {
  const { tp, fp, fn, isCut } = drawingOf(image);
  const others = data.models.flatMap(({ name }, at) => {
    const drawing = image.drawings[at];
    return at === state.model ? [] : `${name} has ${counted(drawing.fp + drawing.fn, "error")}`;
  });
  const own = `${counted(fp + fn, "error")}: ${asCount(fp)} false, ${asCount(fn)} missed`;
  return [own, `${asCount(tp)} found`, ...others, ...(isCut ? ["not all are drawn"] : [])].join(" · ");
}

function errorCard({ image, errors }, isFiltered) {
  const marks = isFiltered ? [...new Set(errors.flatMap((mark) => partsOf(mark, image)))] : undefined;
  return card(errorScene(image, errors, marks), (mark) => viewErrors(image, mark));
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
  byId("gallery").replaceChildren(...scenes.slice(0, count).map((each) => errorCard(each, isFiltered)));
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
  showMoreOn(byId("gallery-more"), byId("gallery"), showGallery);
  for (const link of all("a[data-type]")) {
    link.addEventListener("click", () => filterGallery(link.dataset.class, link.dataset.type));
  }
  for (const link of all("[data-image]")) {
    const image = data.images.find(({ position }) => String(position) === link.dataset.image);
    const isMeant = (mark) => String(mark.row) === link.dataset.detection;
    link.addEventListener("click", () => viewErrors(image, errorsIn(image).find(isMeant)));
  }
}
