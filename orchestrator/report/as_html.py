"""The report as one HTML page that loads nothing and runs nothing."""

from __future__ import annotations

from pathlib import Path

from ...state.text import one_line
from . import outline, phrases
from .chart import Chart
from .model import Report
from .sections import sections

MOST_TASKS = 300
MOST_LINES = 40
MOST_NEEDS = 10


def render_html(report: Report) -> str:
    import jinja2  # Slow to import, and no other format needs it.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    tasks, tasks_left_out = outline.tasks(report, MOST_TASKS, MOST_LINES)
    return environment.get_template("page.html").render(
        report=report,
        summary=one_line(report.summary, 600),
        needs=list(outline.needs(report, MOST_NEEDS)),
        tasks=tasks,
        tasks_left_out=tasks_left_out,
        sections=sections(report, MOST_LINES),
        chart=Chart(report),
        phrases=phrases,
    )
