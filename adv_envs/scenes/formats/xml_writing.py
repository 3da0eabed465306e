"""Building and saving XML documents."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

_NOT_XML = re.compile("[^\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def add(parent: Element, path: str, /, **attributes: object) -> Element:
    """Add a chain of elements, such as "Init/Actions". The last gets the attributes and is returned."""
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    for key, value in attributes.items():
        parent.set(key, _as_text(value))
    return parent


def save(root: Element, path: Path) -> None:
    """Write a document, indented."""
    ElementTree.indent(root, " ")
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def xml_text(text: str) -> str:
    """Return text with "?" in place of each control code and each character that XML cannot hold."""
    return _NOT_XML.sub("?", text)


def _as_text(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(float(f"{value:.10g}") + 0.0)  # Adding zero turns -0.0 into 0.0.
    return xml_text(str(value))
