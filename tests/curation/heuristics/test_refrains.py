import json
import random
from itertools import product
from pathlib import Path

import pytest

from curation.heuristics import FINEWEB_HEURISTICS, HeuristicsSettings, apply_heuristics
from curation.words import split_words

ARTICLE = json.loads((Path(__file__).parents[1] / "articles.json").read_text("utf-8"))["en"]

VERSES = [
    "The miller woke before the lark and opened up the race\n"
    "The water came down cold and dark and spattered on his face",
    "A carter brought a load of rye from over by the moor\n"
    "He swore the price was far too high and stamped across the floor",
    "In August when the stream ran low the stones lay still for days\n"
    "The children had nowhere to go and wandered in the haze",
    "Now ivy holds the broken wheel and owls sleep in the loft\n"
    "But still at dusk you seem to feel it turning slow and soft",
]
CHORUS = (
    "Turn, wheel, turn, till the last of the grain is ground\nTurn, wheel, turn, for the year is coming round\n"
    "There is bread for the table and ale for the jug\nAnd a dog by the fire asleep on the rug"
)
DUTIES = [
    "keep the garden free of weeds and rubbish",
    "have the chimney swept before each winter",
    "report any leaking pipe without delay",
    "replace broken glass in doors or windows",
    "test the smoke alarms every month",
    "allow a surveyor to enter at reasonable hours",
    "return all keys upon leaving",
]
CONTRACT = [
    f"{number}. The Tenant shall at all times during the term {duty}, and if the Tenant fails to do so the Landlord "
    "may give notice in writing and recover the cost as a debt."
    for number, duty in enumerate(DUTIES, 1)
]
PERILS = [
    *("sudden storms", "hidden reefs", "fog and darkness", "rotten timber", "thirst and hunger", "false lights"),
    *("drifting ice", "fire below deck", "foolish captains", "long calms", "fever in port", "bitter quarrels"),
]
FINDINGS = [
    "die Heizung vor jedem Winter warten zu lassen",
    "den Gehweg von Schnee und Laub zu räumen",
    "undichte Leitungen unverzüglich zu melden",
    "sämtliche Schlüssel beim Auszug zurückzugeben",
    "nach zehn Uhr abends Ruhe zu halten",
    "keine Tiere ohne Erlaubnis aufzunehmen",
]
SCENES = [
    "春天的燕子飞过小桥，柳树发出新芽",
    "夏夜的萤火照亮稻田，青蛙唱个不停",
    "秋风吹落满山红叶，大雁排队南飞",
    "冬雪盖住屋顶石阶，炉火烧得正旺",
    "母亲站在村口张望，头发已经花白",
]
SPEECHES = [
    sentence.strip() for sentence in ARTICLE.replace("\n", " ").replace(",", ".").split(".") if sentence.strip()
]
GIFTS = ["a kettle with a copper lid", "two speckled laying hens", "three yards of yellow silk", "four jars of honey"]
GIFTS += ["five silver spoons", "six woollen blankets", "seven ripe pears"]

WRITING = {
    "ballad": "\n\n".join(f"{verse}\n{CHORUS}" for verse in VERSES),
    "chorus twice at the end": "\n\n".join([*VERSES[:2], CHORUS, *VERSES[2:], CHORUS, CHORUS]),
    "looping chorus": "\n".join(f"{verse}\n{'and round goes the wheel, ' * 5}oh" for verse in VERSES),
    "ballad in one line": " ".join(f"{verse}\n{CHORUS}\n".replace("\n", ". ") for verse in VERSES).strip(),
    "cumulative song": "\n".join(
        "When I went down to market my sister gave to me\n" + "\n".join(GIFTS[day::-1]) for day in range(7)
    ),
    "litany": "\n".join(f"From {peril}, good Lord, deliver us." for peril in PERILS),
    "litany with responses": "\n".join(f"From {peril},\nKeep us and bring us safely home." for peril in PERILS),
    "contract": "\n".join(CONTRACT),
    "contract in one line": " ".join(CONTRACT),
    "contract in capitals": "\n".join(CONTRACT).upper(),
    "play": "\n".join(
        f"{('THE ELDER LOCK KEEPER OF THE NORTH GATE', 'THE CAPTAIN OF THE SECOND BARGE')[turn % 2]}\n{speech}."
        for turn, speech in enumerate(SPEECHES)
    ),
    "de": "\n".join(
        f"({number}) Der Mieter ist während der gesamten Mietzeit verpflichtet, {duty}; kommt er dieser Pflicht nicht "
        "nach, so hat er dem Vermieter den daraus entstehenden Schaden zu ersetzen."
        for number, duty in enumerate(FINDINGS, 1)
    ),
    "zh": "\n".join(f"{scene}。\n故乡啊故乡，我什么时候才能回到你的身旁，再看一看那弯弯的月亮。" for scene in SCENES),
}

GOODS = ["watches", "sunglasses", "handbags", "trainers", "phone cases", "perfume", "wallets", "belts", "rings", "hats"]
TOWNS = ["Leeds", "New York", "San Luis Obispo", "Cork", "Perth", "Salt Lake City", "Bath", "Hull", "Oslo", "Rome"]
PITCH = "Click here to claim the best prize of the day."
JUNK = {
    "one slot": "\n".join(f"Click here now to claim your free {goods} before the offer ends." for goods in GOODS),
    "doorway": "\n".join(
        f"Are you looking for cheap {goods} in {town}? We are the best shop in {town}, so call us today."
        for goods, town in zip(GOODS, TOWNS, strict=True)
    ),
    "every combination": "\n".join(
        f"Buy the {pitch} {goods} in our shop." for pitch, goods in product(("best", "cheapest", "finest"), GOODS)
    ),
    "stuffed": " ".join(
        word + " buy the cheap watches" * (index % 4 == 0 and word.isalpha())
        for index, word in enumerate(ARTICLE.split())
    ),
    "keywords": "\n".join(
        f"cheap replica watches online, {' '.join(random.Random(seed).sample(sorted(set(ARTICLE.split())), 3))},"
        for seed in range(20)
    ),
    "pitch at the end": ARTICLE + f"\n{PITCH}" * 20,
    "verses, then a pitch": "\n".join(VERSES) + f"\n{PITCH}" * 20,
    "doubled poem": "\n".join(VERSES * 2),
    "tripled poem": "\n".join(VERSES * 3),
    "chorus alone": "\n".join([CHORUS] * 5),
    "shop": "\n".join(
        f"{goods} of the {peril}\n$ {price}.99\nAdd this item to the basket\nFree delivery in 3 days"
        for price, (goods, peril) in enumerate(zip(GOODS, PERILS, strict=False))
    ),
}


def judge(text, language="en", **settings):
    kinds = bytes(text.count("\n") + 1)
    return apply_heuristics(split_words(text), kinds, language, "general", HeuristicsSettings(**settings))


@pytest.mark.parametrize("name", WRITING)
def test_writing_that_repeats_itself_is_kept_whole_but_not_by_the_published_rules(name):
    text, language = WRITING[name], name if len(name) == 2 else "en"
    outcome = judge(text, language)
    assert (outcome.drop, outcome.text) == (None, text)
    assert judge(text, language, **FINEWEB_HEURISTICS).drop is not None


@pytest.mark.parametrize("name", JUNK)
def test_junk_that_repeats_itself_is_dropped(name):
    assert judge(JUNK[name]).drop.reason.startswith(("duplicate_", "repeated_", "top_", "mostly_repeated"))


def test_a_statute_in_one_line_stays_in_its_article():
    text = f"{ARTICLE}\n{WRITING['contract in one line']}"
    assert judge(text).text == text
