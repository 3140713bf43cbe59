document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const playground = document.getElementById("playground");
let searching = false;
let shown = location.search;

// One search at a time, always for the form as it stands now, so a slow answer never replaces a newer one.
async function refresh() {
  for (const slider of playground.querySelectorAll("[type=range]")) {
    slider.parentElement.querySelector("output").value = slider.value;
  }
  const wanted = `?${new URLSearchParams(new FormData(playground))}`;
  if (searching || wanted === shown) return;
  searching = true;
  try {
    const page = new DOMParser().parseFromString(await (await fetch(wanted)).text(), "text/html");
    document.getElementById("result").replaceChildren(...page.getElementById("result").childNodes);
    history.replaceState(null, "", (shown = wanted));
  } finally {
    searching = false;
  }
  refresh();
}

playground?.addEventListener("input", refresh);
