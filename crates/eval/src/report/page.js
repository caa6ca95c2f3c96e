// The slider visits every timestep that some run kept. A run shows the latest that it has reached.
const slider = document.querySelector("#step");
if (slider) {
  const runs = [...document.querySelectorAll("[data-timesteps]")].map((run) => [run, JSON.parse(run.dataset.timesteps)]);
  const stops = [...new Set(runs.flatMap(([, timesteps]) => timesteps))].sort((left, right) => right - left);
  const show = () => {
    const timestep = stops[slider.value];
    document.querySelector("output").value = `t = ${timestep}`;
    for (const [run, timesteps] of runs) {
      const step = Math.max(0, timesteps.findLastIndex((own) => own >= timestep));
      run.style.setProperty("--step", step);
      run.querySelectorAll(".step").forEach((path, index) => (path.style.display = index === step ? "" : "none"));
      run.querySelector("small").textContent = timesteps[step] === timestep ? "" : `at t = ${timesteps[step]}`;
    }
  };
  slider.max = stops.length - 1;
  slider.value = slider.max;
  slider.addEventListener("input", show);
  show();
}

// Rows without the figure go last, whichever way the rest are sorted.
const headings = document.querySelectorAll("thead th");
const body = document.querySelector("tbody");
headings.forEach((heading, column) =>
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach((other) => (other.ariaSort = null));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const order = (left, right) => {
      if (column === 0) return sign * left.textContent.localeCompare(right.textContent, "en", { numeric: true });
      const [first, second] = [left, right].map((cell) => Number(cell.dataset.value));
      return isNaN(first) - isNaN(second) || sign * (first - second);
    };
    body.append(...[...body.rows].sort((left, right) => order(left.cells[column], right.cells[column])));
  }),
);
