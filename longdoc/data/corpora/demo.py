"""Synthetic reports from a town office. One short passage at a random depth decides each one's class."""

import random

from longdoc.data.cleaning import Note
from longdoc.data.corpus import Document
from longdoc.data.text import Span

_PER_CLASS = {"train": 25, "validation": 6, "test": 15}
_WORDS = (550, 685)  # the last sentence runs a little over
_DEPTH_POWER = 0.65  # below 1 moves clues later: about 40% then lie past the first 512 tokens

# A sentence takes one phrase from each slot, in order.
_FILLER = (
    ("On Monday,", "Last week,", "As usual,", "After a short pause,", "Later that day,", "By agreement,",
     "In the meantime,", "Before noon,", "Once again,", "At the second meeting,", "Without delay,", "In the end,"),
    ("the clerk", "the committee", "a junior assistant", "the deputy chair", "the secretary", "the front office",
     "a colleague", "the working group", "the archivist", "the coordinator", "a new member"),
    ("reviewed", "filed", "copied", "discussed", "circulated", "updated", "signed", "summarised", "rearranged",
     "checked", "approved", "retyped"),
    ("the agenda", "the draft minutes", "a routine memo", "the attendance list", "the quarterly timetable",
     "an old index", "the cover letter", "the usual forms", "a short appendix", "the room bookings"),
    ("and found nothing to add.", "for the next session.", "without further comment.", "as the handbook requires.",
     "and moved to the next item.", "while the others waited.", "in the ordinary way.", "and noted the date.",
     "so that the folder was complete.", "before closing the file."),
)  # fmt: skip
_CLUES = {
    "fire": (
        ("A fierce fire", "A blaze with tall flames", "A fire with thick smoke", "A fast burning fire"),
        ("burned down the warehouse", "scorched the roof", "left the barn in ashes", "set the timber yard alight"),
        ("as firefighters fought the flames.", "and smoke filled the sky.", "before the fire engines put it out."),
    ),
    "flood": (
        ("Rising flood water", "The swollen river", "A flood after heavy rain", "Water from the burst dam"),
        ("flooded the cellars", "submerged the bridge", "washed over the river banks", "drowned the low fields"),
        ("as the rain kept pouring.", "and boats crossed the deep water.", "despite sandbags against the flood."),
    ),
    "illness": (
        ("A contagious virus", "An outbreak of fever", "A severe infection", "An epidemic of influenza"),
        ("made dozens of patients sick", "filled the hospital wards", "infected the nurses", "left children ill"),
        ("as doctors gave out medicine.", "and the clinic ran out of vaccine.", "before the disease was treated."),
    ),
    "theft": (
        ("A masked thief", "A gang of burglars", "An armed robber", "A thief with stolen keys"),
        ("stole the jewels", "robbed the bank", "stole cash from the safe", "broke in and stole the silver"),
        ("as police chased the suspect.", "and detectives studied the crime.", "before police made an arrest."),
    ),
}


def load(*, note: Note, seed: int = 0) -> list[Document]:
    note("The demo corpus is synthetic. Its scores show that longdoc works, and nothing about real documents.")
    return [document for document, _ in _generate(seed)]


def clue_spans(seed: int = 0) -> dict[str, Span]:
    """The characters of each document's deciding passage, by document id."""
    return {document.id: span for document, span in _generate(seed)}


def _generate(seed: int) -> list[tuple[Document, Span]]:
    rng = random.Random(seed)
    # Depths are evenly spaced in each class and split, so that each has the same share of late clues.
    plans = [
        (split, label, (rank + rng.random()) / count)
        for split, count in _PER_CLASS.items()
        for label in _CLUES
        for rank in range(count)
    ]
    rng.shuffle(plans)
    generated = []
    for number, (split, label, depth) in enumerate(plans, 1):
        text, span = _report(label, depth, rng)
        generated.append((Document(f"demo-{number:03}", text, (label,), split), span))
    return generated


def _report(label: str, depth: float, rng: random.Random) -> tuple[str, Span]:
    clue = " ".join(_sentences(_CLUES[label], rng.randint(2, 3), rng))
    words_left = rng.randint(*_WORDS) - len(clue.split())
    filler: list[str] = []
    while words_left > 0:
        paragraph = _sentences(_FILLER, rng.randint(3, 5), rng)
        for count, sentence in enumerate(paragraph, 1):
            if words_left > 0:
                filler.append(sentence + ("\n\n" if count == len(paragraph) else " "))
                words_left -= len(sentence.split())
    position = round(depth**_DEPTH_POWER * len(filler))
    before = "".join(filler[:position])
    return f"{before}{clue} {''.join(filler[position:])}".rstrip(), (len(before), len(before) + len(clue))


def _sentences(slots: tuple[tuple[str, ...], ...], count: int, rng: random.Random) -> list[str]:
    """Sentences that share no phrase."""
    return [" ".join(phrases) for phrases in zip(*(rng.sample(slot, count) for slot in slots), strict=True)]
