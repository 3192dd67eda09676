"""Generators of shared libraries whose exports overlap, and of the objects that use them."""

import json
from collections import Counter
from typing import Annotated

from msgspec import Meta

from linkdet.cases.generators.base import Count, ElfGenerator, Generator, Objects
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import Area, Binding, Unit
from linkdet.system.errors import ToolMissing

Libraries = Annotated[int, Meta(ge=1, le=50)]

# Apple's linker links nothing without this library.
SYSTEM_LIBRARY = """--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos, arm64e-macos ]
install-name: '/usr/lib/libSystem.B.dylib'
current-version: 1311
exports:
  - targets: [ x86_64-macos, arm64-macos, arm64e-macos ]
    symbols: [ dyld_stub_binder, __tlv_bootstrap, __tlv_atexit, ___cxa_atexit, _objc_msgSend ]
...
"""


class Imports(Generator, kw_only=True):
    """Shared libraries that export some of the same names, and objects that use them.

    Library N is listed in `NAME-libN.rsp`, for an earlier link of the case to build. With it comes
    a version script `NAME-libN.map` for ELF, or a list of exports `NAME-libN.def` for PE.
    """

    objects: Objects = 8
    count: Count = 300
    # The number of shared libraries.
    libraries: Libraries = 2
    # Refer to imports as if they were not: copy relocations and canonical PLT entries in an ELF
    # executable that is not position-independent, automatic imports under MinGW.
    direct: bool = False
    # If false, only functions are exported, as delayed loading requires.
    data: bool = True
    # For ELF: a variable with aliases is weak under its first name, as `environ` is.
    weak: bool = False

    def items(self) -> int:
        return (self.objects + self.libraries) * self.count

    def _indices(self) -> range:
        return range(self.count) if self.data else range(1, 2 * self.count, 2)

    def write(self, builder: Builder) -> list[str]:
        for library in range(self.libraries):
            self._library(builder, library)
        objects = []
        for _, unit in builder.units(self.objects):
            body = [self._use(builder, index) for index in builder.shuffled(self._indices())]
            unit.root(f"{self.name}_root", body)
            objects.append(builder.assemble(unit))
        return objects

    def _names(self, index: int) -> list[str]:
        """Return a symbol and its aliases. Even ones are data, which a copy must move as one."""
        name = f"{self.name}_{index}"
        return [name, f"{name}_b", f"{name}_a"] if index % 4 == 0 else [name]

    def _library(self, builder: Builder, library: int) -> None:
        unit = builder.unit(split=False)
        if builder.format == "mingw":
            unit.add_entry()
        exports = []
        for index in builder.shuffled(self._indices()):
            if index // 2 % self.libraries != library and builder.chance(0.6):
                continue
            name, *aliases = self._names(index)
            if index % 2:
                unit.function(name, (), "weak" if builder.tied() else "global")
            else:
                area: Area = builder.random.choice(("data", "rodata", "bss"))
                body = [f".zero {builder.random.randint(1, 40)}"]
                align = builder.random.choice((0, 3, 5))
                unit.define(name, area, body, align=align, aliases=aliases)
                if self.weak and aliases and builder.format == "elf":
                    unit.emit(f".weak {name}")
            exports += [(symbol, index) for symbol in (name, *aliases)]
        stem = f"-lib{library}"
        builder.write_lines(f"{stem}.rsp", [builder.assemble(unit)])
        if builder.format == "elf":
            # Libraries share version names, so that a name alone does not order them.
            nodes = (
                f"V{node} {{ {self.name}_none{node}_*; "
                + "".join(f"{name}; " for name, index in exports if index % 5 == node)
                + "};"
                for node in range(5)
            )
            builder.write_lines(f"{stem}.map", nodes)
        elif builder.format != "macho":
            entries = (name if index % 2 else f"{name} DATA" for name, index in exports)
            builder.write_lines(f"{stem}.def", ["EXPORTS", *entries])

    def _use(self, builder: Builder, index: int) -> str:
        name = builder.random.choice(self._names(index))
        if index % 2 and builder.chance(0.7):
            return builder.code.call.format(name)
        if self.direct and builder.format == "mingw":
            return f"{builder.code.word} {name}"
        if builder.format in ("coff", "mingw"):
            return builder.code.address.format(f"__imp_{name}")
        if self.direct and builder.format == "elf":
            return builder.code.absolute.format(name)
        return builder.code.got.format(name)


