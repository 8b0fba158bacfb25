"""The `safety` stage: block lists, opt-outs and dirty words."""

from curation.safety.block_lists import BlockList, compile_lists
from curation.safety.dirty_words import DirtyWords, compile_dirty_words
from curation.safety.opt_outs import check_opt_out
from curation.safety.settings import SafetySettings
from curation.safety.term_lists import TermCounts, built_in_digest, count_terms

__all__ = [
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
