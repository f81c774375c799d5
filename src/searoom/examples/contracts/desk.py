"""The contracts on disk, the tools that work on them, and the fact that the policy routes by.

A version is a digest of a contract's place, its bytes and the rules. All that is kept about one lies in a
folder of its own, and a model's comments are only ever added to, so reviewing again cannot lower a route.
"""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import re
import threading
import uuid
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from searoom import ToolContext, ToolError, UsageError, tool
from searoom.files import read_document

from .analysis import Analysis, verified
from .clauses import split
from .markup import unmarked
from .report import Review, brief, markdown
from .rules import Rules
from .scoring import Assessment, assess

MAX_CONTRACTS = 200
MAX_BYTES = 50_000_000
MAX_CHARACTERS = 1_000_000
CHANGED = "The contract or the rules changed after the review. Review it again."


class Desk:
    def __init__(self, root: Path, rules: Rules, out: Path) -> None:
        self.root, self.rules, self.out = root, rules, out
        self.tools = [self.list_contracts, self.assess_contract, self.write_report, self.approve_contract]
        self._assessed, self._one_at_a_time = lru_cache(MAX_CONTRACTS)(self._assess), threading.Lock()

    @tool(effect="read")
    def list_contracts(self) -> dict[str, str]:
        """The name and the version of each file."""
        if not self.root.exists() or not (files := self._files()):
            raise ToolError(f"There is no file at {self.root}. Name a contract or a folder with --contract.")
        return {name: self.version(name) for name in files}

    @tool(effect="read", untrusted=True)
    async def assess_contract(self, contract: str, version: str, ctx: ToolContext) -> dict[str, Any]:
        """Split a contract into clauses and apply the rules, or say why it must be skipped."""
        try:
            review = await asyncio.to_thread(self._review, contract, version)
        except UsageError as error:
            # A run that waits has no output yet, so each approval request names what was skipped.
            await ctx.note({f"_skipped {contract}": f"{contract}: {error}"})
            return {"skipped": str(error)}
        return asdict(review.assessment)

    @tool(effect="write", idempotent=True)
    def write_report(self, contract: str, version: str, analysis: Analysis | None = None) -> dict[str, Any]:
        """Write the report, with those of the model's comments that quote the contract exactly."""
        folder, clauses = self._folder(contract, version), self._current(contract, version).assessment.clauses
        if analysis:
            kept = [each for comment in analysis.comments if (each := verified(comment, clauses))]
            record = json.dumps(asdict(replace(analysis, comments=kept)))
            _write(folder / f"analysis-{_digest(record.encode())[:12]}.json", record)
        review = self._current(contract, version)
        _write(folder / "report.md", markdown(review))
        return {
            "report": _shown(folder / "report.md"),
            "headline": review.headline,
            "approval": self._approval(review),
        }

    def _brief(self, contract: str, version: str, ctx: ToolContext) -> str:
        report = _shown(self._folder(contract, version) / "report.md")
        skipped = sorted(note for key, note in ctx.notes.items() if key.startswith("_skipped "))
        return brief(self._current(contract, version), report, skipped)

    @tool(effect="write", idempotent=True, preview=_brief)
    def approve_contract(self, contract: str, version: str, ctx: ToolContext) -> dict[str, Any]:
        """Record that this version of a contract is approved."""
        review, folder = self._current(contract, version), self._folder(contract, version)
        if not (folder / "report.md").is_file():
            raise ToolError("This version has no report. Review it again.")
        approval = self._approval(review) or {
            "contract": contract,
            "version": version,
            "risk": review.risk,
            "score": review.assessment.score,
            "by": list(ctx.approved_by),
            "at": datetime.now(UTC).isoformat(timespec="seconds"),
            "run": ctx.run_id,
        }
        _write(folder / "approval.json", json.dumps(approval, indent=2))
        return approval

    def version(self, contract: str) -> str:
        """A fact: the version that is on disk now. It is empty for a file that is gone or cannot be read."""
        path = self._files().get(contract)
        try:
            if path is None or not path.is_file() or path.stat().st_size > MAX_BYTES:
                return ""
            return _digest(os.fsencode(path), path.read_bytes(), self.rules.model_dump_json().encode())
        except OSError:
            return ""

    def risk(self, contract: str) -> str:
        """A fact: the risk of that version. It takes nothing from the call but the contract's name."""
        return self._review(contract, self.version(contract)).risk

    def _files(self) -> dict[str, Path]:
        """Every file, whatever its type, so that one which cannot be read is named and not passed over."""
        if not self.root.is_dir():
            return {self.root.name: self.root}
        found: dict[str, Path] = {}

        def add(path: Path) -> None:
            name = os.fsencode(path.relative_to(self.root).as_posix()).decode(errors="backslashreplace")
            found[name] = path
            if len(found) > MAX_CONTRACTS:
                raise ToolError(f"{self.root} has more than {MAX_CONTRACTS} files. Name a smaller folder.")

        for top, folders, names in os.walk(self.root, onerror=lambda error: add(Path(error.filename))):
            folders[:] = [each for each in folders if each[0] != "." and Path(top, each) != self.out]
            for name in [*names, *(each for each in folders if Path(top, each).is_symlink())]:
                if not name.startswith((".", "~$")):
                    add(Path(top, name))
        return dict(sorted(found.items()))

    def _assess(self, contract: str, version: str) -> Assessment:
        path = self._files()[contract]
        try:
            document = read_document(path)
        except UsageError as error:
            raise UsageError(str(error).removeprefix(f"{path}: ")) from None
        if self.version(contract) != version:
            raise UsageError("it changed while it was being read. Review it again.")
        if len(document.text) > MAX_CHARACTERS:
            raise UsageError(f"it has more than {MAX_CHARACTERS:,} characters. Split it.")
        if path.suffix.lower() in (".md", ".markdown"):
            document = unmarked(document)
        return assess(split(document), self.rules)

    def _review(self, contract: str, version: str) -> Review:
        if self.version(contract) != version:
            raise UsageError(CHANGED)
        if not version:
            raise UsageError(f"it is not a file of up to {MAX_BYTES // 10**6} MB that can be opened.")
        with self._one_at_a_time:  # A pattern's time limit counts what all threads spend.
            assessment = self._assessed(contract, version)
        kept = sorted(self._folder(contract, version).glob("analysis-*.json"))
        return Review(contract, version, assessment, [_analysis(each) for each in kept])

    def _current(self, contract: str, version: str) -> Review:
        try:
            return self._review(contract, version)
        except UsageError as error:
            raise ToolError(str(error)) from None

    def _folder(self, contract: str, version: str) -> Path:
        stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(contract).stem)[:60]
        return self.out / f"{stem}-{version[:12]}".lstrip("-")

    def _approval(self, review: Review) -> dict[str, Any] | None:
        """One that was given at a lower risk does not stand, nor does one whose record is damaged."""
        path = self._folder(review.contract, review.version) / "approval.json"
        try:
            record = TypeAdapter(dict[str, Any]).validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return None
        stands = record.get("version") == review.version and record.get("risk") == review.risk
        return record if stands else None


def _analysis(path: Path) -> Analysis:
    try:
        return TypeAdapter(Analysis).validate_json(path.read_bytes())
    except (OSError, ValidationError):
        # It may have held a serious concern, so passing over it could lower the route.
        raise UsageError(
            f"the model's comments in {_shown(path)} cannot be read. Delete that file, and review it again."
        ) from None


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in parts)).hexdigest()[:32]


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _write(path: Path, content: str) -> None:
    """Whole or not at all."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(content, "utf-8")
        draft.replace(path)
    except OSError as error:
        raise ToolError(
            f"{path} cannot be written: {error.strerror}. Name another folder with --out."
        ) from None