class Circles(ElfGenerator, kw_only=True):
    """A program, an archive and shared libraries that all define and use the same names.

    The libraries are linked already, by the system's `ld`, and `NAME-libs.rsp` lists them. Each
    needs the one before. Some are wanted only by another library, or only weakly, or not at all.
    """

    # It has its own archive and libraries.
    arrivals = ("object",)

    objects: Objects = 8
    count: Count = 300
    # The number of shared libraries.
    libraries: Libraries = 8

    def items(self) -> int:
        return (2 * self.objects + self.libraries) * self.count

    def write(self, builder: Builder) -> list[str]:
        if not builder.is_native:
            raise ToolMissing(f"ld does not link for {builder.machine} here")
        # Units from 0 are the program's objects, then the archive's members, then the libraries.
        first_member, first_library = self.objects, 2 * self.objects
        units = [unit for _, unit in builder.units(first_library + self.libraries)]
        uses: list[list[str]] = [[] for _ in units]
        # Nothing refers to the last library, so --as-needed has one to drop.
        places = range(len(units) - (self.libraries > 1))
        for index in range(self.objects * self.count // 4 + 1):
            name, area = f"{self.name}_{index}", _CIRCLE_AREAS[index % len(_CIRCLE_AREAS)]
            owners = builder.random.sample(places, builder.random.randint(1, 3))
            for owner in owners:
                self._define(builder, units[owner], name, area, owner >= first_library)
            for user in builder.random.sample(places, min(5, len(places))):
                if user not in owners and builder.chance(0.3):
                    units[user].emit(f".weak {name}")
                uses[user].append(self._use(builder, name, area))
        spare = builder.unit()
        for name in (f"{self.name}_weakly{each}" for each in range(self.count) if builder.tied()):
            # Two libraries offer it, and so does a member that nothing pulls in.
            offering = builder.tie_random.sample(units[first_library:], min(2, self.libraries))
            for unit in (spare, *offering):
                unit.function(name)
            units[0].emit(f".weak {name}")
            uses[0].append(builder.code.got.format(name))
        for unit, body in zip(units, uses, strict=True):
            unit.root(f"{self.name}_root", builder.shuffled(body))
        objects = [builder.assemble(unit) for unit in units]
        libraries: list[str] = []
        for number, member in enumerate(objects[first_library:]):
            name = f"lib{self.name}{number}.so"
            script = [f"V{node} {{ {self.name}_*{node}; }};" for node in range(number % 4 + 1)]
            builder.write_lines(".map", script)
            options = ["-soname", name, "--version-script", f"{self.name}.map", "-rpath=$ORIGIN"]
            builder.run(["ld", "-shared", *options, member, *libraries[-1:], "-o", name])
            (builder.folder / member).unlink()
            libraries.append(name)
        builder.write_lines("-libs.rsp", builder.shuffled(libraries))
        members = objects[first_member:first_library]
        members += [builder.assemble(spare)] if self.ties else []
        return [*objects[:first_member], builder.archive("", members)]

    def _define(self, builder: Builder, unit: Unit, name: str, area: Area, shared: bool) -> None:
        binding: Binding = "global" if shared and builder.random.choice((False, True)) else "weak"
        body = [builder.code.ret] if area == "text" else [f".zero {builder.random.randint(1, 24)}"]
        aliases = [f"{name}_alias"] if builder.chance(0.2) else []
        unit.define(name, area, body, binding, align=builder.random.choice((0, 3)), aliases=aliases)

    def _use(self, builder: Builder, name: str, area: Area) -> str:
        if area == "tdata":
            return builder.random.choice(
                [code for model, code in builder.code.tls.items() if not model.startswith("local")]
            ).format(name)
        in_data = f'.pushsection .data,"aw"\n.p2align 3\n{builder.code.word} {{0}}\n.popsection'
        calls = [builder.code.call] * 2 if area == "text" else []
        return builder.random.choice([builder.code.got, in_data, *calls]).format(name)


_CIRCLE_AREAS: tuple[Area, ...] = ("text", "data", "text", "bss", "text", "rodata", "tdata")


class Stubs(Generator, kw_only=True):
    """Mach-O libraries as text, in each of its three syntaxes, and objects that use them.

    Library N is `NAME-libN.tbd`. The first re-exports another, which the same file holds.
    """

    formats = ("macho",)

    objects: Objects = 4
    count: Count = 300

    def write(self, builder: Builder) -> list[str]:
        names = [f"_{self.name}_{index}" for index in range(self.count)]
        for version, text in enumerate((_stub_in_yaml, _stub_in_old_yaml, _stub_in_json)):
            # The first offers every name, since not all linkers read the others.
            offered = [name for name in names if not version or builder.chance(0.4)]
            path, offered = f"/usr/lib/lib{self.name}{version}", builder.shuffled(offered)
            # Listed again, so that a name is weak and strong, or in a library and in its inner one.
            offered += [name for name in offered if builder.tied()]
            builder.write_lines(f"-lib{version}.tbd", [text(path, offered)])
        objects = []
        for _, unit in builder.units(self.objects):
            ways = (builder.code.call, builder.code.got)
            unit.emit(*(f".weak_reference {name}" for name in names[::7]))
            body = [builder.random.choice(ways).format(name) for name in builder.shuffled(names)]
            unit.root(f"{self.name}_root", body)
            objects.append(builder.assemble(unit))
        return objects


def _stub_in_yaml(path: str, names: list[str]) -> str:
    targets = "targets: [ x86_64-macos, arm64-macos, arm64e-macos ]"
    start = f"--- !tapi-tbd\ntbd-version: 4\n{targets}"
    again = [name for name, times in Counter(names).items() if times > 1]
    weak_too = f"\n    weak-symbols: {again}" if again else ""
    return f"""{start}
install-name: '{path}.dylib'
current-version: 1.2.3
reexported-libraries:
  - {targets}
    libraries: [ "{path}_inner.dylib" ]
exports:
  - {targets}
    symbols: {names[::3]}
    weak-symbols: {names[1::3]}
{start}
install-name: '{path}_inner.dylib'
current-version: 1
exports:
  - {targets}
    symbols: {names[2::3]}{weak_too}
..."""


def _stub_in_old_yaml(path: str, names: list[str]) -> str:
    machines = "archs: [ x86_64, arm64 ]"
    return f"""--- !tapi-tbd-v3
{machines}
platform: macosx
install-name: {path}.dylib
exports:
  - {machines}
    symbols: {names[::2]}
    weak-def-symbols: {names[1::2]}
    objc-classes: [ Stubbed ]
..."""


def _stub_in_json(path: str, names: list[str]) -> str:
    targets = [{"target": f"{each}-macos", "min_deployment": "11"} for each in ("x86_64", "arm64")]
    library = {
        "target_info": targets,
        "install_names": [{"name": f"{path}.dylib"}],
        "current_versions": [{"version": "1.2"}],
        "exported_symbols": [{"text": {"global": names[::2], "weak": names[1::2]}}],
    }
    return json.dumps({"tapi_tbd_version": 5, "main_library": library})
