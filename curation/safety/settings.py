"""The settings of the `safety` stage."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from fodder_core.settings import Settings

# One item needs no brackets: `--set safety.block_lists=ut1`.
OneOrMore = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

HARMFUL_CATEGORIES = (
    "adult",
    "agressif",
    "cryptojacking",
    "dangerous_material",
    "ddos",
    "drogue",
    "gambling",
    "malware",
    "phishing",
    "stalkerware",
    "warez",
)


class DirtyWordRule(Settings):
    """Catches the adult pages that block lists miss (Llama 3, section 3.1.1)."""

    enabled: bool = True
    """Drop pages that are dense in dirty words."""
    lists: OneOrMore = ()
    """More lists, as files or folders in LDNOOBW's format: a term a line, in a file named by its language's code."""
    built_in: bool = True
    """Use Fodder's own lists of adult terms, in 38 languages."""
    max_density: float = Field(default=0.03, ge=0, le=1)
    """The largest share of a page's words that may be listed terms."""
    min_terms: int = Field(default=3, ge=1)
    """A page is dropped only if it holds this many different explicit terms. Clinical words are not explicit."""


class GamblingWordRule(Settings):
    """Catches the promotion of casinos, betting and lotteries."""

    enabled: bool = True
    """Drop pages that are dense in gambling terms."""
    max_density: float = Field(default=0.03, ge=0, le=1)
    """The largest share of a page's words that may be gambling terms."""
    min_terms: int = Field(default=3, ge=1)
    """A page is dropped only if it holds this many different terms of promotion. "Casino" is none."""


class SiteSettings(Settings):
    """Block lists and opt-outs."""

    address_rules: bool = True
    """Drop adult, gambling, malware and phishing sites by the words of their addresses."""
    default_list: bool = True
    """Download UT1 on first use, and block its adult, gambling, malware and phishing sites."""
    block_lists: OneOrMore = ()
    """Paths or addresses of lists of domains and URLs: UT1, plain lists, tables, hosts files or Adblock lists."""
    allow_lists: OneOrMore = ()
    """Lists in the same formats, whose entries no block list or address rule can drop."""
    categories: OneOrMore | None = None
    """Which categories of a UT1 folder or archive to block. By default, the adult and the harmful ones."""
    honor_opt_outs: bool = True
    """Drop pages that say `noai` in a robots meta tag or header, or that reserve text and data mining rights."""


class SafetySettings(SiteSettings):
    """Block lists, opt-outs, and adult and gambling words."""

    dirty_words: DirtyWordRule = DirtyWordRule()
    """The rule for dirty words."""
    gambling_words: GamblingWordRule = GamblingWordRule()
    """The rule for gambling words."""
    max_adult_score: float = Field(default=0.2, ge=0, le=1)
    """A document with a higher `adult_score` from the classifiers is dropped."""
