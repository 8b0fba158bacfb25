"""What counts as personal data, and what is done with it."""

from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from fodder_core.settings import Settings

PiiType = Literal["email", "phone", "card", "iban", "ip", "ssn", "secret", "name"]
Policy = Literal["redact", "drop", "count"]

PLACEHOLDERS: dict[PiiType, str] = {
    "email": "<EMAIL_ADDRESS>",
    "phone": "<PHONE_NUMBER>",
    "card": "<CREDIT_CARD>",
    "iban": "<IBAN_CODE>",
    "ip": "<IP_ADDRESS>",
    "ssn": "<US_SSN>",
    "secret": "<SECRET>",
    "name": "<PERSON>",
}


class Hit(NamedTuple):
    """`text[start:end]` is personal data."""

    start: int
    end: int
    type: PiiType


class SiteRule(Settings):
    """Llama 3's rule: leave out the sites that hold much personal data (section 3.1.1)."""

    enabled: bool = True
    """Drop every page of a site whose pages are dense in personal data."""
    min_pages: int = Field(default=5, ge=1)
    """The evidence needed: a site with fewer dense pages than this is never dropped."""
    min_share: float = Field(default=0.5, gt=0, le=1)
    """The share of a site's pages that must be dense."""
    min_values: int = Field(default=3, ge=1)
    """A dense page holds at least this many different values."""
    min_density: float = Field(default=1.0, ge=0)
    """A dense page holds at least this many different values for each 1,000 characters."""


class PiiSettings(Settings):
    """Personal data. Each type is replaced (`redact`), drops its document (`drop`) or stays as it is (`count`)."""

    email: Policy = "redact"
    """E-mail addresses."""
    phone: Policy = "redact"
    """Phone numbers."""
    card: Policy = "redact"
    """Payment card numbers."""
    iban: Policy = "redact"
    """International bank account numbers."""
    ip: Policy = "redact"
    """Public IPv4 and IPv6 addresses."""
    ssn: Policy = "redact"
    """US social security numbers."""
    secret: Policy = "redact"
    """Private keys, access tokens, and passwords in URLs."""
    name: Policy = "redact"
    """People's names. They are looked for only if `name_model` is set."""
    name_model: str | None = None
    """An installed spaCy pipeline, or its folder, that finds names: `en_core_web_sm`, for example."""
    phone_regions: tuple[str, ...] = ("GB", "DE", "FR", "IT", "IN", "BR", "TH", "AU", "JP", "RU")
    """Countries whose national phone numbers are found even with no word such as "phone" beside them."""
    sites: SiteRule = SiteRule()
    """The rule for whole sites."""

    @field_validator("phone_regions", mode="before")
    @classmethod
    def _read_regions(cls, regions: object) -> object:
        from phonenumbers import SUPPORTED_REGIONS

        regions = regions.split(",") if isinstance(regions, str) else regions
        if not isinstance(regions, list | tuple):
            return regions
        # YAML reads Norway's code as false.
        codes = tuple("NO" if region is False else str(region).strip().upper() for region in regions)
        for code in codes:
            if code not in SUPPORTED_REGIONS:
                raise ValueError(f"{code} is not a country's ISO 3166 code, such as GB or DE")
        return codes

    def hides(self, kind: PiiType) -> bool:
        """Whether values of this type must stay out of the output."""
        return getattr(self, kind) != "count"

    def hiding_all(self) -> "PiiSettings":
        """For text that is shown beside the corpus: a type that is only counted is redacted too."""
        return self.model_copy(update={kind: "redact" for kind in PLACEHOLDERS if not self.hides(kind)})
