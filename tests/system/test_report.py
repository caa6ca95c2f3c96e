"""Opens reports in headless Chromium, with no network."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import Keys

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    """Opens a report alone, as a colleague would get it."""

    def show(folder):
        browser.set_window_size(1300, 900)
        browser.get(shutil.copy(folder / "report.html", tmp_path / "sent.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield show
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth > 0)")
    browser.set_window_size(500, 900)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []


def test_the_slider_changes_the_predictions_and_not_the_nearest_images(tweedie, page):
    find = page(tweedie())
    sample, nearest = find(".strip[data-timesteps] .tile")[:2]
    before = sample.screenshot_as_png, nearest.screenshot_as_png
    assert find("output")[0].text == "t = 0"
    find("#step")[0].send_keys(Keys.HOME, Keys.RIGHT)
    assert find("output")[0].text == "t = 800"
    assert sample.screenshot_as_png != before[0]
    assert nearest.screenshot_as_png == before[1]


def test_the_slider_moves_points(tweedie, page):
    find = page(tweedie("optimal/two_gaussians", "grid.sampling.num_inference_steps=[4,20]"))
    before = find(".scatters svg")[0].screenshot_as_png
    find("#step")[0].send_keys(Keys.HOME)
    assert find(".scatters svg")[0].screenshot_as_png != before
    assert [caption.text for caption in find(".scatters small")] == ["at t = 750", ""]


def test_the_table_sorts_by_number_with_failed_runs_last(tweedie, page):
    sweep = ["model.name=ls", "metrics.baseline=wiener", "grid.model.params.patch_size=[9,4,3,27,5]"]
    find = page(tweedie(*sweep, status=1))
    column = [heading.text for heading in find("thead th")].index("r2 vs wiener")
    for descending in [False, True]:
        find("thead button")[column].click()
        *cells, last = [cell.text for cell in find(f"tbody td:nth-child({column + 1})")]
        figures = [float(cell.split()[0]) for cell in cells]
        assert (figures, last) == (sorted(set(figures), reverse=descending), "failed")
    find("thead button")[0].click()
    assert [name.text for name in find("tbody th")] == [f"patch_size={size}" for size in [3, 4, 5, 9, 27]]
    assert "must be odd" in find(".failure")[0].text


def test_names_and_tags_stay_text(tweedie, page, tmp_path, awkward):
    names = [*awkward, "</style></script><script>console.error(1)</script>", "a\u0007&b"]
    config = {
        "experiment": {"name": "<i>", "tags": names},
        "metrics": {"baseline": "wiener", "sensitivity": {"timesteps": [500], "num_examples": 1}},
        "dataset": {"subset_size": 100},
        "variants": [{"name": name} for name in names],
    }
    (tmp_path / "names.yaml").write_text(json.dumps(config))
    find = page(tweedie("names.yaml"))
    for selector in ["tbody th", ".tag"]:
        assert [one.get_attribute("textContent") for one in find(selector)] == names
    assert (len(find("i")), len(find("script")), len(find("img[alt='sensitivity.png']"))) == (0, 1, 1)
