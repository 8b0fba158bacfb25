"""Captions that say nothing of their picture."""

import regex

from curation.document import Drop
from curation.media.settings import CaptionSettings

_EXTENSION = r"\.(?:jpe?g|jfif|png|gif|webp|avif|bmp|tiff?|svg|heic|psd|cr2|nef|dng)"
# A file's name, perhaps with spaces. A sentence that only ends in one is longer.
_FILE_NAME = regex.compile(rf"(?:\S+ ){{0,5}}\S+{_EXTENSION}(?: \(\d+\))?|\S*[_\d]\S*[_\d]\S*[_\d]\S*[_\d]\S*(?<=_\S*)")
_ADDRESS = regex.compile(r"(?:https?://|www\.|data:image/|[a-z]:\\|/\w+/)\S*")
_HEX = regex.compile(r"[0-9a-f-]{16,}")
# What cameras, editors and page templates write in place of a caption.
_FILLERS = """
    image images img imgp photo photos picture pictures pic pics graphic thumbnail thumb icon logo banner avatar
    untitled unnamed unknown undefined null none nan placeholder default alt text title caption description preview
    slide figure fig file attachment screenshot screen shot whatsapp dsc dscn dscf dcim mg pxl gopr dji am pm at
    no not available found missing loading lazy click here tap to enlarge zoom view larger full size enter your goes
    a an the of for n x px jpg jpeg png gif featured main header post product gallery stock user profile copy design
    bild foto imagen imagem immagine afbeelding zdjęcie resim sin sem sans ohne titel titre título unbenannt
    изображение фото картинка
"""
_FILLER_WORDS = frozenset(_FILLERS.split()) | {"图片", "图像", "圖片", "照片", "画像", "写真", "이미지", "사진", "صورة"}
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_CAMERAS = regex.compile(r"(?:olympus|sanyo|konica minolta|minolta|samsung) (?:digital camera|dsc|csc)|sony dsc")
_LONGEST_JUNK = 300


def check_caption(caption: str, settings: CaptionSettings) -> Drop | None:
    if len(caption) > settings.max_characters:
        return Drop("long_caption", f"{len(caption):,} characters")
    if not (text := " ".join(caption.lower().split())):
        return Drop("no_caption")
    if _ADDRESS.fullmatch(text):
        return Drop("junk_caption", "an address")
    if len(text) <= _LONGEST_JUNK and (_FILE_NAME.fullmatch(text) or _HEX.fullmatch(text)):
        return Drop("junk_caption", "a file's name")
    if _FILLER_WORDS.issuperset(_LETTERS.findall(text)) or _CAMERAS.fullmatch(text):
        return Drop("junk_caption", "a placeholder")
    return None
