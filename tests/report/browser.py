"""Launch the system's Chromium in headless mode."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM_PATH = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The minimum WCAG 2 contrast ratio between any element's text and its nearest non-transparent background.
MIN_CONTRAST_SCRIPT = """() => {
    const luminance = color => color.match(/[\\d.]+/g).slice(0, 3)
        .map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    const background = e => getComputedStyle(e).backgroundColor;
    const effectiveBackground = e =>
        background(e) === 'rgba(0, 0, 0, 0)' ? effectiveBackground(e.parentElement) : background(e);
    return Math.min(...[...document.body.querySelectorAll('*')]
        .filter(e => [...e.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim()))
        .map(e => luminance(getComputedStyle(e).color) / luminance(effectiveBackground(e)))
        .map(ratio => Math.max(ratio, 1 / ratio)));
}"""


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=OFFLINE_FLAGS)
        yield browser
        browser.close()
