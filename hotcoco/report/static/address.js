// The page's address holds the model, the filters and the enlarged image, as in #images?class=3&error=Cls&image=42.

const SELECTS = { error: "gallery-type", against: "changes-rival", change: "changes-kind" };

function splitAddress() {
  const [section, ...query] = location.hash.slice(1).split("?");
  return { section, choices: new URLSearchParams(query.join("?")) };
}

function writeAddress(section = splitAddress().section) {
  const choices = new URLSearchParams();
  if (state.model) choices.set("model", state.model);
  if (byId("gallery-class")?.value) choices.set("class", data.classes[byId("gallery-class").value].id);
  for (const [key, id] of Object.entries(SELECTS)) if (byId(id)?.selectedIndex > 0) choices.set(key, byId(id).value);
  if (state.viewed) choices.set(...state.viewed);
  const query = String(choices);
  try {
    history.replaceState(null, "", `#${section}${query && `?${query}`}`);
  } catch {
    // A page that is embedded in another, as in a notebook, may not change its address.
  }
}

/** Shows what the address asks for. What the page does not have is passed over. */
function readAddress() {
  const { section, choices } = splitAddress();
  for (const [key, id] of Object.entries(SELECTS)) {
    const options = [...(byId(id)?.options ?? [])];
    const option = options.find(({ value }) => value === choices.get(key)) ?? options[0];
    if (option) option.selected = true;
  }
  const radios = all("input[name=model]");
  const radio = radios.find(({ value }) => value === choices.get("model")) ?? radios[0];
  if (radio) radio.checked = true;
  showModel(Number(radio?.value ?? 0));
  if (byId("changes")) showChanges();
  if (data.images.length) {
    const classIndex = data.classes.findIndex(({ id }) => id === choices.get("class"));
    filterGallery(classIndex < 0 ? "" : String(classIndex), byId("gallery-type").value);
  }
  all("section").find(({ id }) => id === section)?.scrollIntoView();

  const imageAt = (key) => data.images.find(({ id }) => id === choices.get(key));
  if (imageAt("image")) viewErrors(imageAt("image"));
  else if (imageAt("changed") && byId("changes")) viewChanges(imageAt("changed"));
  else byId("viewer")?.close();
}

function startAddress() {
  if (location.hash.includes("?")) readAddress();
  // A link to a section leaves the choices as they are.
  addEventListener("hashchange", () => (location.hash.includes("?") ? readAddress() : writeAddress()));
  for (const control of all("select, input[name=model]")) {
    control.addEventListener("change", () => writeAddress(control.closest("section")?.id));
  }
}
