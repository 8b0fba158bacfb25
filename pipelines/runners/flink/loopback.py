"""Keeps Beam's Java gRPC servers off the network. They have no authentication, and whoever reaches one can run code.

One method, `createServer(services, address)` in Beam's ServerFactory, opens them all: the job and artifact services,
and those through which a TaskManager feeds its workers. It is given a loopback address, and tells its clients that
address, but calls `forPort(address.getPort())`, which binds every interface. No option changes that. So a copy of its
class that calls `forAddress(address)` goes first on the class path, which Beam also ships to a cluster's TaskManagers.

The copy is edited as bytes, so that it fits whichever jar is in use and needs no Java compiler. The format is in
chapter 4 of the Java Virtual Machine Specification.
"""

import glob
import os
import struct
import zipfile
from pathlib import Path

from fodder_core.errors import FodderError

_FACTORY = "org/apache/beam/sdk/fn/server/ServerFactory$InetSocketAddressServerFactory.class"

_COUNT_AT = 8  # Of the constants, which follow it.
_TEXT, _METHOD, _NAME_AND_TYPE = 1, 10, 12
_TAKE_TWO_PLACES = (5, 6)
# The bytes after each other tag.
_SIZES = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}
_INVOKE_VIRTUAL, _INVOKE_STATIC = 0xB6, 0xB8
_THREE_NOPS = bytes(3)


def confine_to_loopback(class_path: str, main_class: str, folder: Path) -> str:
    """The class path, behind a jar with the edited class, which is written to `folder`."""
    jars = sorted(glob.glob(glob.escape(class_path[:-1]) + "*.jar")) if class_path.endswith("*") else [class_path]
    if _find(main_class.replace(".", "/") + ".class", jars) is None:
        return class_path  # Java will say so, and open nothing.
    original = _find(_FACTORY, jars)
    if (edited := original and _bind_to_address(original)) is None:
        raise FodderError(
            f"The job server in {class_path} is of a version of Beam whose ports Fodder can't keep off the network. "
            "Leave out --flink_job_server_jar, and install the Beam that constraints.txt names."
        )
    path = folder / "loopback.jar"
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(_FACTORY, edited)
    return os.pathsep.join([str(path), class_path])


def _find(name: str, jars: list[str]) -> bytes | None:
    for path in jars:
        with zipfile.ZipFile(path) as jar:
            if name in jar.namelist():
                return jar.read(name)
    return None


def _bind_to_address(code: bytes) -> bytes | None:
    """None if the class opens its port in a way that isn't known here."""
    constants, end = _read_constants(code)

    def parts(index: int) -> tuple[int, ...]:
        return struct.unpack(">HH", constants[index][1:])

    def text(index: int) -> bytes:
        return constants[index][3:]

    methods = {text(parts(parts(index)[1])[0]): index for index, each in constants.items() if each[0] == _METHOD}
    if b"forPort" not in methods:
        return code if b"forAddress" in methods else None
    call = struct.pack(">BH", _INVOKE_STATIC, methods[b"forPort"])
    calls = struct.pack(">BH", _INVOKE_VIRTUAL, methods.get(b"getPort", 0)) + call
    if not code[end:].count(calls) == code[end:].count(call) == 1:
        return None

    builder, name_and_type = parts(methods[b"forPort"])
    signature = text(parts(name_and_type)[1]).replace(b"(I)", b"(Ljava/net/SocketAddress;)")
    (first,) = struct.unpack_from(">H", code, _COUNT_AT)
    added = [
        *(struct.pack(">BH", _TEXT, len(each)) + each for each in (b"forAddress", signature)),
        struct.pack(">BHH", _NAME_AND_TYPE, first, first + 1),
        struct.pack(">BHH", _METHOD, builder, first + 2),
    ]
    # The code keeps its length, so no offset in the class moves.
    rest = code[end:].replace(calls, _THREE_NOPS + struct.pack(">BH", _INVOKE_STATIC, first + 3))
    return b"".join([code[:_COUNT_AT], struct.pack(">H", first + len(added)), code[_COUNT_AT + 2 : end], *added, rest])


def _read_constants(code: bytes) -> tuple[dict[int, bytes], int]:
    """Each constant with its tag, by its index, and where the last one ends."""
    constants = {}
    (count,) = struct.unpack_from(">H", code, _COUNT_AT)
    index, start = 1, _COUNT_AT + 2
    while index < count:
        tag = code[start]
        end = start + 1 + (2 + struct.unpack_from(">H", code, start + 1)[0] if tag == _TEXT else _SIZES[tag])
        constants[index] = code[start:end]
        index, start = index + (2 if tag in _TAKE_TWO_PLACES else 1), end
    return constants, start
