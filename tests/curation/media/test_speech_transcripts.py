import pytest

from curation.media.speech.privacy import find_spoken_pii
from curation.media.speech.settings import TranscriptSettings
from curation.media.speech.transcripts import Heard, check_heard, choose_language, distance, find_passage
from curation.privacy import PiiSettings


def heard(text, language="en", log_probability=-0.2):
    return Heard(text, language, 1.0, log_probability)


@pytest.mark.parametrize(
    ("transcript", "text", "language", "expected"),
    [
        ("IT'S TWENTY FIVE PAST", "It’s 25 past.", "en", 0),
        ("[laughter] well <unk> yes", "Well, yes!", "en", 0),
        ("dreiundzwanzig Äpfel", "23 Äpfel", "de", 0),
        ("добар дан", "Dobar dan.", "sr", 0),
        ("我們學習", "我们学习", "zh", 0),
        ("kitten", "sitting", "en", 3 / 7),
        ("a whole sentence", "", "en", 1),
        ("...", "♪", "en", 1),
    ],
)
def test_distance_counts_letters_and_not_spelling_conventions(transcript, text, language, expected):
    assert distance(transcript, heard(text, language)) == pytest.approx(expected)


def test_a_transcript_settles_a_language_in_doubt_but_cannot_overrule_the_sound():
    scores = {"hi": 0.7, "ur": 0.29, "en": 0.01}
    assert [choose_language(scores, written)[0] for written in ("ur", "en", "und", None)] == ["ur", "hi", "hi", "hi"]


def test_what_was_heard_is_no_transcript_if_empty_repeated_or_improbable():
    unfit = [heard("♪ [Music]"), heard("thank you " * 30), heard("a guess", log_probability=-1.5)]
    assert [check_heard(each, TranscriptSettings()).reason for each in unfit] == ["unclear_speech"] * 3
    assert check_heard(heard("No, no, no. Not that one."), TranscriptSettings()) is None


@pytest.mark.parametrize(
    ("before", "passage", "after", "text"),
    [
        (
            "The tide was out. ",
            "We walked to the\nlighthouse, and back.",
            " It rained.",
            "we walked to a light house and back",
        ),
        ("", "First came twenty-five geese, then a dog.", " A man followed them.", "First came 25 geese then a dog"),
        ("Nobody knew why. ", "Twelve ships never came home.", "", "12 ships never came home."),
        ("今天下雨。", "我们在家里看书。", "明天去公园。", "我们在家里看书"),
    ],
)
def test_a_segment_gets_its_part_of_a_long_transcript(before, passage, after, text):
    language = "en" if text.isascii() else "zh"
    assert find_passage(before + passage + after, heard(text, language)) == " ".join(passage.split())


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("You can get me on four one five, five five five, zero one three two.", "phone"),
        ("IT'S OH SEVEN SEVEN DOUBLE OH NINE HUNDRED FOUR SIX ONE", "phone"),
        ("It's 07700900461.", "phone"),
        ("it is four-one-five, five-five-five, oh-one-three-two", "phone"),
        ("4-1-5-5-5-5-0-1-3-2", "phone"),
        ("My number is 5550132.", "phone"),
        ("call me at five five five oh one three two", "phone"),
        ("null eins sieben eins, drei neun zwo, null vier fünf sechs", "phone"),
        ("c'est le zéro six trente-neuf quatre-vingt-dix-huit douze trente-quatre", "phone"),
        ("es el 612 345 678", "phone"),
        ("幺三八零零幺三八零零零", "phone"),
        ("My social is 536-228741.", "phone"),
        ("It's for 1111 1111 1111 1111", "phone"),
        ("four one one one, one one one one, one one one one, one one one one", "card"),
        ("Write to anna dot miller at g mail dot com.", "email"),
        ("I'm Peter at example.org. Drop me a line.", "email"),
        ("My email is sametriversidebooks.com", "email"),
        ("Sure, it's maria underscore lopazatoutlook.com", "email"),
        ("an anna.müller-gmx.de bitte", "email"),
        ("ana arroba ejemplo punto es", "email"),
    ],
)
def test_personal_data_is_found_as_it_is_said_and_as_whisper_spells_it(text, kind):
    assert kind in find_spoken_pii(text, PiiSettings())
    assert kind not in find_spoken_pii(text, PiiSettings(**{kind: "count"}))


@pytest.mark.parametrize(
    "text",
    [
        "one two three four five six seven eight nine ten",
        "10, 9, 8, 7, 6, 5, 4, 3, 2, 1, lift off",
        "in 1914, 1918, 1939 and 1945",
        "nineteen fourteen, nineteen eighteen, nineteen thirty nine",
        "on 12.05.1998, 13.05.1998",
        "light travels 299,792,458 metres a second",
        "eight billion people, or 8 000 000 000",
        "pi is 3.14159265358",
        "oh, oh, oh, oh, oh, oh, oh, oh, oh, baby",
        "visit us at example.org",
        "we met at the dot of noon, at one point",
    ],
)
def test_ordinary_numbers_and_sites_are_no_personal_data(text):
    assert find_spoken_pii(text, PiiSettings()) == set()
