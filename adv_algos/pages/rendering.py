"""Jinja, set up for the pages."""

from typing import Any

import jinja2


def render_template(package: str, name: str, **values: Any) -> str:
    """Return a template of a package, filled in. It can use the shared templates, and all text is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"percent": percent, "counted": counted}
    return templates.get_template(name).render(values)


def percent(share: float) -> str:
    """Return a share in whole percent. Only none reads as 0%, and only all as 100%."""
    text = f"{share:.0%}"
    if text == "0%" and share > 1e-9:
        return "<1%"
    return ">99%" if text == "100%" and share < 1 - 1e-9 else text


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 scene" or "1,200 crashes"."""
    ending = "" if count == 1 else "es" if noun.endswith(("sh", "ss")) else "s"
    return f"{count:,} {noun}{ending}"
