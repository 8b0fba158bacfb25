import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.language import language_code
from curation.safety import DirtyWords, SafetySettings, compile_dirty_words
from curation.words import split_words
from fodder_core.errors import FodderError

SEX_EDUCATION = (
    "Safer sex: put the condom on the penis before vaginal, anal or oral sex. Semen can carry infections into the "
    "vagina or the anus. Masturbation and orgasm are normal, and porn is no guide to sex. The vulva has labia."
)


def check(text, language="en", **rule):
    settings = SafetySettings(dirty_words=rule)
    densities, drop = DirtyWords(compile_dirty_words(settings)).check(split_words(text), language, settings)
    return densities["dirty_word_density"], drop


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Watch FREE PORN: horny milf videos, updated daily"),
        ("de", "Gratis Pornos, Sexfilme und Telefonsex jeden Tag"),
        ("fr", "Porno gratuit, films porno et plan cul chaque jour"),
        ("it", "Porno gratis, video hard e pompini ogni giorno"),
        ("pt", "Vídeos de sexo, putaria e suruba todos os dias"),
        ("es", "Porno casero, sexo gratis y cachondas cada día"),
        ("hi", "सेक्स कहानी और सेक्सी वीडियो, हर दिन नई चुदाई"),
        ("th", "ดูหนังโป๊และคลิปโป๊กับรูปโป๊ทุกวัน"),
        ("zh", "国产精品久久久久无码人妻"),
        ("zh", "免費成人影片，無碼巨乳線上看"),
        ("ja", "無修正のエロ動画とエロ漫画を毎日更新"),
        ("ko", "무료야동을 매일, 야설과 성인방송도"),
        ("ru", "Смотреть порно: порноролики и шлюхами полный сайт"),
        ("ar", "افلام سكس و سكس مترجم و قصص جنسية"),
        ("fa", "دانلود فیلم سکسی و داستان سکسی و عکس سکسی"),
        ("vi", "Phim sex, truyện sex và gái gọi mỗi ngày"),
        ("id", "Bokep terbaru, cerita dewasa dan foto bugil"),
        ("tr", "Porno izleyin, escort bayanlar ve seks hikayeleri"),
        ("cs", "Porno videa, erotické povídky a nadržené ženy"),
        ("nb", "Gratis porno, sextreff og eskorte jenter"),
        ("en", "Valves and pumps for industry 国产精品 无码 一本道"),
        (None, "Смотреть порно: порноролики и порнуха"),
        ("pl", "Codziennie nowe filmy: milf, hentai, gangbang"),
    ],
)
def test_adult_pages_are_dropped_in_each_language(language, text):
    assert check(text, language)[1].reason == "dirty_words"
    assert check(text, language, enabled=False)[1] is None


def test_only_whole_words_of_the_page_s_language_count():
    assert check("Scunthorpe, Penistone and Sussex hold a cocktail class in Milford.") == (0, None)
    assert check("figa pompini troie", "en") == (0, None)
    assert check("") == (0, None)


def test_sex_education_survives_even_a_list_of_clinical_words(tmp_path):
    (tmp_path / "en").write_text("sex\npenis\nvagina\nanus\nsemen\n")
    density, drop = check(SEX_EDUCATION, lists=str(tmp_path))
    assert density > 0.3
    assert drop is None


def test_both_thresholds_must_be_passed():
    text = "milf hentai gangbang " + "word " * 197
    assert check(text) == (0.015, None)
    assert check(text, max_density=0.01)[1].detail == 0.015
    assert check(text, max_density=0.01, min_terms=4)[1] is None


def test_lists_are_read_by_the_language_in_their_name(tmp_path):
    (tmp_path / "fr-CA-u-sd-caqc").write_bytes("\ufeffZut\r\nflûte alors\r\n\r\nmince\r\n".encode())
    (tmp_path / "bad.txt").write_text("blorp\n")
    (tmp_path / "LICENSE").write_text("le\n")
    text = "Zut, FLÛTE alors, mince: le blorp flûte milf"
    assert check(text, "fr", lists=str(tmp_path), built_in=False)[0] == 5 / 8
    assert check(text, "de", lists=str(tmp_path), built_in=False)[0] == 1 / 8


