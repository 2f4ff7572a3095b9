"""HTML pages in one style. None has a script or fetches anything, and all that they quote is escaped."""

import jinja2

from longdoc.results import duration

LARGEST_CONFUSION = 60  # classes; beyond this a matrix cannot be read


def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("longdoc.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(score="{:.3f}".format, percent="{:.0%}".format, number="{:,}".format, duration=duration)
    templates.globals["largest_confusion"] = LARGEST_CONFUSION
    return templates
