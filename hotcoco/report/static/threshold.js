// The slider on the score, and the two charts beside it.

const slider = byId("score");
const allClasses = data.classes.map((_, at) => at);
let chosenScore = null;

function showThreshold(step, score, text) {
  chosenScore = score;
  byId("score-text").textContent = text;
  slider.setAttribute("aria-valuetext", text);
  showCounts(byId("counts"), countsAt(step, allClasses));
  showClassCounts(step, `score\u00a0≥\u00a0${text}`);
  thresholdChart.draw();
}

/** Goes back to the model's own threshold, which usually lies between two steps. Its counts come after theirs. */
function resetSlider() {
  const { steps, threshold, thresholdText } = currentModel();
  Object.assign(slider, { min: steps[0], max: steps.at(-1), step: (steps.at(-1) - steps[0]) / (steps.length - 1) });
  slider.value = threshold ?? steps[0];
  showThreshold(steps.length, threshold ?? steps[0], threshold === null ? String(steps[0]) : thresholdText);
}

const thresholdChart = new Chart("threshold-chart", "Score threshold", "Share", () => {
  const { steps } = currentModel();
  const counts = steps.map((_, step) => countsAt(step, allClasses));
  const line = (name, key, style) => {
    const points = steps.map((score, step) => [score, counts[step][key]]).filter(([, value]) => Number.isFinite(value));
    return { name, points, style, detail: (at) => `${asScore(points[at][1])} at score ≥ ${points[at][0]}` };
  };
  const own = `model-${state.model % 4}`;
  return {
    x: [steps[0], steps.at(-1)],
    guides: [[[chosenScore, 0], [chosenScore, 1]]],
    lines: [
      line("Precision", "precision", own),
      line("Recall", "recall", `${own} dashes-1`),
      line("F1", "f1", "ink dashes-2"),
    ],
  };
});

const calibrationChart = new Chart("calibration-chart", "Score", "Precision", () => ({
  guides: [[[0, 0], [1, 1]]],
  lines: data.models.map(({ name, calibration }, at) => {
    const bins = calibration.filter((bin) => bin.count);
    const detail = (index) => {
      const { count, score, precision } = bins[index];
      return `${counted(count, "detection")} with a mean score of ${asScore(score)}. Precision ${asScore(precision)}.`;
    };
    const points = bins.map((bin) => [bin.score, bin.precision]);
    return { name, points, style: modelStyle(at), hasDots: true, detail };
  }),
}));

slider.addEventListener("input", () => {
  const { steps } = currentModel();
  const step = Math.round((slider.value - slider.min) / slider.step);
  showThreshold(step, steps[step], steps[step].toFixed(2));
});
byId("score-reset").addEventListener("click", resetSlider);
