"""A function's symbol as a maintainer would say it: `mold::create_output_sections`."""

import re
from collections.abc import Iterator
from functools import lru_cache

import multi_demangle

from linkdet.source.libraries import is_library_function

# The only name that line tables give to an inlined C++ closure.
CALL_OPERATOR = "operator()"
_LONGEST_SYMBOL = 20_000
# "module+0x1234" stands for a function without a symbol.
_ADDRESS = re.compile(r"\+0x[0-9a-f]+$")
_WITHOUT_RETURN_TYPE = multi_demangle.DemangleOptions(return_type=False, parameters=False)
# What compilers add to a copy of a function: .cold, .isra.0, .llvm.123.
_COPY_SUFFIX = re.compile(r"\.(?:cold|part|isra|constprop|lto_priv|llvm|localalias|\d).*")
_OPERATOR = re.compile(r"\boperator ?(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?)|->")
_CLOSURE = re.compile(r"::(?:\{lambda|\{\{closure|\{closure|\$_\d|'lambda)")
_NESTED_NAME = re.compile(r"_ZZ*N?[KVRO]*(St)?L?")
# Rust's v0 mangling names no crate for the methods of these, as in `<[T]>::sort_by_key`.
_BUILT_IN_TYPE = re.compile(r"<(?:&|mut )*(?:[\[(*!]|(?:[iuf]\d+|[iu]size|str|bool|char)[ >])")
# The first crate in a v0 symbol is the one with the `impl`, which the demangled name leaves out.
# `Y` stands for a method that has none, since its trait provides it.
_V0_START = re.compile(r"_R(?:I|N\w|[MX](?:s[^\W_]*_)?)*(?:Y|C(?:s[^\W_]*_)?(\d{1,4})_?)")
_OPENING, _CLOSING = "<({[", ">)}]"
# The brackets in an operator's name must not be matched with those of templates.
_HIDE_BRACKETS = str.maketrans("<>()[]", "\1\2\3\4\5\6")
_SHOW_BRACKETS = {hidden: bracket for bracket, hidden in _HIDE_BRACKETS.items()}


@lru_cache(maxsize=4096)
def demangled(symbol: str) -> str:
    """The demangled name, with the brackets of operators hidden until `short_name`."""
    if _ADDRESS.search(symbol):
        return symbol
    symbol = _COPY_SUFFIX.sub("", symbol[:_LONGEST_SYMBOL])
    text: str = multi_demangle.demangle_symbol(symbol, _WITHOUT_RETURN_TYPE)
    text = _leading_names(text) or text
    if text.startswith("<") and is_library_function(crate := f"{_crate_with_code(symbol, text)}::"):
        text = crate + text
    text = text.replace("(anonymous namespace)::", "")
    return _OPERATOR.sub(lambda match: match[0].translate(_HIDE_BRACKETS), text)


def _crate_with_code(symbol: str, text: str) -> str:
    """`<Symbol as ToString>::to_string` is a library's code, although it has the linker's type."""
    if not (start := _V0_START.match(symbol)):
        return ""
    if start[1]:
        return symbol[start.end() :][: int(start[1])]
    return implemented_trait(text).partition("::")[0]


def short_name(text: str) -> str:
    """A demangled name without arguments. A closure goes by the function that it is written in."""
    parts = []
    for index, part in enumerate(split_outside_brackets(text, "::")):
        if _CLOSURE.match(f"::{part}"):
            break
        if part.startswith("<impl ") and " for " in part:
            part = implementing_type(part).rpartition("::")[2]
        elif part.startswith("<") and index == 0:
            part = "core" if _BUILT_IN_TYPE.match(part) else implementing_type(part)
        if name := re.split(r"[<({\[]", part)[0].strip().removesuffix(" const"):
            parts.append(name)
    return "::".join(parts).translate(_SHOW_BRACKETS)


def implementing_type(part: str) -> str:
    """The type in Rust's `<Type as Trait>` and `<impl Trait for Type>`."""
    inside = part[1:-1]
    own = split_outside_brackets(split_outside_brackets(inside, " for ")[-1], " as ")[0]
    return short_name(re.sub(r"^(?:[&*]|mut |const |dyn )+", "", own).lstrip("<"))


def implemented_trait(text: str) -> str:
    first = split_outside_brackets(text, "::")[0]
    sides = split_outside_brackets(first[1:-1], " as ") if first.startswith("<") else []
    return short_name(sides[1]) if len(sides) == 2 else ""


def is_closure(text: str) -> bool:
    scopes = split_outside_brackets(text, "::")
    return short_name(text) == CALL_OPERATOR or any(_CLOSURE.match(f"::{each}") for each in scopes)


def closure_owners(text: str) -> Iterator[str]:
    """The functions whose closures a name mentions, as in `tbb::start_for<f()::{lambda}>::run`."""
    for closure in _CLOSURE.finditer(text):
        start, depth = closure.start(), 0
        while start:
            char = text[start - 1]
            if depth == 0 and (char in f"{_OPENING},&*=" or _ends_name(text, start - 1)):
                break
            depth += (char in _CLOSING) - (char in _OPENING)
            start -= 1
        yield short_name(text[start : closure.start()])


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for token in re.finditer(rf"[<({{\[>)}}\]]|{separator}", text):
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        if token[0] == separator and depth == 0:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]


def _ends_name(text: str, at: int) -> bool:
    return text[at] == " " and not text.startswith(" const", at)


def _leading_names(symbol: str) -> str:
    """The scopes at the start of a C++ symbol that the demangler gave up on."""
    start = _NESTED_NAME.match(symbol)
    if not start:
        return ""
    names, rest = ["std"] if start[1] else [], symbol[start.end() :]
    while length := re.match(r"\d{1,4}", rest):
        end = length.end() + int(length[0])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(name for name in names if not name.startswith("_GLOBAL__N"))
