// What is shown, kept after the # of the page's address, so that links, reloading and Back work.
const address = (() => {
  const MOST_WRITES_A_SECOND = 8; // Browsers ignore a page that writes its history too often.
  const parse = () => new URLSearchParams(location.hash.slice(1));
  let state = parse(),
    writes = [],
    waiting = null;

  function write(isStep) {
    clearTimeout(waiting);
    if (`${state}` === `${parse()}`) return;
    writes = writes.filter((time) => performance.now() - time < 1000);
    if (writes.length >= MOST_WRITES_A_SECOND) {
      waiting = setTimeout(write, 150, isStep);
      return;
    }
    writes.push(performance.now());
    history[isStep ? "pushState" : "replaceState"](null, "", `#${state}`);
  }

  // An empty value leaves the address. Back returns to before a step.
  function set(changes, isStep = false) {
    for (const [name, value] of Object.entries(changes)) {
      if ((value ?? "") === "") state.delete(name);
      else state.set(name, value);
    }
    write(isStep);
  }

  function onChange(listener) {
    addEventListener("popstate", () => {
      clearTimeout(waiting);
      state = parse();
      listener();
    });
  }

  return { get: (name) => state.get(name) ?? "", set, onChange };
})();
