// The page reads without this script, which adds the filter and opens the step that a link points to.
const find = document.getElementById('find');
find.hidden = false;

function filter() {
  const words = find.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const step of document.querySelectorAll('.step')) {
    step.hidden = !words.every((word) => step.dataset.find.toLowerCase().includes(word));
  }
  for (const fold of document.querySelectorAll('.fold')) {
    fold.open = words.length > 0;
    fold.firstElementChild.hidden = fold.open;
  }
}

function reveal(hash) {
  const step = document.getElementById(hash.slice(1));
  if (!step) return;
  find.value = '';
  filter();
  for (let open = step.closest('details'); open; open = open.parentElement.closest('details')) open.open = true;
  step.scrollIntoView();
}

find.addEventListener('input', filter);
addEventListener('click', ({ target }) => reveal(target.closest('a')?.getAttribute('href') ?? ''));
reveal(location.hash);
