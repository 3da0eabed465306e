"""Results as JUnit XML, which continuous-integration servers show as tests."""

import dataclasses
import io
from collections.abc import Iterable, Mapping

import junitparser

from adv_envs.scenes.formats.xml_writing import xml_text


@dataclasses.dataclass(frozen=True, slots=True)
class Check:
    """One test.

    Attributes:
        name: Its name within its group.
        failure: Why it failed, or None.
        skipped: Why it does not count, or None. A failure outranks it.
    """

    name: str
    failure: str | None = None
    skipped: str | None = None


def junit_xml(name: str, groups: Mapping[str, Iterable[Check]]) -> bytes:
    """Return a file that has a test suite for each group. Characters that XML cannot hold become "?"."""
    document = junitparser.JUnitXml(xml_text(name))
    for group, checks in groups.items():
        suite = junitparser.TestSuite(xml_text(group))
        suite.add_testcases([_test_case(check, suite.name) for check in checks])
        document.append(suite)
    document.update_statistics()
    content = io.BytesIO()
    document.write(content)
    return content.getvalue()


def _test_case(check: Check, group: str | None) -> junitparser.TestCase:
    case = junitparser.TestCase(xml_text(check.name), classname=group)
    if check.failure is not None:
        case.result = [junitparser.Failure(xml_text(check.failure))]
    elif check.skipped is not None:
        case.result = [junitparser.Skipped(xml_text(check.skipped))]
    return case
