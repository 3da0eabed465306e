"""Take the manual's two pictures of a report. Run docs/tutorial.md first, and give this script its folder `found`."""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).parents[1] / "docs"


def save_picture(page: Page, element: str, last_part: str, path: Path) -> None:
    """Save a picture of an element down to one of its parts. A palette keeps the file small."""
    box, last = page.locator(element).bounding_box(), page.locator(last_part).bounding_box()
    screenshot = page.screenshot(clip=box | {"height": last["y"] + last["height"] + 4 - box["y"]})
    picture = Image.open(io.BytesIO(screenshot)).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path, help="the folder of a campaign on synthetic scenes")
    parser.add_argument("--out", type=Path, default=DOCS, help="the folder for report.png and player.png")
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 800}, offline=True)
        # A page that is opened as a file would show this machine's path in its commands.
        page.set_content((arguments.campaign / "report.html").read_text(encoding="utf-8"), wait_until="networkidle")
        save_picture(page, "body", "#first", arguments.out / "report.png")
        page.locator("#first a[data-plays]").click()
        page.locator("#marks button", has_text="Impact").click()
        save_picture(page, "#player", "#legend", arguments.out / "player.png")


if __name__ == "__main__":
    main()
