"use strict";

for (const list of document.querySelectorAll(".scenarios")) {
  const controls = list.querySelector(".controls");
  const search = controls.querySelector("[type=search]");
  const expander = controls.querySelector("button");
  const rows = [...list.querySelectorAll(".scenario")];
  const shown = () => rows.filter((row) => !row.hidden);
  const allOpen = () => shown().length > 0 && shown().every((row) => row.open);

  const mentions = (row, wanted) =>
    [...row.querySelectorAll(".name, .text, .checks")].some((part) =>
      part.textContent.toLowerCase().includes(wanted),
    );

  const labelExpander = () => {
    expander.textContent = allOpen() ? "Collapse all" : "Expand all";
  };

  const filter = () => {
    const group = controls.querySelector(":checked").value;
    const wanted = search.value.trim().toLowerCase();
    for (const row of rows) {
      const inGroup = row.dataset.groups.split(" ").includes(group);
      row.hidden = !inGroup || (wanted !== "" && !mentions(row, wanted));
    }
    list.querySelector("[role=status]").textContent =
      `Showing ${shown().length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}.`;
    labelExpander();
  };

  controls.addEventListener("input", filter);
  expander.addEventListener("click", () => {
    const open = !allOpen();
    for (const row of shown()) row.open = open;
    labelExpander();
  });
  // A row opens only after its click. Its toggle event would do, but "Expand all" fires thousands.
  list.addEventListener("click", () => setTimeout(labelExpander));
  controls.hidden = false;
  filter();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.type === "search") return;
  let next;
  if (event.key === "/") {
    next = (event.target.closest(".suite") ?? document).querySelector("[type=search]");
  } else if (event.key === "j" || event.key === "k") {
    const stops = [...document.querySelectorAll(".scenario:not([hidden]) > summary")];
    const here = stops.indexOf(event.target.closest(".scenario")?.firstElementChild);
    next = stops[here < 0 ? 0 : here + (event.key === "j" ? 1 : -1)];
  }
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
