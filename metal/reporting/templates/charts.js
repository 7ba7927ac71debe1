(() => {
  "use strict";

  const config = { displayModeBar: false, responsive: true, typesetMath: false, showTips: false };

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

  function draw(chart) {
    const { data, layout } = themed(chart.querySelector("script").textContent);
    const plot = chart.querySelector(".plot") ?? chart.appendChild(document.createElement("div"));
    plot.classList.add("plot");
    plot.style.height = `${layout.height}px`;
    if (plot.clientWidth < 480) layout.font.size = 11;
    return Plotly.react(plot, data, layout, config);
  }

  async function drawAll() {
    await Promise.all([...document.querySelectorAll(".chart")].map(draw));
    document.body.dataset.drawn = "";
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  drawAll();
})();
