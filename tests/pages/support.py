"""What the tests of the pages read from a browser."""

import re
import shlex

MARKUP = "</script><img src=x onerror=\"document.title='run'\">{{ 7 * 7 }} &amp; \u6f22"
BLUE, GREEN, RED = (0x25, 0x83, 0xF5), (0x10, 0xB3, 0x94), (0xEE, 0x3B, 0x30)  # The policy, its rival and the other.

_CENTRE = """([canvas, colour]) => {
  const { width, height } = canvas, pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
  const has = (x, y) => colour.every((value, channel) => pixels[4 * (y * width + x) + channel] === value);
  const sum = [0, 0];
  let count = 0;
  for (let y = 0; y < height - 6; y += 2) {
    for (let x = 0; x < width - 6; x += 2) {
      if (!(has(x, y) && has(x + 6, y) && has(x, y + 6) && has(x + 6, y + 6))) continue;
      [sum[0], sum[1], count] = [sum[0] + x, sum[1] + y, count + 1];
    }
  }
  return count ? [sum[0] / count / width, sum[1] / count / height, count] : null;
}"""


def patch_of(page, selector, colour):
    """Return the centre of a canvas's patches of a colour as shares of its size, and their area, or None.

    Lines are too thin to count.
    """
    return page.evaluate(_CENTRE, [page.query_selector(selector), colour])


def command_in(page, selector):
    """Return the words that a shell makes of the command in an element."""
    return shlex.split(page.locator(f"{selector} .command code").text_content())


def wait_for_title(page, start):
    page.locator("#player[open] #title", has_text=re.compile(f"^{re.escape(start)}")).wait_for()


def assert_fits(page):
    """Neither the page nor its player scrolls sideways."""
    widths = "[document.documentElement, document.getElementById('player')].map(e => e.scrollWidth - e.clientWidth)"
    assert page.evaluate(widths) == [0, 0]
