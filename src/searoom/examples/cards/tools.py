"""What the assistant can look up. Every answer is written from one of these results."""

from __future__ import annotations

from typing import Any

from searoom import Tool, ToolError, tool

from .catalog import GENERAL, Card, Catalog, folded

LISTED = 12
MONTHLY = 300.0
"""What is taken to be spent a month on each kind of spending, when the user does not say."""


def card_tools(catalog: Catalog) -> list[Tool]:
    def ranked(cards: list[Card], spending: list[str], monthly: float) -> list[Card]:
        if not set(spending) <= set(catalog.kinds):
            raise ToolError(f"The kinds of spending are: {', '.join(catalog.kinds)}.")
        # A catalogue with no rates can still say what each card is good for.
        return sorted(
            cards,
            key=lambda card: (
                -len(set(spending) & set(card.good_for)),
                -card.yearly_value(spending, monthly),
            ),
        )

    @tool(effect="read")
    def list_cards(
        max_annual_fee: float | None = None,
        no_foreign_fee: bool = False,
        benefit: str = "",
        spending: list[str] | None = None,
        monthly: float = MONTHLY,
        lowest: str = "",
    ) -> dict[str, Any]:
        """List the cards on offer."""
        cards = [
            card
            for card in catalog.cards.values()
            if (max_annual_fee is None or (card.annual_fee is not None and card.annual_fee <= max_annual_fee))
            and (card.foreign_fee == 0 or not no_foreign_fee)
            and (not benefit or any(folded(benefit) in folded(each) for each in card.benefits))
        ]
        if lowest in ("apr", "annual_fee"):
            cards = sorted(
                (card for card in cards if vars(card)[lowest] is not None),
                key=lambda card: vars(card)[lowest],
            )
        elif spending:
            cards = ranked(cards, spending, monthly)
        return {"total": len(cards), "cards": cards[:LISTED]}

    @tool(effect="read")
    def get_card(name: str) -> Card:
        """Show the fees, rewards and benefits of one card."""
        return catalog.find(name)

    @tool(effect="read")
    def compare_cards(names: list[str]) -> list[Card]:
        """Put two or more cards side by side."""
        cards = list({card.name: card for card in map(catalog.find, names)}.values())
        if not 2 <= len(cards) <= LISTED:
            raise ToolError(f"A comparison needs from 2 to {LISTED} different cards.")
        return cards

    @tool(effect="read")
    def recommend_card(
        spending: list[str], among: list[str] | None = None, monthly: float = MONTHLY
    ) -> dict[str, Any]:
        """Find the best card for how someone spends."""
        spending = list(dict.fromkeys(spending)) or [GENERAL]
        cards = ranked(list(map(catalog.find, among) if among else catalog.cards.values()), spending, monthly)
        return {
            "spending": spending,
            "monthly": monthly,
            "ranking": [
                {
                    "name": card.name,
                    "annual_fee": card.annual_fee,
                    "rates": {kind: card.rate(kind) for kind in spending if card.rewards},
                    "good_for": [kind for kind in spending if kind in card.good_for],
                    "yearly_value": card.yearly_value(spending, monthly),
                }
                for card in cards[:3]
            ],
        }

    return [list_cards, get_card, compare_cards, recommend_card]
