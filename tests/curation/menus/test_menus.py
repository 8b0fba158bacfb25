import json
import random
import re
import time
from pathlib import Path

import pytest

from curation.document import CODE
from curation.extraction import detect_line_kinds
from curation.menus import remove_menus
from curation.menus.entry import PHRASES_PATH
from curation.menus.phrases import find_phrases
from curation.words import split_words
from tools.menus.pages import is_held_out, read_table

ARTICLES = json.loads((Path(__file__).parents[1] / "articles.json").read_text())
MENUS = {
    "en": "Home|News|Sport|Weather|Log in|Register|Search|Contact us|Privacy policy|Jobs|© 2020 Example Ltd",
    "de": "Startseite|Politik|Sport|Wetter|Anmelden|Registrieren|Suche|Kontakt|Impressum|Stellen|© 2020 Beispiel",
    "ru": "Главная|Новости|Спорт|Погода|Войти|Регистрация|Поиск|Контакты|Карта сайта|Работа|© 2020 Пример",
    "hi": "होम|देश|खेल|मौसम|लॉगिन|मनोरंजन|खोजें|संपर्क करें|गोपनीयता नीति|नौकरी|© 2020 उदाहरण",
    "th": "หน้าแรก|ข่าว|กีฬา|บันเทิง|เข้าสู่ระบบ|สมัครสมาชิก|ค้นหา|ติดต่อเรา|เกี่ยวกับเรา|หางาน|© 2020 ตัวอย่าง",
    "zh": "首页|新闻|体育|天气|登录|注册|搜索|联系我们|网站地图|招聘|© 2020 示例网",
    "ja": "ホーム|ニュース|スポーツ|天気|ログイン|新規登録|検索|お問い合わせ|利用規約|求人|© 2020 例",
    "ko": "홈|뉴스|스포츠|날씨|로그인|회원가입|검색|고객센터|이용약관|채용|© 2020 예시",
}
VERSE = """The ferry leaves at half past four,
And no one waits upon the shore.
The gulls have gone, the tide is low,
And I have nowhere left to go.
I count the lamps along the quay
And wonder which one burns for me,
Till morning lifts the harbour's lid
And shows me all the darkness hid."""
CLEAN = {
    "poem": f"Home\n\n{VERSE}\n\nSearch\n\n{VERSE}\n\nContact\n\n{VERSE}",
    "play": "ACT I\nScene 1\n" + "ANNA\nHelp!\nBORIS\nHome?\nANNA\nSearch the house.\nExit Boris\n" * 5,
    "recipe": "Menu\nPancakes\nServes 4\nIngredients\n2 eggs\n200 g flour\n300 ml milk\nSalt\nMethod\nWhisk\nFry",
    "table": "Team\tHome\tAway\n" + "".join(f"Club {n}\t{n}\t{9 - n}\n" for n in range(10)),
    "source": "import menus\nITEMS = [\n"
    + "".join(f'    "{item}",\n' for item in MENUS["en"].split("|"))
    + "]\nx = f(1)",
    "manual": f"{ARTICLES['en']}\nThe bar has these:\n" + MENUS["en"].replace("|", "\n") + f"\n{ARTICLES['en']}",
}


def clean(text, is_conversion=False):
    return remove_menus(text, detect_line_kinds(text), is_conversion)


def dump(body, language="en", gap="\n"):
    items = MENUS[language].split("|")
    return gap.join([*items[:7], body, *items[7:]])


@pytest.mark.parametrize("language", MENUS)
@pytest.mark.parametrize("is_conversion", [True, False])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_an_article_is_all_that_stays_of_its_page(language, is_conversion, gap):
    assert clean(dump(ARTICLES[language], language, gap), is_conversion).text == ARTICLES[language]


