// Not every browser opens a closed section for a link into it.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) document.getElementById(link.getAttribute("href").slice(1)).closest("details")?.setAttribute("open", "");
});

// Show the panel that has the changed selector's value, and the most of the others'. The predictor has one feature.
const selectors = [...document.querySelectorAll(".explorer select")];
const panels = [...document.querySelectorAll(".panel")].map((node) => ({ node, choice: JSON.parse(node.dataset.choice) }));
document.querySelector(".explorer").addEventListener("change", ({ target }) => {
  const countMatches = ({ choice }) => selectors.filter(({ name, value }) => choice[name] === value).length;
  const [selected] = panels
    .filter(({ choice }) => choice[target.name] === target.value)
    .sort((a, b) => countMatches(b) - countMatches(a));
  for (const panel of panels) panel.node.hidden = panel !== selected;
  for (const selector of selectors) selector.value = selected.choice[selector.name];
});
