// Small tools that the other scripts share, and the data that the run wrote into the page.
"use strict";

const $ = id => document.getElementById(id);
const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const blocks = kind => [...document.querySelectorAll(`script.${kind}`)].map(block => JSON.parse(block.textContent));

const [run] = blocks("run");
// A file that the command listed twice is shown once.
const inputs = [...new Map(blocks("input").map(input => [input.original ?? input.name, input])).values()];

// Append an element. `text` is never read as markup.
function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const element = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// The 32-bit FNV-1a hash, in hexadecimal.
function hash(text) {
  let value = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return (value >>> 0).toString(16).padStart(8, "0");
}

// Seconds as 1:05.20.
function clock(seconds) {
  const hundredths = Math.round(seconds * 100);
  return `${Math.floor(hundredths / 6000)}:${(hundredths % 6000 / 100).toFixed(2).padStart(5, "0")}`;
}

// What the browser keeps for this page across reloads. Chromium has one store for all local files, hence the prefix.
const memory = {
  prefix: `facedetect ${location.pathname} `,
  hasFailed: false,
  // Wait for this before all else. Chromium may get a page's request for localStorage before it has registered the
  // page, and then silently gives it an empty store that saves nothing. It answers IndexedDB only after registering.
  async open() {
    try {
      await indexedDB.databases();
    } catch {
      // Whether localStorage is switched off too shows when it is read.
    }
  },
  read(name) {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + name));
    } catch {
      this.hasFailed = true;
      return null;
    }
  },
  write(name, value) {
    try {
      localStorage.setItem(this.prefix + name, JSON.stringify(value));
    } catch {
      this.hasFailed = true;
    }
  },
};
