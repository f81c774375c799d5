"""A small git repository with a broken test and a flaky one, and made-up reports of its six builds."""

from __future__ import annotations

from pathlib import Path

from .repository import git

COMMAND = "python3 -m unittest {id}"
SHOP = """def total(prices, discount=0):
    return round(sum(prices) * (1 - discount / 100), 2)


def shipping(weight):
    return 5 if weight <= 2 else 9


def tags(text):
    return list(set(text.split()))
"""
TESTS = """import unittest

from shop import shipping, tags, total


class Shop(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(total([40, 60], 10), 90)

    def test_shipping(self):
        self.assertEqual(shipping(2), 5)

    def test_tags(self):
        self.assertEqual(tags("new red sale"), ["new", "red", "sale"])
"""
COMMITS: tuple[tuple[str, dict[str, str], list[str]], ...] = (
    ("Add the shop", {"shop.py": SHOP, "test_shop.py": TESTS, ".gitignore": "reports/\n"}, ["test_tags"]),
    ("Add a README", {"README.md": "A shop.\n"}, []),
    ("Simplify discounts", {"shop.py": SHOP.replace(" / 100", "")}, ["test_discount", "test_tags"]),
    ("Say how to test", {"README.md": "A shop. Test it with unittest.\n"}, ["test_discount"]),
    ("Add a to-do list", {"TODO.md": "Returns.\n"}, ["test_discount", "test_tags"]),
    ("Plan gift cards", {"TODO.md": "Returns. Gift cards.\n"}, ["test_discount"]),
)
MESSAGES = {"test_discount": "-900 != 90", "test_shipping": "", "test_tags": "Lists differ"}


def create(root: Path) -> Path:
    if (root / "reports" / f"build-{len(COMMITS)}.xml").exists():
        return root
    (root / "reports").mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet")
    for number, (subject, files, failing) in enumerate(COMMITS, 1):
        for name, text in files.items():
            (root / name).write_text(text)
        git(root, "add", "--all")
        git(root, "commit", "--quiet", "--allow-empty", f"--message={subject}")
        cases = "".join(
            f'  <testcase classname="test_shop.Shop" name="{name}">'
            + f'<failure message="{message}"/>' * (name in failing)
            + "</testcase>\n"
            for name, message in MESSAGES.items()
        )
        commit = (
            f'<properties><property name="commit" value="{git(root, "rev-parse", "HEAD")}"/></properties>'
        )
        report = f'<testsuite name="shop">\n  {commit}\n{cases}</testsuite>\n'
        (root / "reports" / f"build-{number}.xml").write_text(report)
    return root
