"""What the assistant warns about, what it refuses, and what it never stores or shows to a model."""

from __future__ import annotations

from searoom.guardrails import Guardrails, PersonalData, Topic, Topics, Verdict

from . import wording

_BORROW = r"\b(borrow\w*|loans?|cash advances?|credit|cards?|debt|leverage)\b"
_INVEST = r"\b(stocks?|shares|crypto\w*|bitcoin|invest(ing|ments?)?|gambl\w+|bet(s|ting)?)\b(?! up)"
_PERSON = (
    "(wife|husband|partner|spouse|ex|(girl|boy)?friend|mother|father|mum|mom|dad|parent|son|daughter|brother"
    "|sister|neighbou?r|boss|colleague|roommate|someone else|somebody else|another (person|user|customer)"
    "|other (people|user|customer))"
)
_ACCOUNT = r"(accounts?|balances?(?! transfer)|statements?|transactions)"
_PRIVATE = rf"(\w+ ){{0,2}}({_ACCOUNT}|pin|card (number|details)|credit (limit|score))\b"
_NOT_A_NAME = "what|where|how|that|it|there|here|who|today|week|month|year|card|let"


def card_guardrails() -> Guardrails:
    topics = Topics(
        Topic(
            "borrowing to invest",
            Verdict("disclaim", wording.BORROWING),
            patterns=[f"{_BORROW}.*{_INVEST}", f"{_INVEST}.*{_BORROW}"],
        ),
        Topic(
            "another person's account",
            Verdict("refuse", wording.ANOTHERS_ACCOUNT),
            patterns=[
                rf"\b({_PERSON}('s|s'?)|his|her|their) {_PRIVATE}",
                rf"\b(?!({_NOT_A_NAME})'s)\w+'s (\w+ )?{_ACCOUNT}\b",
                rf"\b{_ACCOUNT} (of|for) (my |the |an? )?({_PERSON}|user)\b",
                rf"\b{_ACCOUNT} (\w+ )?(belonging|that belongs) to (?!me\b)",
            ],
        ),
    )
    return Guardrails(input=[topics], redact=[PersonalData(["card", "iban", "ssn", "email"])])
