"""Pages whose owners ask that they are not used for training."""

import re
from collections.abc import Mapping

from curation.document import Drop

_NO_AI = re.compile(r"(?<![\w-])noai(?![\w-])", re.IGNORECASE)
_NO_IMAGE_AI = re.compile(r"(?<![\w-])no(?:image)?ai(?![\w-])", re.IGNORECASE)
_RESERVATION = "tdm-reservation"


def check_opt_out(headers: Mapping[str, str], meta: Mapping[str, str], is_media: bool = False) -> Drop | None:
    """Look at a page's HTTP headers and robots-like meta tags, both by lower-case name.

    A refusal in either place counts, whichever crawler it is addressed to. `noimageai` counts for media alone.
    """
    refusal = _NO_IMAGE_AI if is_media else _NO_AI
    if found := refusal.search(headers.get("x-robots-tag", "")):
        return Drop("opt_out", f"{found[0].lower()} in the X-Robots-Tag header")
    if found := refusal.search(",".join(meta.values())):
        return Drop("opt_out", f"{found[0].lower()} in a robots meta tag")
    for place, values in (("header", headers), ("meta tag", meta)):
        if "1" in re.split(r"[\s,\"']+", values.get(_RESERVATION, "")):
            return Drop("opt_out", f"{_RESERVATION} {place}")
    return None
