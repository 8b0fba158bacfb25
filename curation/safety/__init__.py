"""The `safety` stage: address rules, block lists, opt-outs, and adult and gambling words."""

from curation.safety.address_rules import ADDRESS_WORDS, AddressRules
from curation.safety.block_lists import BlockList, compile_lists
from curation.safety.dirty_words import DirtyWords, compile_dirty_words
from curation.safety.opt_outs import check_opt_out
from curation.safety.settings import SafetySettings
from curation.safety.term_lists import TermCounts, built_in_digest, count_terms

__all__ = [
    "ADDRESS_WORDS",
    "AddressRules",
    "BlockList",
    "DirtyWords",
    "SafetySettings",
    "TermCounts",
    "built_in_digest",
    "check_opt_out",
    "compile_dirty_words",
    "compile_lists",
    "count_terms",
]