def test_menus_in_a_language_without_phrases_go_from_a_wet_record_alone():
    page = "\n".join(["ዜና", "ስፖርት", "ንግድ", "ጤና", "ባህል", "ቪዲዮ", "ፎቶ", body := "ገበሬዎቹ በዚህ ዓመት ብዙ ስንዴ አመረቱ። " * 15, "ሥራ"])
    assert clean(page, is_conversion=True).text == body
    assert clean(page).text == page


@pytest.mark.parametrize("name", CLEAN)
def test_clean_text_with_short_lines_is_left_as_it_is(name):
    assert clean(CLEAN[name]) == (CLEAN[name], detect_line_kinds(CLEAN[name]), [], None)


@pytest.mark.parametrize("language", ARTICLES)
def test_a_wet_record_without_menus_loses_nothing(language):
    assert clean(ARTICLES[language], is_conversion=True).removed == []


def test_a_poem_a_headline_and_code_outlast_the_menus_around_them():
    assert VERSE in clean(dump(f"{VERSE}\n{VERSE.replace('ferry', 'last boat')}"), True).text
    headline = "Why the harbour froze"
    page = f"{headline} | Example\n" + dump(f"{headline}\nShare\nPrint\n{ARTICLES['en']}")
    assert clean(page, True).text.startswith(f"{headline}\n")
    found = clean(dump(code := "x = [1]\ny = [2]"), True)
    assert (found.text, found.line_kinds) == (code, bytes([CODE, CODE]))


def test_nothing_stays_of_a_page_of_menus():
    assert clean(MENUS["en"].replace("|", "\n")).text == ""


def test_every_line_of_any_text_is_kept_removed_or_blank():
    rng = random.Random(0)
    pieces = [
        *MENUS["zh"].split("|"),
        ARTICLES["en"],
        "",
        " ",
        "\u200d",
        "\u0301",
        "...",
        "\ud800",
        "😀",
        "x = [1]",
        "\r",
    ]
    for _ in range(200):
        lines = "\n".join(rng.choices(pieces, k=rng.randint(1, 30))).split("\n")
        kinds = detect_line_kinds("\n".join(lines))
        found = clean("\n".join(lines), rng.random() < 0.5)
        kept = range(len(lines)) if found.kept is None else found.kept
        assert found.text == "\n".join(lines[at] for at in kept)
        assert found.line_kinds == bytes(kinds[at] for at in kept)
        assert sorted(at for at in (*kept, *found.removed) if lines[at].strip()) == [
            at for at, line in enumerate(lines) if line.strip()
        ]


def test_phrases_are_those_that_a_regular_expression_finds():
    listed = next(line for line in PHRASES_PATH.read_text().splitlines() if line.startswith("en: "))[4:].split("|")
    pattern = re.compile(rf"\b(?:{'|'.join(sorted(listed, key=len, reverse=True))})\b", re.I)
    rng = random.Random(0)
    text = "".join(rng.choice([*listed, "Log", "terms", "skip to", "otter"]) + rng.choice("  \n") for _ in range(2000))
    words = split_words(text)
    lengths = find_phrases(words)[0].tolist()
    assert [text[words.starts[at] : words.ends[at + n - 1]] for at, n in enumerate(lengths) if n] == pattern.findall(
        text
    )


def test_time_grows_in_step_with_the_lines():
    def seconds(pages):
        text = "\n".join([dump(ARTICLES["en"])] * pages)
        start = time.process_time()
        remove_menus(text, bytes(text.count("\n") + 1), True)
        return time.process_time() - start

    seconds(1)
    assert seconds(4000) < 40 * seconds(400)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("webtext/wikipedia", 0, 0), ("topics/code_github", 0, 0), ("webtext/chinese_raw", 0.7, 1)],
)
def test_real_dumps_are_told_from_real_clean_text(shared_data, name, least, most):
    texts = [row["text"] for row in read_table(shared_data, name) if is_held_out(row["text"])]
    assert least <= sum(bool(clean(text).removed) for text in texts) / len(texts) <= most
