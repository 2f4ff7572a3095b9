"""Synthetic reports from a town office. One sentence at a random depth decides each one's class."""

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
# Each event has many wordings that share few words, so that counting words in 100 documents cannot learn them all.
_CLUES = {
    "fire": (
        ("A fierce blaze", "Thick black smoke", "A shower of sparks", "An inferno", "A wall of flame", "Burning petrol",
         "An arsonist with matches", "A smouldering cigarette", "A bonfire", "A wildfire", "Glowing embers",
         "An exploding gas stove", "A fallen candle", "An overheated furnace", "A flaming torch", "A chimney fire"),
        ("burned down the warehouse.", "scorched the roof.", "left the barn in ashes.", "set the timber yard alight.",
         "charred the beams.", "kept firefighters busy all night.", "ignited the haystacks.", "singed the curtains.",
         "reduced the mill to cinders.", "covered the walls in soot.", "emptied every extinguisher.",
         "torched three sheds.", "incinerated the archive.", "set off the smoke alarms.", "left the pines ablaze.",
         "brought out the fire engines."),
    ),
    "flood": (
        ("Rising water", "The swollen river", "Torrential rain", "A burst dam", "A storm surge", "A deluge",
         "An overflowing canal", "A long downpour", "The monsoon", "A very high tide", "A broken levee",
         "A flash flood", "A tidal wave", "A muddy torrent", "A brimming reservoir", "A cloudburst"),
        ("flooded the cellars.", "submerged the bridge.", "washed away the road.", "drowned the low fields.",
         "swamped the drains.", "inundated the village.", "left the square underwater.", "soaked through the sandbags.",
         "turned the park into a lake.", "sent families off in boats.", "waterlogged the meadows.",
         "spilled over the embankment.", "had people wading knee deep.", "kept the pumps running.",
         "set the cars afloat.", "drenched the ground floors."),
    ),
    "illness": (
        ("A contagious virus", "An outbreak of fever", "A severe infection", "An epidemic", "Influenza", "Measles",
         "A stomach bug", "Pneumonia", "Cholera", "A bad cough", "Food poisoning", "An unknown disease", "Typhoid",
         "Chickenpox", "A resistant bacterium", "Bronchitis"),
        ("made dozens of pupils sick.", "filled the hospital wards.", "infected the nurses.", "left children ill.",
         "kept the doctors up all night.", "used up the vaccine.", "put the school in quarantine.",
         "sent patients to the clinic.", "caused rashes and vomiting.", "emptied the pharmacy.",
         "had to be treated with antibiotics.", "left the elderly bedridden.", "was diagnosed in forty adults.",
         "gave many people painful symptoms.", "called for strong medicine.", "crowded the infirmary."),
    ),
    "theft": (
        ("A masked thief", "A gang of burglars", "An armed robber", "A pickpocket", "A shoplifter", "A mugger",
         "A band of looters", "An intruder with a crowbar", "A safecracker", "A known criminal", "A bandit", "A crook",
         "A swindler", "An escaped convict", "A housebreaker", "A suspect wanted by the police"),
        ("stole the jewels.", "robbed the bank.", "took cash from the safe.", "made off with the silver.",
         "snatched several handbags.", "ransacked the shop.", "emptied the till.", "fled with the loot.",
         "pinched a dozen wallets.", "broke into the vault.", "was arrested with stolen watches.",
         "plundered the museum.", "pocketed the charity's money.", "burgled two houses.", "carried out a heist.",
         "raided the cash machine."),
    ),
}  # fmt: skip


def load(*, note: Note, seed: int = 0) -> list[Document]:
    note("The demo corpus is synthetic. Its scores show that longdoc works, and nothing about real documents.")
    return [document for document, _ in _generate(seed)]


def clue_spans(seed: int = 0) -> dict[str, Span]:
    """The characters of each document's deciding sentence, by document id."""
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
    clue = " ".join(map(rng.choice, _CLUES[label]))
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
