(() => {
  "use strict";

  const VIOLATIONS_PER_PAGE = 10;
  const HEAT_MAP_ROWS = 12;
  const section = document.querySelector("#violations");
  const form = section.querySelector("form");
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const violations = [...section.querySelectorAll("article")].map((card) => ({
    card,
    text: fold([...card.querySelectorAll("[data-search]")].map((part) => part.textContent).join("\n")),
  }));
  let limit = VIOLATIONS_PER_PAGE;
  let cell = null; // the heat map's cell that was chosen, as data fields to match

  const matches = (card, fields) => Object.entries(fields).every(([name, value]) => card.dataset[name] === value);

  function showViolations() {
    const words = fold(form.elements.words.value).split(/\s+/).filter(Boolean);
    const chosen = [...form.querySelectorAll("select")].filter((select) => select.value);
    const fields = cell ?? Object.fromEntries(chosen.map((select) => [select.name, select.value]));
    let found = 0;
    for (const { card, text } of violations) {
      const wanted = matches(card, fields) && words.every((word) => text.includes(word));
      found += wanted;
      card.hidden = !wanted || found > limit;
    }
    const filtered = words.length > 0 || Object.keys(fields).length > 0;
    const shown = Math.min(found, limit);
    const scope = cell ? ` for input ${cell.input} and ${cell.perturbation}` : filtered ? " that match" : "";
    form.querySelector("output").value = found ? `Showing ${shown} of ${found}${scope}.` : "No violation matches.";
    form.querySelector("[type=reset]").hidden = !filtered;
    const more = section.querySelector(".more");
    more.hidden = shown === found;
    more.textContent = `Show ${Math.min(found - shown, limit)} more`;
  }

  function startOver(chosenCell = null) {
    cell = chosenCell;
    limit = VIOLATIONS_PER_PAGE;
    showViolations();
  }

  function clearForm() {
    for (const control of form.querySelectorAll("input, select")) control.value = "";
  }

  function linkCell(element, fields) {
    const open = () => {
      clearForm();
      startOver(fields);
      section.scrollIntoView();
      form.querySelector("[type=reset]").focus({ preventScroll: true });
    };
    Object.assign(element, { tabIndex: 0, title: `${fields.perturbation}: show this violation`, onclick: open });
    element.addEventListener("keyup", (event) => event.key === "Enter" && open());
    element.classList.add("linked");
  }

  function setUpHeatMap(table) {
    const header = table.tHead.rows[0].cells;
    for (const element of table.querySelectorAll(".violated")) {
      const fields = {
        attribute: table.dataset.attribute,
        input: element.parentElement.dataset.input,
        perturbation: header[element.cellIndex].dataset.perturbation,
      };
      if (violations.some(({ card }) => matches(card, fields))) linkCell(element, fields);
    }
    const rest = [...table.tBodies[0].rows].slice(HEAT_MAP_ROWS);
    const more = table.closest("section").querySelector(".more");
    const showRest = (shown) => {
      for (const row of rest) row.hidden = !shown;
      more.hidden = shown;
    };
    more.textContent = `Show ${rest.length} more`;
    more.addEventListener("click", () => showRest(true));
    showRest(rest.length === 0);
  }

  async function copyCommand(button) {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // the browser refused, so the reader copies the selection
    }
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches(".unfold")) target.remove();
    if (target.matches(".copy")) copyCommand(target);
  });
  document.querySelectorAll(".heat").forEach(setUpHeatMap);
  if (!form) return;

  form.hidden = false;
  form.addEventListener("input", () => startOver());
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    clearForm();
    startOver();
  });
  section.querySelector(".more").addEventListener("click", () => {
    limit *= 2;
    showViolations();
  });
  showViolations();
})();
