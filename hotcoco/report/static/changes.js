// What the best model does differently from another, with both on one picture.

const currentRival = () => Number(byId("changes-rival").value);

/** An image's changes of one kind, each with the detection that only one model has. An empty string is any kind. */
function changesIn(image, kind = "") {
  return image.changes
    .filter((change) => change.rival === currentRival() && (!kind || change.kind === kind))
    .map((change) => ({ ...change, mark: image.drawings[change.model].marks.find(({ row }) => row === change.row) }))
    .filter(({ mark }) => mark && isDrawable(mark));
}

function changeCaption({ kind, mark }) {
  return { kind: data.changeNames[kind], subject: className(mark), facts: `score ${asScore(mark.score, 2)}` };
}

/** Both models' detections. Those of these changes lie on top, and the others are faint. */
function drawBoth(image, changes, isLarge) {
  const changed = new Set(changes.map(({ mark }) => mark));
  const styleOf = (model) => (model ? "of-rival" : "of-best");
  const others = [currentRival(), 0].flatMap((model) =>
    image.drawings[model].marks
      .filter((mark) => "row" in mark && isDrawable(mark) && !changed.has(mark))
      .map((mark) => {
        const title = `${data.models[model].name}: ${className(mark)}, score ${asScore(mark.score, 2)}`;
        return drawMark(mark, { style: `${styleOf(model)} faint`, title });
      }),
  );
  const own = changes.map((change) => {
    const label = isLarge && className(change.mark);
    return drawMark(change.mark, { style: styleOf(change.model), title: titleOf(changeCaption(change)), label });
  });
  return [...others, ...own];
}

function changeScene(image, changes = changesIn(image)) {
  const items = changes.map((change) => {
    const closeUp = (isLarge) => picture(image, drawBoth(image, [change], isLarge), viewAround([change.mark], image));
    return { mark: change.mark, closeUp, ...changeCaption(change) };
  });
  const counts = Object.entries(data.changeNames).flatMap(([kind, name]) => {
    const count = changesIn(image, kind).length;
    const noun = name.toLowerCase();
    return count ? counted(count, noun, kind.endsWith("s") ? `${noun}s` : noun) : [];
  });
  const whole = (isLarge) => picture(image, drawBoth(image, changes, isLarge));
  return { image, summary: counts.join(" · "), items, whole };
}

const viewChanges = (image, mark) => openViewer("changed", changeScene(image), mark);

function showChanges(count = IMAGES_AT_FIRST) {
  for (const part of all("[data-rival]")) part.hidden = Number(part.dataset.rival) !== currentRival();
  byId("changes-rival-name").textContent = data.models[currentRival()].name;
  if (!data.images.length) return;
  const hasPhoto = ({ image }) => Number(Boolean(image.photo));
  const found = data.images
    .map((image) => ({ image, changes: changesIn(image, byId("changes-kind").value) }))
    .filter(({ changes }) => changes.length)
    .sort((a, b) => hasPhoto(b) - hasPhoto(a) || b.changes.length - a.changes.length);
  const cards = found
    .slice(0, count)
    .map(({ image, changes }) => card(changeScene(image, changes), (mark) => viewChanges(image, mark)));
  byId("changes-gallery").replaceChildren(...cards);
  byId("changes-more").hidden = found.length <= count;
  byId("changes-status").textContent = found.length
    ? `Showing ${cards.length} of ${counted(found.length, "image")} in this file. The other detections are faint.`
    : "No image here has such a change.";
}

function startChanges() {
  for (const filter of all("#changes select")) filter.addEventListener("change", () => showChanges());
  showMoreOn(byId("changes-more"), byId("changes-gallery"), showChanges);
  showChanges();
}
