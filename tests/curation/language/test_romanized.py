import random

import pytest

from curation.heuristics import HeuristicsSettings, apply_heuristics, build_reference, count_tokens
from curation.language import LanguageIdentifier
from curation.language.codes import ROMANIZED, language_code
from curation.words import split_words
from tools import romanization

# Written as people type them, and not by the rules that made the training text.
TEXTS = [
    (
        "hi",
        "Kal raat hamare mohalle mein bahut tez baarish hui aur bijli chali gayi. Hum sab log chhat par baith kar "
        "baatein karte rahe. Dadi ne bataya ki unke zamane mein gaon mein bijli hoti hi nahi thi, phir bhi sab khush "
        "rehte the. Subah uthkar dekha to sadak par paani bhara hua tha, isliye bachche school nahi ja sake.",
    ),
    ("hi", "Yaar mera phone baar baar hang ho raha hai, maine update bhi kar liya lekin koi fayda nahi hua. Kya karu?"),
    ("hi", "Dosto agar aap online form bharna chahte hai to pehle official website par jaye aur apna account banaye."),
    ("hi", "Tum kahan ho? Main kab se tumhara intezaar kar rahi hoon, jaldi aao warna train nikal jayegi."),
    ("bn", "Ami kal shokale bajare giyechilam kintu bhalo mach paini. Tumi ki aj amader barite ashbe? Ma ranna korbe."),
    ("mr", "Mi udya sakali gavala janar aahe, tyamule aaj sagli kame purna karaychi aahet. Tumhi kadhi yenar aahat?"),
    ("gu", "Hu kale savare gaam javano chhu, etle aaje badhu kaam puru karvu padshe. Tame kyare aavvana chho?"),
    (
        "pa",
        "Asi kal pind gaye si te othe saade saare rishtedaar mile. Tusi kiven ho? Mainu tuhadi bahut yaad aundi hai.",
    ),
    ("ne", "Ma bholi bihana gaun jadai chhu, tyasaile aaja sabai kaam saknu parchha. Tapai kahile aaunu hunchha?"),
    (
        "ta",
        "Naan naalaikku kaalaiyil oorukku pogiren, athanaal indru ella velaigalaiyum mudikka vendum. Neengal eppadi?",
    ),
    ("te", "Nenu repu udayam maa ooriki velthunnanu, anduke ee roju anni panulu purthi cheyali. Meeru eppudu vastaru?"),
    (
        "kn",
        "Naanu naale beligge oorige hoguttiddene, adakke ivattu ella kelasagalannu mugisabeku. Neevu yavaga baruttiri?",
    ),
    (
        "ml",
        "Njan naale raavile naattilekku pokukayaanu, athukondu innu ella jolikalum theerkkanam. Ningal eppol varum?",
    ),
    ("ru", "Privet! Ya vchera priehal v gorod i ochen hochu s toboy vstretitsya. Napishi, kogda u tebya budet vremya."),
    (
        "el",
        "Kalimera, xthes piga stin agora alla den vrika tipota kalo. Tha erthei kai o aderfos mou to vrady sto spiti.",
    ),
    (
        "ko",
        "Oneul nalssiga neomu joaseo chingudeulgwa hamkke gongwoneseo sanchaegeul haesseumnida. Jeongmal haengbokhae.",
    ),
    (
        "en",
        "We cooked dal makhani, aloo gobi and jeera rice for Diwali, and Priya Sharma brought gulab jamun from Pune.",
    ),
]


@pytest.fixture(scope="module")
def identifier():
    return LanguageIdentifier()


@pytest.mark.parametrize(("language", "text"), TEXTS, ids=[language for language, _ in TEXTS])
def test_a_language_is_known_in_latin_letters(identifier, language, text):
    code, score = identifier.identify(text)
    assert code == language
    assert score > 0.3


def test_romanized_text_is_not_judged_by_the_words_of_its_own_script():
    counts = count_tokens(split_words("यह एक किताब है और वह मेज़ पर रखी है"), bytes(1)) * 5000
    outcome = apply_heuristics(
        split_words(TEXTS[0][1]), bytes(1), "hi", "multilingual", HeuristicsSettings(), build_reference(counts)
    )
    assert outcome.drop is None


@pytest.mark.parametrize(("word", "spelled"), [("करना", "karna"), ("कमल", "kamal"), ("है", "hai"), ("नमस्ते", "namaste")])
def test_training_text_leaves_out_the_vowels_that_hindi_does_not_speak(word, spelled):
    assert romanization.romanize(word, "hi", random.Random(1)) == spelled


def test_the_rules_know_every_language_that_is_romanized_for_training():
    assert {language_code(label) for label in romanization.ROMANIZED} | {"ar"} == ROMANIZED
