// Starting the page, and switching between its models.

function showModel(at) {
  state.model = at;
  for (const part of all("[data-model]")) part.hidden = Number(part.dataset.model) !== at;
  resetSlider();
  filterClasses();
  calibrationChart.draw();
  if (data.images.length) showGallery(imagesShown);
}

for (const radio of all("input[name=model]")) radio.addEventListener("change", () => showModel(Number(radio.value)));
if (data.images.length) {
  startViewer();
  startGallery();
}
if (byId("changes")) startChanges();
all(".issues").forEach(startIssues);
sortClasses();
showModel(0);
startAddress();
document.body.dataset.ready = "";
