"""Makes docs/report.png from a real finding. Run it with .venv/bin/python, after `make lint`."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BROWSER = ["chromium-headless-shell", "--no-sandbox", "--disable-gpu", "--hide-scrollbars"]


def take_picture(page: Path, picture: Path) -> None:
    size = ["--window-size=1240,1040"]
    subprocess.run([*BROWSER, *size, f"--screenshot={picture}", page.as_uri()], check=True)


def main() -> None:
    mold = ROOT / ".tools" / "bin" / "mold-2.40.4"
    run = ["run", "--linker", str(mold), "--only", "partial-link-groups"]
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run([sys.executable, "-m", "linkdet", *run], cwd=folder).returncode != 1:
            sys.exit("the run had no finding, so there is nothing to show")
        take_picture(Path(folder, "linkdet-out", "report.html"), ROOT / "docs" / "report.png")


if __name__ == "__main__":
    main()
