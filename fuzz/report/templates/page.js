for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", async () => {
    const issue = button.closest("details").querySelector("textarea");
    try {
      await navigator.clipboard.writeText(issue.value);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that are served over plain HTTP.
      issue.hidden = false;
      issue.select();
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    }
  });
}
