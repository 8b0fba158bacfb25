"""Token files in Megatron's indexed format: `PREFIX.bin` holds the tokens, and `PREFIX.idx` says where documents start.

The layout is that of `megatron.core.datasets.indexed_dataset`, with one sequence to a document. `PREFIX.hashes` has a
hash of each document, by which copies are found without reading the tokens. Validation files also have `PREFIX.bytes`,
the UTF-8 size of each document's text, which bits per byte needs.
"""

import hashlib
import struct
from collections.abc import Iterable, Sequence

import numpy as np
import xxhash
from pydantic import BaseModel, ConfigDict, Field

from fodder_core import storage
from fodder_core.errors import FodderError

_MAGIC = b"MMIDIDX\x00\x00"
_HEADER = struct.Struct("<9sQBQQ")
_DTYPES: dict[int, np.dtype] = {4: np.dtype("<i4"), 8: np.dtype("<u2")}
_TEXT_BYTES = np.dtype("<u4")
_HASH = np.dtype("<u8")

SUFFIXES = ("bin", "idx", "hashes", "bytes")


class TokenFile(BaseModel):
    """A pair of token files, and what they must hold."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    path: str
    """Without `.bin` or `.idx`. Stored relative to the file that names it, unless it is on other storage."""
    documents: int = Field(ge=1)
    tokens: int = Field(ge=1)
    sha256: str
    """Of the `.bin` followed by the `.idx`."""


def token_dtype(vocab_size: int) -> np.dtype:
    """The type that Megatron and GPT-NeoX would choose for this vocabulary."""
    return _DTYPES[8 if vocab_size < 65500 else 4]


def write_token_file(
    prefix: str, documents: Iterable[np.ndarray], vocab_size: int, text_bytes: Sequence[int] | None = None
) -> TokenFile:
    """Write at least one document, each already ending in the end-of-document token."""
    dtype, digest, sizes, hashes = token_dtype(vocab_size), hashlib.sha256(), [], []
    with storage.publish(f"{prefix}.bin") as file:
        for document in documents:
            content = np.asarray(document, dtype).tobytes()
            file.write(content)
            digest.update(content)
            sizes.append(len(document))
            hashes.append(xxhash.xxh3_64_intdigest(content))
    index = _encode_index(np.array(sizes, "<i4"), dtype)
    digest.update(index)
    storage.write_bytes(f"{prefix}.idx", index)
    storage.write_bytes(f"{prefix}.hashes", np.array(hashes, _HASH).tobytes())
    if text_bytes is not None:
        storage.write_bytes(f"{prefix}.bytes", np.array(text_bytes, _TEXT_BYTES).tobytes())
    return TokenFile(path=prefix, documents=len(sizes), tokens=sum(sizes), sha256=digest.hexdigest())


def _encode_index(lengths: np.ndarray, dtype: np.dtype) -> bytes:
    code = next(code for code, known in _DTYPES.items() if known == dtype)
    pointers = (np.cumsum(lengths, dtype="<i8") - lengths) * dtype.itemsize
    boundaries = np.arange(len(lengths) + 1, dtype="<i8")
    header = _HEADER.pack(_MAGIC, 1, code, len(lengths), len(boundaries))
    return b"".join([header, lengths.tobytes(), pointers.tobytes(), boundaries.tobytes()])


class TokenReader:
    """The documents of one pair of token files, memory-mapped. Remote files are fetched into the cache first."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        index = _map(f"{prefix}.idx")
        magic, version, code, count, boundaries = _HEADER.unpack(bytes(index[: _HEADER.size]).ljust(_HEADER.size))
        if (magic, version) != (_MAGIC, 1) or code not in _DTYPES:
            raise FodderError(f"{prefix}.idx is not a Megatron index of 16-bit or 32-bit tokens. Tokenize again.")
        if not count or len(index) != _HEADER.size + 12 * count + 8 * boundaries:
            raise FodderError(f"{prefix}.idx is cut short or damaged. Copy it again, or tokenize again.")
        self.lengths = np.frombuffer(index, "<i4", count, _HEADER.size)
        self._pointers = np.frombuffer(index, "<i8", count, _HEADER.size + 4 * count)
        self._width = _DTYPES[code].itemsize
        content, expected = _map(f"{prefix}.bin"), self.offset(count) * self._width
        if len(content) != expected:
            raise FodderError(
                f"{prefix}.bin has {len(content):,} bytes, and its index says {expected:,}. "
                "Copy it again, or tokenize again."
            )
        self.tokens = content.view(_DTYPES[code])

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, document: int) -> np.ndarray:
        start = int(self._pointers[document]) // self._width
        return self.tokens[start : start + int(self.lengths[document])]

    def offset(self, document: int) -> int:
        """The number of tokens before a document. `len(self)` gives them all."""
        if document == len(self):
            return self.offset(document - 1) + int(self.lengths[-1])
        return int(self._pointers[document]) // self._width

    def text_bytes(self) -> np.ndarray:
        """The UTF-8 size of each document's text. Only validation files have it."""
        content = storage.read_bytes(f"{self.prefix}.bytes")
        if len(content) != len(self) * _TEXT_BYTES.itemsize:
            raise FodderError(f"{self.prefix}.bytes is cut short or damaged. Copy it again, or tokenize again.")
        return np.frombuffer(content, _TEXT_BYTES)


def _map(address: str) -> np.ndarray:
    path = storage.fetch(address)
    if not path.stat().st_size:
        return np.empty(0, np.uint8)
    # A plain view, because slicing the memmap subclass is several times slower.
    return np.asarray(np.memmap(path, np.uint8, "r"))


def document_hashes(file: TokenFile) -> np.ndarray:
    """A hash of each document's tokens. Files that have no `.hashes`, as those of version 1, are read whole."""
    address = f"{file.path}.hashes"
    if storage.is_file(address) and len(content := storage.read_bytes(address)) == file.documents * _HASH.itemsize:
        return np.frombuffer(content, _HASH)
    reader = TokenReader(file.path)
    return np.fromiter((xxhash.xxh3_64_intdigest(reader[at].data) for at in range(len(reader))), _HASH)


def checksum(prefix: str) -> str:
    """What `TokenFile.sha256` should be for the files as they are now."""
    digest = hashlib.sha256()
    for suffix in (".bin", ".idx"):
        with storage.fetch(prefix + suffix).open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()
