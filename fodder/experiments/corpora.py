"""The data sets of a comparison as sources, all under one tokenizer. Beam is loaded only if one needs tokenizing."""

from collections.abc import Mapping
from pathlib import Path

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.inventory import INVENTORY_NAME, Inventory, load_inventory
from mixes.recipe import Source, TokenizerInfo
from mixes.selection import Selection
from mixes.tokenizer import LoadedTokenizer, load_tokenizer
from pipelines.progress import Watcher

_SAMPLE_CHARACTERS = 50_000_000


def is_tokenized(address: str) -> bool:
    """A curated folder's own `tokens/` doesn't count: it may date from before the folder was curated again."""
    return storage.exists(storage.join(address, INVENTORY_NAME))


def choose_tokenizer(addresses: Mapping[str, str], name: str | None, vocab_size: int, folder: Path) -> TokenizerInfo:
    """The one named, or else that of a tokenized folder, or else one trained on all the data, which favours none."""
    if name:
        return _save(load_tokenizer(name), folder)
    if tokenized := next(filter(is_tokenized, addresses.values()), None):
        return load_inventory(tokenized).tokenizer
    from mixes.tokenizer_training import train_tokenizer
    from pipelines.tokenize.sampling import SampleSettings, sample_texts

    sample = sample_texts(list(addresses.values()), SampleSettings(sample_characters=_SAMPLE_CHARACTERS))
    return _save(train_tokenizer(sample.training, vocab_size), folder)


def load_corpora(
    addresses: Mapping[str, str], tokenizer: TokenizerInfo, folder: Path, watcher: Watcher | None = None
) -> dict[str, Source]:
    """Each data set as one source. Those that are not tokenized yet are tokenized into `folder`."""
    sources = {}
    for number, (name, address) in enumerate(addresses.items(), 1):
        if is_tokenized(address):
            inventory = load_inventory(address)
        else:
            inventory = _tokenize(address, tokenizer, folder, number, watcher)
        if inventory.tokenizer.sha256 != tokenizer.sha256:
            raise FodderError(
                f"{address} has another tokenizer than {tokenizer.path}, so losses could not be compared. "
                "Give the data as it was before `fodder tokenize`, and it will be tokenized to match."
            )
        sources[name] = inventory.sources({name: Selection()})[name]
    return sources


def _save(tokenizer: LoadedTokenizer, folder: Path) -> TokenizerInfo:
    """Named by its checksum, since the runs of an earlier experiment in this folder may need another."""
    return tokenizer.save(str(folder / "tokenizer" / tokenizer.sha256[:12]))


def _tokenize(address: str, tokenizer: TokenizerInfo, folder: Path, number: int, watcher: Watcher | None) -> Inventory:
    from pipelines.engine.workspace import work_folder
    from pipelines.tokenize import TokenizeSettings, tokenize

    # Beside the tokens, where it would go by default, the work would lie inside the experiment's output.
    output, work = folder / "tokens" / str(number), storage.join(work_folder(str(folder)), str(number))
    settings = TokenizeSettings(tokenizer=tokenizer.path)
    return tokenize([address], str(output), settings, work=work, watcher=watcher, replace=True)
