"""A generator of source code, for what only a compiler writes: debug info, bitcode, wasm.

The code needs no headers and no libraries. Objects share types, inline functions, strings and
macros, as the files of a real project share headers.
"""

from typing import Literal

from msgspec import field

from linkdet.cases.generators.base import Count, Generator, Objects
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.machines import CLANG_TARGETS
from linkdet.cases.generators.units import ENTRY
from linkdet.system.errors import ToolMissing

# Each piece is formatted with p (the prefix), k (an item), j (another item) and n (the object).
TYPE = """
#define {p}_LIMIT{k} {k}
enum {p}_state{k} {{ {p}_idle{k}, {p}_busy{k} }};
typedef struct {p}_node{k} {{
  struct {p}_node{j} *next; int values[{k} % 5 + 1]; enum {p}_state{k} state;
}} {p}_type{k};
"""
FUNCTIONS = """
int {p}_call{other}_{k}(int);
static {p}_type{k} {p}_private{k};
static int {p}_helper{k}(int x) {{ return x * {p}_LIMIT{k} + 1; }}
{weak} int {p}_fallback{k}(int x) {{ return x + {n}; }}
const char *{p}_text{n}_{k} = "item {j} of {p}";
int (*{p}_hook{n}_{k})(int) = {p}_fallback{k};
int {p}_same{n}_{k}(int x) {{ return x ^ {j}; }}
int {p}_call{n}_{k}(int x) {{
  {p}_private{k}.values[0] += {p}_hook{n}_{k}(x) + {p}_text{n}_{k}[x];
  return x ? {p}_call{other}_{k}(x - 1) + {p}_helper{k}(x) + {extra} : {p}_same{n}_{k}(x);
}}
"""
VARIETY = """
{weak} __thread int {p}_own{k} = {n};
static __thread int {p}_zeroed{k};
#if defined __ELF__ && !defined __cplusplus
__attribute__((common)) char {p}_common{k}[{n} % 3 + 1];
__attribute__((weak)) int {p}_absent{j}(int);
#define {p}_MORE{k} ({p}_common{k}[x] + ({p}_absent{j} ? {p}_absent{j}(x) : 0))
#else
#define {p}_MORE{k} 0
#endif
int {p}_vary{n}_{k}(int x) {{
  switch (x) {{
    case 0: return {p}_own{k}++;
    case 1: return {p}_zeroed{k}++;
    case 2: return x * {j}.25;
    case 3: return L"wide {j}"[x];
    case 4: return {p}_MORE{k};
  }}
  return 0;
}}
"""
# Things of no size, names that differ only in case, aliases, and one name for different types.
TIES = """
#ifdef __cplusplus
extern "C" {{
#endif
static struct {p}_mine{k} {{ char of{n}[{n} + 1]; }} {p}_hidden{k};
typedef char {p}_sized{k}[{n} + 1];
static enum {{ {p}_value{k} = {n} }} {p}_choice{k};
static {p}_sized{k} {p}_HIDDEN{k};
char {p}_nothing{n}_{k}[0], {p}_Nothing{n}_{k}[0];
void {p}_never{n}_{k}(void) {{ __builtin_unreachable(); }}
int {p}_equal{n}_{k}(int x) {{ return x ^ {j}; }}
int {p}_Equal{n}_{k}(int x) {{ return x ^ {j}; }}
#ifndef __APPLE__
int {p}_also{n}_{k}(int) __attribute__((alias("{p}_equal{n}_{k}")));
static int {p}_alias{k}(int) __attribute__((used, alias("{p}_equal{n}_{k}")));
#endif
const void *volatile {p}_kept{n}_{k}[] = {{
  &{p}_hidden{k}, &{p}_HIDDEN{k}, &{p}_choice{k}, {p}_nothing{n}_{k}, {p}_Nothing{n}_{k},
  (void *){p}_never{n}_{k}, (void *){p}_equal{n}_{k}, (void *){p}_Equal{n}_{k}, "", "{p}",
}};
__attribute__((constructor)) static void {p}_early{k}(void) {{ {p}_kept{n}_{k}[0] = 0; }}
#if defined __ELF__ || defined __wasm__
__attribute__((weak)) int {p}_optional{j}(int);
int (*volatile {p}_option{n}_{k})(int) = {p}_optional{j};
#endif
#ifdef __cplusplus
}}
#endif
"""
CLASSES = """
namespace {p}_space{k} {{
  template <int N> struct Box {{
    virtual int get(int x) {{ static int calls; return calls += x + N; }}
    virtual int zero() {{ return 0; }}
    {p}_type{k} held;
  }};
  inline int use(int x) {{ static Box<{j}> box; Box<{j}> *any = &box; return any->get(x); }}
}}
"""
OBJECTIVE_C = """
__attribute__((objc_root_class)) @interface {p}_Class{k}
+ (int)make{j}:(int)x;
@end
@interface {p}_Class{k} (Part{n})
@end
@implementation {p}_Class{k} (Part{n})
+ (int)part{n}_{j}:(int)x {{ return [self make{j}:x]; }}
@end
"""
OBJECTIVE_C_OWNER = """
@implementation {p}_Class{k}
+ (int)make{j}:(int)x {{ return x; }}
@end
"""
# language: (what it adds to each item, an expression that uses it)
EXTRAS = {
    "c": ("", "0"),
    "c++": (CLASSES, "{p}_space{k}::use(x)"),
    "objective-c": (OBJECTIVE_C, "[{p}_Class{k} make{j}:x]"),
}


