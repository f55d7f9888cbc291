// Cards beyond the first wait as text, already escaped, until they are asked for.
const cards = document.getElementById("cards"), find = document.getElementById("find"), more = document.getElementById("more");
const waiting = new Map([...cards.querySelectorAll("script")].map((each) => [each.dataset.id, each]));

function reveal(id) {
  const held = waiting.get(id);
  if (held) held.outerHTML = held.textContent;
  waiting.delete(id);
}

function filter(extra) {
  const text = find.value.trim().toLowerCase(), matches = (name) => name.toLowerCase().includes(text);
  const wanted = [...waiting].filter(([, each]) => matches(each.dataset.tree));
  wanted.slice(0, extra).forEach(([id]) => reveal(id));
  more.hidden = wanted.length <= extra;
  for (const card of cards.querySelectorAll("article")) card.hidden = !matches(card.querySelector("bdi").textContent);
}

function follow() {
  const id = location.hash.slice(1);
  if (!/^t\d+$/.test(id)) return;
  find.value = "";
  reveal(id);
  filter(0);
  location.replace("#" + id);
}

find.hidden = false;
find.addEventListener("input", () => filter(find.value ? 30 : 0));
more.addEventListener("click", () => filter(120));
addEventListener("hashchange", follow);
addEventListener("beforeprint", () => [...document.querySelectorAll("details")].slice(0, 4).forEach((each) => (each.open = true)));
filter(0);
follow();
