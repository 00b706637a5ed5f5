// Downloading the faces file, and the command that applies it.
//
// A page is not told whether a download was saved, or under what name. So a correction counts as pending until a run
// has applied it. The file is named after its faces: if the browser adds "(1)", the first file holds the same ones.
"use strict";

const fileName = () => `faces-${hash(inputs.map(input => `${input.name} ${input.signature}`).join())}.json`;
let lastDownload = null;

function quoted(word) {
  if (run.isWindows) return /^[\w\\-]+$/.test(word) ? word : `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
  if (/^[\w./=:,+-]+$/.test(word)) return word;
  // Python gives each byte of a name that is not UTF-8 as a lone surrogate, which cannot be pasted.
  const byte = surrogate => `'$'\\x${(surrogate.charCodeAt(0) & 0xff).toString(16)}''`;
  return `'${word.replaceAll("'", "'\\''").replace(/[\udc80-\udcff]/gu, byte)}'`;
}

function nextCommand() {
  const folder = $("downloads").value.trim().replace(/^~/, () => run.home).replace(/[\\/]$/, "");
  const file = [folder || ".", fileName()].join(run.isWindows ? "\\" : "/");
  const names = inputs.map(input => input.name.replace(/^-/, "./-"));
  const piped = run.rerun.includes("--files-from=-") ? ["--files-from=-", "--null"] : [];  // a list that is gone by now
  const words = [...run.rerun.filter(word => !piped.includes(word)), ...(piped.length ? names : [])];
  const goToFolder = `${run.isWindows ? "Set-Location -LiteralPath" : "cd"} ${quoted(run.folder)}`;
  return `${goToFolder}\ndetect-faces ${["--faces", file, ...words].map(quoted).join(" ")}`;
}

function save() {
  const lines = inputs.flatMap(correctedRecords).map(record => JSON.stringify(record));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["[\n", lines.join(",\n"), "\n]\n"], {type: "application/json"}));
  link.download = lastDownload = fileName();
  link.click();
  memory.write("last download", lastDownload);
  $("file-name").textContent = lastDownload;
  $("command").textContent = nextCommand();
  $("apply").showModal();
  drawSaving();
}

function savingStatus() {
  const count = inputs.filter(input => input.isPending).length;
  if (!count) return ["sure", inputs.some(hasCorrections) ? "All corrections are applied" : ""];
  const pending = `${counted(count, "corrected file")} not applied yet`;
  if (memory.hasFailed) return ["drop", `${pending}. This browser cannot keep corrections: save and apply them before you leave`];
  return ["weak", `${pending}: ${lastDownload === fileName() ? `run the command with ${lastDownload}` : "save, then run the command"}`];
}

function drawSaving() {
  const [colour, text] = savingStatus();
  for (const line of document.querySelectorAll(".saving")) {
    Object.assign(line, {className: `saving ${colour}`, textContent: text});
  }
}

for (const button of document.querySelectorAll(".save")) button.onclick = save;
$("shell").textContent = run.isWindows ? "PowerShell" : "a terminal";
$("downloads").oninput = () => {
  memory.write("downloads", $("downloads").value);
  $("command").textContent = nextCommand();
};
$("copy").onclick = () => {
  getSelection().selectAllChildren($("command"));
  navigator.clipboard.writeText($("command").textContent);
};
addEventListener("beforeunload", event => {
  if (memory.hasFailed && inputs.some(input => input.isPending)) event.preventDefault();
});