class Program(Generator, kw_only=True):
    """Compiled C, C++ or Objective-C."""

    # Nothing could use a library of it, since only the compiler knows its symbols.
    arrivals = ("object", "archive", "bitcode", "archived-bitcode")

    objects: Objects = 6
    count: Count = 30
    # The language of the sources.
    language: Literal["c", "c++", "objective-c"] = "c"
    # gcc compiles for the host alone.
    compiler: Literal["clang", "gcc"] = "clang"
    # Further options for the compiler.
    flags: list[str] = field(default_factory=list)
    # Put all objects but the first into an archive.
    archived: bool = False
    # Add thread-local, common and undefined weak symbols, jump tables and floating-point constants.
    varied: bool = False

    @classmethod
    def supports(cls, machine: str, format: str) -> bool:
        return (format, machine) in CLANG_TARGETS

    def write(self, builder: Builder) -> list[str]:
        command = [*self._compiler(builder), *self.flags, *builder.lto, "-c", "-x", self.language]
        partners = [builder.random.randrange(self.count) for _ in range(self.count)]
        headers = [f"{self.name}-{part}.h" for part in range(min(self.count, 8))]
        for part in range(len(headers)):
            items = range(part, self.count, len(headers))
            types = (TYPE.format(p=self.name, k=k, j=partners[k]) for k in items)
            builder.write_lines(f"-{part}.h", types)
        objects = []
        for number in range(self.objects):
            includes = [f'#include "{header}"' for header in builder.shuffled(headers)]
            source = [*includes, *self._definitions(builder, number, partners)]
            builder.write_lines(f"-{number}.src", source)
            objects.append(builder.next_object())
            builder.run([*command, f"{self.name}-{number}.src", "-o", objects[-1]])
        if self.archived or "archive" in self.arrives:
            tool = "llvm-ar" if self.compiler == "clang" else "gcc-ar"
            objects[1:] = [builder.archive("", objects[1:], tool=tool)]
        if builder.format != "wasm":
            objects += [builder.assemble(unit, as_is=True) for _, unit in builder.units(1)]
        return objects

    def _compiler(self, builder: Builder) -> list[str]:
        if self.compiler == "clang":
            command = [*builder.clang(), "-fdebug-compilation-dir=."]
        elif builder.is_native:
            command = ["gcc", f"-ffile-prefix-map={builder.folder}=.", f"-frandom-seed={self.name}"]
        else:
            raise ToolMissing(f"gcc does not compile {builder.format} for {builder.machine} here")
        command += ["-w", "-ffunction-sections", "-fdata-sections", "-fno-stack-protector"]
        if builder.format == "elf":
            command.append("-fPIC")
        if self.language == "c++":
            command += ["-fno-rtti", "-fno-exceptions", "-fno-threadsafe-statics"]
        return command

    def _definitions(self, builder: Builder, number: int, partners: list[int]) -> list[str]:
        declarations, expression = EXTRAS[self.language]
        # PE allows no two weak definitions of a function.
        weak = "static" if builder.format in ("coff", "mingw") else "__attribute__((weak))"
        pieces = []
        for k in builder.shuffled(range(self.count)):
            values = {"p": self.name, "k": k, "j": partners[k], "n": number}
            pieces.append(declarations.format(**values))
            if self.language == "objective-c" and k % self.objects == number:
                pieces.append(OBJECTIVE_C_OWNER.format(**values))
            other = builder.random.randrange(self.objects)
            extra = expression.format(**values)
            if self.varied:
                pieces.append(VARIETY.format(**values, weak=weak))
                extra += f" + {self.name}_vary{number}_{k}(x)"
            if builder.tied():
                pieces.append(TIES.format(**values))
            pieces.append(FUNCTIONS.format(**values, other=other, extra=extra, weak=weak))
        calls = "".join(f"{self.name}_call{number}_{k}(1); " for k in range(0, self.count, 2))
        priority = "" if builder.format == "macho" else f"({builder.random.choice((101, 200))})"
        pieces.append(f"__attribute__((constructor{priority})) static void root() {{ {calls}}}")
        if number == 0 and builder.format == "wasm":
            pieces.append(f'void entry(void) __asm__("{ENTRY}");')
            pieces.append("__attribute__((weak)) void entry(void) {}")
        return pieces
