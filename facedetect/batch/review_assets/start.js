// Taking up the work where the user left it.
"use strict";

function takeUpWork() {
  inputs.forEach(loadCorrections);
  lastDownload = memory.read("last download");
  $("downloads").value = memory.read("downloads") ?? (run.isWindows ? "~\\Downloads" : "~/Downloads");
  for (const [id, value] of Object.entries(memory.read("filters") ?? {})) $(id).value = value;
  listCards();
  drawSummary();

  const place = memory.read("place"), lastSeen = place && listed.find(input => input.original === place.original);
  if (lastSeen) goToCard(lastSeen);
  if (lastSeen && place.isOpen) openEditor(lastSeen, place.frame);
  addEventListener("storage", followOtherTab);
}

// The page may be open in another tab too, whose corrections this one must not overwrite.
function followOtherTab(event) {
  const input = inputs.find(input => memory.prefix + memoryName(input) === event.key);
  if (!input) return;
  loadCorrections(input);
  drawCard(input);
  drawSummary();
  if ($("editor").open) drawEditor();
}

document.body.classList.toggle("hiding", run.hides);
history.scrollRestoration = "manual";
memory.open().then(takeUpWork);
