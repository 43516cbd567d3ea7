"""The pages that show photos with their masks: recovery's report, and the review. They share `viewer.*`."""

from typing import Any

import jinja2

# Distinct under the common kinds of colour blindness.
COLOURS = {"added": (0, 200, 255), "kept": (255, 225, 60), "removed": (255, 40, 140)}


def render_page(name: str, **values: Any) -> str:
    """One file of HTML with its styles and scripts inside. Users' text in `values` stays text."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    return templates.get_template(name).render(colours=COLOURS, **values)
