"""Write the summary of a run as a JUnit file and as a page. In both, an answer stays text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from promptkit.answers.arms import SELECTED

Summary = Mapping[str, Any]

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def first_failure(row: Summary) -> Summary | None:
    """Of a case's runs with the selected skills. A wrong answer says more than an error does."""
    failed = [run for run in row["arms"][SELECTED] if not run["passed"]]
    return min(failed, key=lambda run: run["cause"] == "error", default=None)


def junit_xml(summary: Summary) -> str:
    suite = Element("testsuite", name="promptkit answers")

    def add(place: str, name: str) -> Element:
        file = place.rpartition(":")[0] or place
        return SubElement(suite, "testcase", classname=file, name=f"{place}: {name[:200]}")

    for row in summary["results"]:
        case = add(row["place"], row["query"])
        if run := first_failure(row):
            kind = "error" if run["cause"] == "error" else "failure"
            failure = SubElement(case, kind, type=run["cause"], message=run["failures"][0])
            failure.text = "\n".join([*run["failures"], run["explanation"], "", run["text"]])
    for key, kind in (("skipped", "skipped"), ("problems", "error")):
        for remark in summary[key]:
            SubElement(add(remark["place"], "not run"), kind, message=remark["message"])
    suite.set("tests", str(len(suite)))
    for attribute, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    top = Element("testsuites", suite.attrib)
    top.append(suite)
    text = _NOT_IN_XML.sub("\ufffd", tostring(top, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def html_page(summary: Summary) -> str:
    from jinja2 import Environment, StrictUndefined

    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(source).render(summary=summary)