def test_a_list_of_one_term_can_drop_a_page(tmp_path):
    (tmp_path / "en").write_text("blorp\n")
    assert check("Blorp, blorp and more blorp", lists=str(tmp_path))[1].detail == 3 / 5


@pytest.mark.parametrize(("content", "message"), [(b"\n", "no terms"), ("flûte".encode("latin-1"), "not UTF-8")])
def test_a_bad_list_is_refused(tmp_path, content, message):
    (tmp_path / "fr").write_bytes(content)
    with pytest.raises(FodderError, match=message):
        check("", lists=str(tmp_path / "fr"))


SETTINGS = SafetySettings()
BUILT_IN = DirtyWords(compile_dirty_words(SETTINGS))


@given(st.lists(st.sampled_from(["free", "porn", "milf", "tea"]), min_size=1))
def test_density_agrees_with_counting(words):
    text = " ".join(words)
    expected = text.count("free porn") + text.count("porn") + text.count("milf")
    assert check(text)[0] == expected / len(words)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Best online casinos: free spins and a welcome bonus"),
        ("zh", "澳门威尼斯人娱乐城注册送彩金"),
        ("vi", "Nhà cái uy tín, nổ hũ và tài xỉu"),
        ("th", "สล็อตเว็บตรง แตกง่าย เครดิตฟรี"),
        ("id", "Situs slot gacor, maxwin dan link alternatif"),
        ("ko", "카지노사이트는 먹튀검증과 꽁머니를"),
        ("tr", "Deneme bonusu veren bahis siteleri, güncel giriş"),
        ("tr", "DENEME BONUSU, Canlı Bahis, Casino Siteleri"),
        ("ru", "Рабочее зеркало, фриспины и бездепозитный бонус"),
        ("de", "Unsere Schule: slot gacor, togel, situs judi"),
    ],
)
def test_gambling_promotion_is_dropped_in_each_language(language, text):
    assert BUILT_IN.check(split_words(text), language, SETTINGS)[1].reason == "gambling_words"
    assert BUILT_IN.check(split_words(text), language, SafetySettings(gambling_words={"enabled": False}))[1] is None


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "A casino offers roulette, blackjack, poker and slots. Gambling and betting are taxed like a lottery."),
        ("en", "Police said that two were arrested, as an escort agency sold sex videos of call girls."),
        ("en", "Gay, lesbian, bisexual and transgender people talk of sex, sexuality and safer anal sex."),
        ("en", "Blue tits, great tits and a horny toad sat by the pussy willows."),
        ("id", "Polisi menyita barang bukti dari tersangka bandar togel, agen judi pada situs judi dan judi bola."),
        ("zh", "警方抓获嫌疑人，其彩票平台、棋牌游戏和娱乐城涉嫌赌博。"),
        ("zh", "路口交通，形形色色的工人妻子，室内射箭，一次性交清。"),
        ("ru", "Больные раком: симптомы, сексуальная жизнь, влагалище, оргазм, сперма и трахея."),
        ("sv", "Sex av dem fick slut på tid, och sex blev kvar."),
    ],
)
def test_pages_that_treat_the_subject_survive(language, text):
    assert BUILT_IN.check(split_words(text), language, SETTINGS)[1] is None


def test_many_different_terms_need_only_a_third_of_the_density():
    terms = "milf hentai gangbang bbw femdom upskirt xnxx xhamster"
    assert check(terms + " word" * 492)[1] is None
    assert check(terms + " redtube" + " word" * 491)[1].detail == 9 / 500


def test_the_user_s_terms_count_whatever_the_built_in_lists_say(tmp_path):
    (tmp_path / "bad.txt").write_text("casino\n")
    assert check("Police said that the casino online was shut", lists=str(tmp_path))[1].detail == 1 / 8


def test_pages_that_people_judged_not_adult_survive(shared_data):
    rows = pq.read_table(shared_data / "labelled/quality/hplt2_human.parquet").to_pylist()
    drops = [BUILT_IN.check(split_words(row["text"]), language_code(row["language"]), SETTINGS)[1] for row in rows]
    assert sum(drop.reason == "dirty_words" for drop in drops if drop) <= 0.005 * len(rows)
