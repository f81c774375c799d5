"""A review in words. Whatever a contract, a file name or a model says goes through `text` or `code`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .analysis import Analysis, Comment
from .clauses import tidy
from .rules import Risk
from .scoring import Assessment, Finding

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
SHOWN = 12
"""How many findings, and how many comments, an approval request shows. The report has all of them."""


@dataclass(frozen=True)
class Review:
    contract: str
    version: str
    assessment: Assessment
    analyses: list[Analysis]
    """One for each time that a model read this version."""

    @property
    def comments(self) -> list[Comment]:
        every = {comment: None for each in self.analyses for comment in each.comments}
        return sorted(every, key=lambda each: (not each.serious, each.clause))

    @property
    def risk(self) -> Risk:
        """All that a model can do to the route is to bring in a person."""
        raised = self.assessment.risk == "low" and any(each.serious for each in self.comments)
        return "medium" if raised else self.assessment.risk

    @property
    def headline(self) -> str:
        raised = ", raised from low by the model's concern" * (self.risk != self.assessment.risk)
        failed = bool(self.analyses) and not any(each.read for each in self.analyses)
        alone = ", by the rules alone, as the model gave no usable reply" * failed
        return f"{self.risk} risk{raised}, score {self.assessment.score} of 100{alone}"

    def place(self, at: int | None) -> str:
        if at is None:
            return "Missing clause"
        clause = self.assessment.clauses[at]
        return clause.label + (f", page {clause.page}" if clause.page else "")


def text(words: str) -> str:
    """For Markdown, after the start of a line: it can make no link, image, tag or emphasis."""
    return _MARKUP.sub(r"\\\g<0>", tidy(words))


def code(words: object) -> str:
    said = "".join(each if each.isprintable() else "?" for each in str(words))
    fence = "`" * (1 + max(map(len, re.findall("`+", said)), default=0))
    return f"{fence} {said} {fence}" if "`" in said else f"`{said}`"


def markdown(review: Review) -> str:
    assessment = review.assessment
    parts = [
        f"# Review of {code(review.contract)}",
        f"**{review.headline.capitalize()}.** Each rule counts once. Version {code(review.version)}.",
        "The rules find only the wording that they name. This is not legal advice.",
        "## Findings",
    ]
    for each in assessment.findings:
        parts.append(f"### {text(review.place(each.clause))}: {text(each.rule)}, {each.points} points")
        parts += _entry(each.quote, f"Why: {text(each.reason)}", each.amendment)
    parts += [] if assessment.findings else ["No rule found anything."]
    if assessment.negated:
        parts += ["## Not counted", "The contract seems to deny this wording. Check that it does."]
    for each in assessment.negated:
        parts += [f"### {text(review.place(each.clause))}: {text(each.rule)}", f"> “{text(each.quote)}”"]
    if review.analyses:
        parts += [
            "## The model's comments",
            "Each quotation was checked against its clause. The rest was not.",
        ]
    parts += [
        f"It read {each.read} of {each.passages} passages. Dropped for misquoting: {each.dropped}."
        for each in review.analyses
    ]
    for comment in review.comments:
        parts.append(f"### {text(review.place(comment.clause))}: {_severity(comment)}")
        parts += _entry(comment.quote, f"Concern: {text(comment.concern)}", comment.amendment)
    parts.append("## The clauses, as they were read")
    parts += [f"**{text(each.label)}** {text(each.text)}".strip() for each in assessment.clauses]
    return "\n\n".join(parts) + "\n"


def brief(review: Review, report: str, skipped: list[str]) -> str:
    """Plain text for an approver, who may not be at the machine that has the report."""
    findings, comments = review.assessment.findings, review.comments
    lines = [f"{tidy(review.contract)}: {review.headline}"]
    lines += [_finding(review, each) for each in findings[:SHOWN]]
    lines += [
        f"{review.place(each.clause)} (model, {_severity(each)}): {each.concern}\n    “{each.quote}”"
        for each in comments[:SHOWN]
    ]
    if more := len(findings[SHOWN:]) + len(comments[SHOWN:]):
        lines.append(f"And {more} more.")
    lines.append(f"The report, with amendments: {report}")
    return "\n".join([*lines, *(f"Skipped, and not reviewed: {tidy(each)}" for each in skipped)])


def _finding(review: Review, finding: Finding) -> str:
    quote = f"\n    “{finding.quote}”" if finding.quote else ""
    return f"{review.place(finding.clause)} ({finding.points}): {tidy(finding.reason)}{quote}"


def _entry(quote: str, remark: str, amendment: str) -> list[str]:
    quoted = [f"> “{text(quote)}”"] if quote else []
    return [*quoted, remark, *([f"Amendment: {text(amendment)}"] if amendment else [])]


def _severity(comment: Comment) -> str:
    return "serious" if comment.serious else "minor"
