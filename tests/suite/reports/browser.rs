//! The HTML page in Chromium.

use std::process::Command;

use serde_json::Value;

use super::hostile::HOSTILE;
use super::{render, sample_saying};
use crate::support::Project;

/// The report may run no script, so this page frames it and describes what the browser made of it.
const INSPECTOR: &str = r##"<iframe src="report.html" width="420" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const brightness = (property) => +getComputedStyle(page.body)[property].match(/\d+/)[0];
  document.body.textContent = "FACTS" + JSON.stringify({
    darkOnLight: brightness("color") < brightness("backgroundColor"),
    injected: all("script, img").length,
    shownAsText: page.body.innerText.includes("<script>alert(1)"),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    deadLinks: all("a:not([rel])").filter((link) => !page.getElementById(link.hash.slice(1))).length,
    openFindings: all("details[open]").length,
    bars: all(".bar span").filter((bar) => bar.offsetWidth > 0).length,
  }) + "FACTS";
};
</script>"##;

#[test]
#[ignore = "needs chromium"]
fn the_page_is_inert_and_fits_a_phone_in_light_and_dark() {
    let project = Project::new();
    project.write("report.html", render(&sample_saying(HOSTILE), "html"));
    let inspector = project.write("inspector.html", INSPECTOR);
    for (scheme, light) in [(1, true), (0, false)] {
        let mut chromium = Command::new("chromium");
        chromium
            .args([
                "--headless",
                "--disable-gpu",
                "--no-first-run",
                "--dump-dom",
            ])
            .args([
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
            ])
            .args([
                "--host-resolver-rules=MAP * ~NOTFOUND",
                "--allow-file-access-from-files",
            ])
            .arg(format!("--blink-settings=preferredColorScheme={scheme}"))
            .arg(format!(
                "--user-data-dir={}/profile-{scheme}",
                project.root().display()
            ));
        if rustix::process::geteuid().is_root() {
            chromium.arg("--no-sandbox");
        }
        let output = chromium
            .arg(&inspector)
            .output()
            .expect("chromium is on PATH");
        let dom = String::from_utf8_lossy(&output.stdout);
        let facts = dom
            .split("FACTS")
            .nth(1)
            .and_then(|json| serde_json::from_str::<Value>(json).ok());
        let expected = serde_json::json!({
            "darkOnLight": light, "injected": 0, "shownAsText": true, "overflows": false,
            "deadLinks": 0, "openFindings": 3, "bars": 8,
        });
        assert_eq!(
            facts,
            Some(expected),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
