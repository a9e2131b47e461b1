// Each model's list of labels to review, which can be searched and saved.

function startIssues(list) {
  const [header, ...lines] = data.models[list.closest("[data-model]").dataset.model].issueLines;
  const rows = all("tbody tr", list);
  const search = list.querySelector("input");
  const save = list.querySelector(".button");

  function filter() {
    const words = search.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(words);
    const shown = rows.filter((row) => !row.hidden).length;
    list.querySelector("[role=status]").textContent = `${asCount(shown)} of ${counted(rows.length, "label")}`;
    save.disabled = !shown;
  }

  function saveShown() {
    const byteOrderMark = "\ufeff"; // Without it, Excel guesses the encoding.
    const shown = lines.filter((_, at) => !rows[at].hidden);
    const href = URL.createObjectURL(new Blob([byteOrderMark, header, ...shown], { type: "text/csv" }));
    html("a", { href, download: "issues.csv" }).click();
  }

  search.addEventListener("input", filter);
  save.addEventListener("click", saveShown);
  filter();
}
