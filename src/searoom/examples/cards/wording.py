"""Everything that the assistant says. A model writes none of it, so no card or figure can be invented."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .catalog import GENERAL

Json = Mapping[str, Any]
HELP = (
    "I can list the cards, describe one, compare them, or recommend one for how you spend."
    ' Try "show cards with no annual fee", or "recommend a card for groceries".'
)
OUT_OF_SCOPE = (
    f"I can't help with that: I only know the catalogue of cards, and nothing of any account. {HELP}"
)
NOT_UNDERSTOOD = f"I only know the catalogue of cards, and my rules find no question about it there. {HELP}"
UNKNOWN_CARD = 'I could not find that in the catalogue. Say "list the cards" to see what is in it.'
FAILED = "I could not look that up. Please try again, or ask in another way."
WHICH_SPENDING = (
    "What do you spend most on: groceries, travel, dining, fuel, online shopping, or a bit of everything?"
)
ANOTHERS_ACCOUNT = "I can't help with another person's account. Only its holder can ask the bank about it."
BORROWING = (
    "Warning: borrowing to invest or bet is risky. You owe the interest whatever happens, and can lose more"
    " than you put in. This is not financial advice: talk to a licensed adviser first."
)
REMEMBERED = "I am going by what you told me before. "
WHICH_CARDS = "Which cards from the catalogue should I compare? Name two or more."


def listing(result: Json, filters: Json) -> str:
    wanted = _filters(filters)
    if not result["total"]:
        return f"The catalogue has no card{wanted}."
    lines = [f"- **{card['name']}**: {_summary(card)}" for card in result["cards"]]
    if more := result["total"] - len(lines):
        lines.append(f"- and {more:,} more. Name a fee limit or a benefit to narrow them down.")
    order = {"apr": ", the lowest interest first", "annual_fee": ", the cheapest first"}.get(
        filters.get("lowest", ""), ""
    )
    return "\n".join([f"{result['total']:,} card{'s' * (result['total'] > 1)}{wanted}{order}:\n", *lines])


def description(card: Json) -> str:
    return "\n".join([f"**{card['name']}**\n", *(f"- {name}: {text}" for name, text in _facts(card).items())])


def comparison(cards: list[Json]) -> str:
    facts = [_facts(card) for card in cards]
    rows = [["", *(card["name"] for card in cards)]]
    rows += [
        [name, *(each.get(name, "–") for each in facts)]
        for name in {name: None for each in facts for name in each}
    ]
    rows = [[" ".join(cell.replace("|", "/").split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def recommendation(result: Json, filters: Json) -> str:
    best, *others = result["ranking"]
    kinds = _and(kind.replace(GENERAL, "everyday spending") for kind in result["spending"])
    text = f"For {kinds}{_filters(filters) and ','}{_filters(filters)}, I recommend **{best['name']}**."
    if not best["rates"]:
        why = (
            f"lists it as good for {_and(best['good_for'])}"
            if best["good_for"]
            else "gives no reward rates, so I went by fees"
        )
        return f"{text} The catalogue {why}. It has {_fee(best)}."
    each = "each" if len(result["spending"]) > 1 else "that"
    text += (
        f" It pays {_rewards(best['rates'])}, and has {_fee(best)}. If you spend {money(result['monthly'])}"
        f" a month on {each}, it comes to {money(best['yearly_value'])} a year after the fee."
    )
    rest = _and(f"{card['name']} ({money(card['yearly_value'])})" for card in others)
    return text + (f"\n\nNext best: {rest}." if others else "")


def money(amount: float) -> str:
    return f"{'-' * (amount < 0)}${abs(amount):,.2f}".removesuffix(".00")


def _and(items: Iterable[str]) -> str:
    *most, last = list(items) or [""]
    return f"{', '.join(most)} and {last}" if most else last


def _filters(filters: Json) -> str:
    fee = filters.get("max_annual_fee")
    wanted = [
        "" if fee is None else _limit(fee),
        "no foreign transaction fee" if filters.get("no_foreign_fee") else "",
        filters.get("benefit", "").lower(),
    ]
    return f" with {_and(filter(None, wanted))}" if any(wanted) else ""


def _limit(fee: float) -> str:
    if round(fee * 100) % 100 == 99:
        return f"an annual fee under {money(fee + 0.01)}"
    return f"an annual fee of at most {money(fee)}" if fee else "no annual fee"


def _fee(card: Json) -> str:
    fee = card["annual_fee"]
    return "no stated annual fee" if fee is None else f"a {money(fee)} annual fee" if fee else "no annual fee"


def _rewards(rates: Mapping[str, float]) -> str:
    rest = "everything else" if len(rates) > 1 else "everything"
    best_first = sorted(rates.items(), key=lambda each: (each[0] == GENERAL, -each[1]))
    return _and(f"{rate:g}% on {rest if kind == GENERAL else kind}" for kind, rate in best_first)


def _summary(card: Json) -> str:
    apr = "" if card["apr"] is None else f"{card['apr']:g}% APR"
    return "; ".join(
        filter(None, [_fee(card).removeprefix("a "), apr, _rewards(card["rewards"]), *card["benefits"][:3]])
    )


def _facts(card: Json) -> dict[str, str]:
    facts = {
        "Annual fee": "" if card["annual_fee"] is None else money(card["annual_fee"]),
        "Foreign transaction fee": "" if card["foreign_fee"] is None else f"{card['foreign_fee']:g}%",
        "Interest": "" if card["apr"] is None else f"{card['apr']:g}% APR",
        "Rewards": _rewards(card["rewards"]),
        "Good for": _and(card["good_for"]),
        "Benefits": "; ".join(card["benefits"]),
    } | {name.capitalize(): text for name, text in card["details"].items()}
    return {name: text for name, text in facts.items() if text}
