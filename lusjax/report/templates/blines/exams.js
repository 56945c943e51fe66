// The chart of the chosen clip's exam, the list of patients, and the sheet that is printed.
(() => {
  if (!data.exams.length) return;
  const copyOf = (id) => byId(id).content.cloneNode(true);
  const bySource = new Map(data.rows.map((row) => [row.source, row]));
  const wordsOf = (exam) => `${exam.title}\n${exam.name}`;
  let shown = null;

  function showExam(number) {
    if (number !== shown) byId("exam").replaceChildren(copyOf(`exam-${number}`));
    shown = number;
    const row = report.chosen();
    markOnly(byId("exam"), row?.exam === number ? `[data-zone="${row.zone}"]` : null);
    markOnly(byId("patients"), `[data-exam="${number}"]`);
  }

  function markOnly(parent, selector) {
    parent.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (selector) parent.querySelector(selector)?.setAttribute("aria-current", "true");
  }

  // The list is made only while it is looked at, so that a large study opens quickly.
  function listPatients() {
    if (document.body.dataset.showing !== "exams") return byId("patients").replaceChildren();
    const courses = new Set(table.matching(data.exams, wordsOf).map((exam) => exam.course));
    const nothing = element("p", {}, `No exam matches “${address.get("filter")}”.`);
    byId("patients").replaceChildren(
      ...(courses.size ? [...courses].map((n) => copyOf(`course-${n}`)) : [nothing]),
    );
    markOnly(byId("patients"), `[data-exam="${shown}"]`);
  }

  function prepareSheet() {
    const { course, hasOtherVisits } = data.exams[shown];
    byId("sheet").replaceChildren(copyOf(`exam-${shown}`), hasOtherVisits ? copyOf(`course-${course}`) : "");
    markOnly(byId("sheet"), `[data-exam="${shown}"]`);
  }

  report.on("chosen", (row) => showExam(row.exam ?? shown ?? 0));
  report.on("tab", (tab) => {
    listPatients();
    const printsExam = ["files", "exams"].includes(tab) && table.look.showsMachine();
    document.body.classList.toggle("prints-exam", printsExam);
  });
  report.on("filtered", listPatients);
  report.on("printing", prepareSheet);
  byId("exam").onclick = ({ target }) => {
    if (target.matches(".print")) print();
    else report.choose(bySource.get(target.closest("[data-open]")?.dataset.open));
  };
  byId("patients").onclick = ({ target }) => {
    const number = Number(target.closest("[data-exam]")?.dataset.exam);
    if (Number.isNaN(number)) return;
    report.choose(data.rows.find((row) => row.exam === number));
    showExam(number);
  };
})();
