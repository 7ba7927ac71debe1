(() => {
  "use strict";

  const config = { displayModeBar: false, typesetMath: false, showTips: false };

  // Figures name their colours by CSS variable, which plotly cannot read.
  function themed(json) {
    const style = getComputedStyle(document.body);
    const colour = (name) => style.getPropertyValue(name).trim();
    const figure = JSON.parse(json, (key, value) => {
      if (key === "colorscale") return value.map(([stop, name]) => [stop, colour(name)]);
      return key.endsWith("color") ? colour(value) : value;
    });
    figure.layout.font.family = style.fontFamily;
    return figure;
  }

  async function draw(chart) {
    const { data, layout } = themed(chart.querySelector("script").textContent);
    const plot = chart.querySelector(".plot") ?? chart.appendChild(document.createElement("div"));
    plot.classList.add("plot");
    if (plot.clientWidth < 480) layout.font.size = 11;
    await Plotly.react(plot, data, { ...layout, width: plot.clientWidth }, config);
    // A legend that wraps would take its room from the plot.
    const legend = plot.querySelector(".legend .bg");
    if (legend) await Plotly.relayout(plot, { height: layout.height + legend.getBoundingClientRect().height });
  }

  async function drawAll() {
    await Promise.all([...document.querySelectorAll(".chart")].map(draw));
    document.body.dataset.drawn = "";
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  let width = document.body.clientWidth;
  let pending;
  addEventListener("resize", () => {
    if (width === document.body.clientWidth) return;
    width = document.body.clientWidth;
    clearTimeout(pending);
    pending = setTimeout(drawAll, 150);
  });
  drawAll();
})();
