// The table of classes, which sorts and filters, and the curves of the classes that it shows.

const classTable = byId("class-table");
const classRows = all("tbody tr", classTable);
const classOf = (row) => Number(row.dataset.index);
const classOrder = { column: 1, isDescending: true };

function sortClasses() {
  const { column, isDescending } = classOrder;
  const sign = isDescending ? -1 : 1;
  const byName = (a, b) => sign * data.classes[classOf(a)].name.localeCompare(data.classes[classOf(b)].name);
  const byValue = (a, b) => {
    const [first, second] = [a, b].map((row) => row.cells[column].dataset.value);
    return first && second ? sign * (first - second) : !first - !second; // What is undefined comes last, either way.
  };
  classTable.tBodies[0].append(...[...classRows].sort(column ? byValue : byName));
  for (const header of classTable.tHead.rows[0].cells) {
    if (header.cellIndex === column) header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    else header.removeAttribute("aria-sort");
  }
}

function filterClasses() {
  const words = byId("class-filter").value.trim().toLowerCase();
  const fewest = byId("class-enough").checked ? data.few : 0;
  for (const row of classRows) {
    const { name, objects } = data.classes[classOf(row)];
    row.hidden = objects < fewest || !name.toLowerCase().includes(words);
  }
  const shown = classRows.filter((row) => !row.hidden).length;
  byId("class-status").textContent = `${asCount(shown)} of ${counted(classRows.length, "class", "classes")}`;
  classChart.draw();
}

function showClassCounts(step, text) {
  for (const row of classRows) showCounts(row, countsAt(step, [classOf(row)]));
  byId("class-threshold").textContent = text;
  if (classRows[0]?.cells[classOrder.column].dataset.count) sortClasses();
}

function precisionLine(name, precision, style, remark) {
  const points = precision.map((value, at) => [at / (precision.length - 1), value]);
  const detail = (at) => `${remark}Precision ${asScore(points[at][1])} at recall ${asScore(points[at][0], 2)}.`;
  return { name, points, style, detail };
}

const classChart = new Chart("class-chart", "Recall", "Precision", () => {
  const model = currentModel();
  const shown = classRows.filter((row) => !row.hidden).map(classOf).filter((at) => data.classes[at].objects);
  const classes = shown.map((at) => {
    const { name, objects } = data.classes[at];
    const remark = `AP ${asScore(model.ap[at])}, ${counted(objects, "object")}. `;
    return { ...precisionLine(name, model.precision[at], "", remark), isThin: true };
  });
  const means = data.models.map(({ name, meanAp, meanPrecision }, at) =>
    precisionLine(`${name}: AP ${asScore(meanAp)}`, meanPrecision, modelStyle(at), ""),
  );
  return { lines: [...classes, ...means] };
});

for (const button of all(".sort", classTable)) {
  button.addEventListener("click", () => {
    const column = button.parentElement.cellIndex;
    classOrder.isDescending = column === classOrder.column ? !classOrder.isDescending : column > 0;
    classOrder.column = column;
    sortClasses();
  });
}
byId("class-filter").addEventListener("input", filterClasses);
byId("class-enough").addEventListener("change", filterClasses);
