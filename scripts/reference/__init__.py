"""The parts of the manual that come from the code: its tables, and the JSON Schemas."""

from pathlib import Path

from . import pages, schemas

ROOT = Path(__file__).resolve().parents[2]


def current_files(root: Path = ROOT) -> dict[Path, str]:
    """What each page and each schema should hold."""
    files = {
        path: pages.refreshed(path.read_text("utf-8")) for path in sorted(root.glob("docs/*.md"))
    }
    meanings = schemas.present_meanings(root / "schemas")
    for name, on_page in pages.meanings(files.values()).items():
        meanings[name] = meanings.get(name, {}) | on_page
    for name, text in schemas.all_schemas(meanings).items():
        files[root / "schemas" / name] = text
    return files
