"""An object that only defines `_start`, for any processor and without a compiler."""

import struct

from linkdet.binary import elf

_NAMES = b"\0.text\0.symtab\0.strtab\0_start\0"
_CODE = bytes(16)
# The version of the ABI, where linkers insist on one.
_FLAGS = {"arm": 0x5000000, "armeb": 0x5000000, "loongarch64": 0x43, "powerpc64le": 2}
_COFF_MACHINES = {"x86_64": 0x8664, "i686": 0x14C, "aarch64": 0xAA64}


def tiny_coff(machine: str) -> bytes:
    header = struct.pack("<HH4xII4x", _COFF_MACHINES[machine], 1, 60 + len(_CODE), 1)
    section = struct.pack("<8s8xII12xI", b".text", len(_CODE), 60, 0x60500020)
    symbol = struct.pack("<8sIhHBB", b"_start", 0, 1, 0x20, 2, 0)
    return header + section + _CODE + symbol + struct.pack("<I", 4)


def tiny_elf(machine: str) -> bytes:
    bits, byte_order, number = next(key for key, name in elf.MACHINES.items() if name == machine)

    def pack(fields: str, *values: int) -> bytes:
        order = "<" if byte_order == "little" else ">"
        return struct.pack(order + fields.replace("W", "Q" if bits == 64 else "I"), *values)

    def name(text: bytes) -> int:
        return _NAMES.index(text)

    # A global symbol at the start of section 1.
    symbol = pack("IBxH16x" if bits == 64 else "I8xBxH", name(b"_start"), 0x10, 1)
    sections = [
        pack("IIWWWWIIWW", *row)
        for row in (
            (0,) * 10,
            (name(b".text"), 1, elf.ALLOC | elf.EXECUTE, 0, 64, len(_CODE), 0, 0, 4, 0),
            (name(b".symtab"), elf.SYMTAB, 0, 0, 128, 2 * len(symbol), 3, 1, 4, len(symbol)),
            (name(b".strtab"), elf.STRTAB, 0, 0, 192, len(_NAMES), 0, 0, 1, 0),
        )
    ]
    identity = elf.MAGIC + bytes([bits // 32, 1 + (byte_order == "big"), 1]) + bytes(9)
    sizes = (64 if bits == 64 else 52, 0, 0, len(sections[0]), len(sections), 3)
    header = identity + pack("HHIWWWI6H", 1, number, 1, 0, 0, 256, _FLAGS.get(machine, 0), *sizes)
    blocks = (header, _CODE, bytes(len(symbol)) + symbol, _NAMES)
    return b"".join([*(block.ljust(64, b"\0") for block in blocks), *sections])
