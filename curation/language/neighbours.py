"""Two pairs that the shipped model confuses, and that a few words or characters tell apart."""

import unicodedata
from functools import cache

# Everyday words that one language has and the other lacks or spells otherwise. Written by a language model.
_INDONESIAN = """karena yaitu saja bisa uang bahwa mau coba kabar pikir berpikir paham obat berbeda perbedaan kualitas
aktivitas universitas komunitas fasilitas identitas situs unduh gratis nomor ponsel kantor mobil sepeda toko pemerintah
perusahaan kabupaten kecamatan provinsi senin kamis jumat maret juni juli agustus desember inggris eropa jepang spanyol
prancis kesehatan sehat resmi persen miliar proyek teknis praktis otomatis televisi musik listrik konten fitur jadwal
tim film kode metode desain kondisi tentunya nggak gak banget udah aja kalian"""
_MALAY = """kerana iaitu sahaja wang bahawa mahu khabar fikir berfikir faham ubat berbeza perbezaan kualiti aktiviti
universiti komuniti identiti maklumat nombor syarikat isnin khamis jumaat julai ogos disember inggeris eropah jepun
sepanyol perancis kesihatan sihat rasmi peratus bilion projek teknikal automatik televisyen muzik elektrik jadual filem
kod pelbagai selepas sesiapa sebarang perkhidmatan mesej kempen kes antarabangsa majlis ianya kewangan mesyuarat
pelancong kanak-kanak"""
_INDONESIAN_WORDS, _MALAY_WORDS = frozenset(_INDONESIAN.split()), frozenset(_MALAY.split())
_ODDS_A_WORD, _ODDS_A_CHARACTER, _MOST_SIGNS = 8.0, 1e4, 6
_JIS_SECOND_LEVEL = b"\x98\x9f"


def settle_neighbours(scores: dict[str, float], words: str) -> None:
    """If one of a pair leads, move probability to the one that has more signs of its own in the text."""
    leader = max(scores, key=scores.__getitem__)
    if leader in ("id", "ms"):
        found = set(words.split())
        _shift(scores, "id", "ms", len(found & _INDONESIAN_WORDS) - len(found & _MALAY_WORDS), _ODDS_A_WORD)
    elif leader in ("zh", "ja"):
        # Characters that everyday Japanese lacks speak for Chinese. Those that speak for Japanese must rule out both
        # the simplified and the traditional characters.
        chinese, *others = map(sum, zip(*map(_is_missing, set(words)), strict=True))
        japanese = min(others)
        # A page in one may quote the other, which only the model can weigh.
        if min(japanese, chinese) <= max(japanese, chinese) / 4:
            _shift(scores, "ja", "zh", japanese - chinese, _ODDS_A_CHARACTER)


def _shift(scores: dict[str, float], one: str, other: str, lead: int, odds: float) -> None:
    if lead:
        first, second = scores.get(one, 0.0), scores.get(other, 0.0)
        ratio = (first + 1e-3) / (second + 1e-3) * odds ** max(-_MOST_SIGNS, min(lead, _MOST_SIGNS))
        scores[one], scores[other] = (first + second) * ratio / (1 + ratio), (first + second) / (1 + ratio)


@cache
def _is_missing(character: str) -> tuple[bool, bool, bool]:
    """Whether the first level of JIS X 0208, GB 2312 and Big5 lack it. Kana count as Japanese alone."""
    name = unicodedata.name(character, "")
    if name.startswith("CJK UNIFIED"):
        jis, simplified, traditional = (character.encode(each, "ignore") for each in ("shift_jis", "gb2312", "big5"))
        return not b"" < jis < _JIS_SECOND_LEVEL, not simplified, not traditional
    is_kana = name.startswith(("HIRAGANA LETTER", "KATAKANA LETTER")) and character != "の"  # Chinese borrows it.
    return False, is_kana, is_kana
