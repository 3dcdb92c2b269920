"""One self-contained HTML page about a transcript."""

from asyncsim.report.page import write_report

__all__ = ["write_report"]
