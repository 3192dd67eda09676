"""One way to spell each kind of reference on each processor, so that generators need know none.

Generated code is linked and never run: a sequence only has to carry the right relocations, in
the shape that linkers expect when they relax it. `{0}` is the symbol.
"""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Instructions:
    word_size: int
    # The power of two that code must be aligned to.
    code_align: int
    ret: str
    call: str
    jump: str
    # Loads the 16-bit halves {0} and {1}, which makes one function differ from another.
    halves: str
    # Position-independent address of a symbol that cannot be preempted.
    address: str
    got: str
    # An address fixed at link time: against a shared library it needs a copy or a canonical PLT.
    absolute: str = ""
    tls: dict[str, str] = field(default_factory=dict)
    # What each ELF object starts with.
    prologue: str = ""

    @property
    def word(self) -> str:
        return ".quad" if self.word_size == 8 else ".long"

    def constant(self, value: int) -> str:
        return self.halves.format(value & 0xFFFF, value >> 16 & 0x7FFF)


X86_64 = Instructions(
    word_size=8,
    code_align=0,
    ret="ret",
    call="call {0}",
    jump="jmp {0}",
    halves="movl $({1}*65536+{0}), %eax",
    address="leaq {0}(%rip), %rax",
    got="movq {0}@GOTPCREL(%rip), %rax",
    absolute="movl ${0}, %eax",
    tls={
        "global-dynamic": ".byte 0x66\nleaq {0}@tlsgd(%rip), %rdi\n"
        ".byte 0x66, 0x66, 0x48\ncall __tls_get_addr@PLT",
        "local-dynamic": "leaq {0}@tlsld(%rip), %rdi\ncall __tls_get_addr@PLT\n"
        "leaq {0}@dtpoff(%rax), %rcx",
        "initial-exec": "movq {0}@gottpoff(%rip), %rax",
        "local-exec": "movq %fs:{0}@tpoff, %rax",
        "descriptor": "leaq {0}@tlsdesc(%rip), %rax\ncall *{0}@tlscall(%rax)",
    },
)

I686 = replace(
    X86_64,
    word_size=4,
    call="call {0}@PLT",
    jump="jmp {0}@PLT",
    address="leal {0}@GOTOFF(%ebx), %eax",
    got="movl {0}@GOT(%ebx), %eax",
    tls={
        "global-dynamic": "leal {0}@tlsgd(,%ebx,1), %eax\ncall ___tls_get_addr@PLT",
        "local-dynamic": "leal {0}@tlsldm(%ebx), %eax\ncall ___tls_get_addr@PLT\n"
        "leal {0}@dtpoff(%eax), %edx",
        "initial-exec": "movl {0}@gotntpoff(%ebx), %ecx",
        "local-exec": "movl %gs:{0}@ntpoff, %ecx",
        "descriptor": "leal {0}@tlsdesc(%ebx), %eax\ncall *{0}@tlscall(%eax)",
    },
)

_AARCH64_PAGE = "adrp x0, {0}\nadd x0, x0, :lo12:{0}"
AARCH64 = Instructions(
    word_size=8,
    code_align=2,
    ret="ret",
    call="bl {0}",
    jump="b {0}",
    halves="movz w0, #{0}\nmovk w0, #{1}, lsl #16",
    address=_AARCH64_PAGE,
    got="adrp x0, :got:{0}\nldr x0, [x0, :got_lo12:{0}]",
    absolute=_AARCH64_PAGE,
    tls={
        "initial-exec": "adrp x0, :gottprel:{0}\nldr x0, [x0, :gottprel_lo12:{0}]",
        "local-exec": "add x0, x0, :tprel_hi12:{0}\nadd x0, x0, :tprel_lo12_nc:{0}",
        "descriptor": "adrp x0, :tlsdesc:{0}\nldr x1, [x0, :tlsdesc_lo12:{0}]\n"
        "add x0, x0, :tlsdesc_lo12:{0}\n.tlsdesccall {0}\nblr x1",
    },
)


def _arm_literal(value: str) -> str:
    return f"ldr r0, 1f\nb 2f\n.p2align 2\n1: .long {value}\n2:"


ARM = Instructions(
    word_size=4,
    code_align=2,
    ret="bx lr",
    call="bl {0}",
    jump="b {0}",
    halves="movw r0, #{0}\nmovt r0, #{1}",
    address=_arm_literal("{0}-1b"),
    got=_arm_literal("{0}(GOT_PREL)"),
    absolute="movw r0, #:lower16:{0}\nmovt r0, #:upper16:{0}",
    tls={
        "global-dynamic": _arm_literal("{0}(TLSGD)"),
        "local-dynamic": _arm_literal("{0}(TLSLDM)\n.long {0}(TLSLDO)"),
        "initial-exec": _arm_literal("{0}(GOTTPOFF)"),
        "local-exec": _arm_literal("{0}(TPOFF)"),
    },
)

RISCV64 = Instructions(
    word_size=8,
    code_align=1,
    ret="ret",
    call="call {0}@plt",
    jump="tail {0}@plt",
    halves="li a0, {1}*65536+{0}",
    address="lla a0, {0}",
    got="1: auipc a0, %got_pcrel_hi({0})\nld a0, %pcrel_lo(1b)(a0)",
    absolute="lui a0, %hi({0})\naddi a0, a0, %lo({0})",
    tls={
        "global-dynamic": "la.tls.gd a0, {0}\ncall __tls_get_addr@plt",
        "initial-exec": "la.tls.ie a0, {0}",
        "local-exec": "lui a0, %tprel_hi({0})\nadd a0, a0, tp, %tprel_add({0})\n"
        "addi a0, a0, %tprel_lo({0})",
    },
)


_IN_READ_ONLY_DATA = ".pushsection .rodata\n.p2align 3\n.quad {0}\n.popsection"


def _pooled(section: str, value: str) -> str:
    """Put a word into another section, with the label 1."""
    return f'.pushsection {section},"aw"\n.p2align 3\n1: .quad {value}\n.popsection\n'


def _powerpc_tls_call(model: str) -> str:
    slot = f"{{0}}@got@{model}"
    return f"addis 3, 2, {slot}@ha\naddi 3, 3, {slot}@l\nbl __tls_get_addr({{0}}@{model})\nnop"


POWERPC64 = Instructions(
    word_size=8,
    code_align=2,
    ret="blr",
    call="bl {0}\nnop",
    jump="b {0}",
    halves="lis 3, {1}\nori 3, 3, {0}",
    address="addis 3, 2, {0}@toc@ha\naddi 3, 3, {0}@toc@l",
    got=_pooled(".toc", "{0}") + "addis 3, 2, 1b@toc@ha\nld 3, 1b@toc@l(3)",
    absolute=_IN_READ_ONLY_DATA,
    tls={
        "global-dynamic": _powerpc_tls_call("tlsgd"),
        "local-dynamic": _powerpc_tls_call("tlsld"),
        "initial-exec": "addis 3, 2, {0}@got@tprel@ha\nld 3, {0}@got@tprel@l(3)\nadd 3, 3, {0}@tls",
        "local-exec": "addis 3, 13, {0}@tprel@ha\naddi 3, 3, {0}@tprel@l",
    },
    prologue=".abiversion 2",
)


def _s390_literal(value: str) -> str:
    return _pooled(".data.rel.ro", value) + "lgrl %r2, 1b"


S390X = Instructions(
    word_size=8,
    code_align=1,
    ret="br %r14",
    call="brasl %r14, {0}@PLT",
    jump="jg {0}@PLT",
    halves="lgfi %r2, {1}*65536+{0}",
    address=_s390_literal("{0}"),
    got="lgrl %r2, {0}@GOT",
    absolute=_IN_READ_ONLY_DATA,
    tls={
        "global-dynamic": _s390_literal("{0}@TLSGD")
        + "\nbrasl %r14, __tls_get_offset@PLT:tls_gdcall:{0}",
        "initial-exec": "larl %r1, {0}@INDNTPOFF",
        "local-exec": _s390_literal("{0}@NTPOFF"),
    },
)

LOONGARCH64 = Instructions(
    word_size=8,
    code_align=2,
    ret="ret",
    call="bl %plt({0})",
    jump="b %plt({0})",
    halves="li.w $a0, {1}*65536+{0}",
    address="la.pcrel $a0, {0}",
    got="la.got $a0, {0}",
    absolute="la.pcrel $a0, {0}",
    tls={
        "global-dynamic": "la.tls.gd $a0, {0}\nbl %plt(__tls_get_addr)",
        "initial-exec": "la.tls.ie $a0, {0}",
        "local-exec": "la.tls.le $a0, {0}",
    },
)

X32 = replace(
    X86_64,
    word_size=4,
    got="movl {0}@GOTPCREL(%rip), %eax",
    tls={
        **X86_64.tls,
        "global-dynamic": X86_64.tls["global-dynamic"].removeprefix(".byte 0x66\n"),
        "descriptor": X86_64.tls["initial-exec"],
    },
)
_PE_I686 = replace(X86_64, word_size=4, address=X86_64.absolute)

INSTRUCTIONS = {
    ("elf", "x86_64"): X86_64,
    ("elf", "i686"): I686,
    ("elf", "aarch64"): AARCH64,
    ("elf", "arm"): ARM,
    ("elf", "riscv64"): RISCV64,
    ("elf", "riscv32"): replace(RISCV64, word_size=4, got=RISCV64.got.replace("ld a0", "lw a0")),
    ("elf", "x32"): X32,
    ("elf", "armeb"): ARM,
    ("elf", "powerpc64"): POWERPC64,
    ("elf", "powerpc64le"): POWERPC64,
    ("elf", "s390x"): S390X,
    ("elf", "loongarch64"): LOONGARCH64,
    ("coff", "i686"): _PE_I686,
    ("mingw", "i686"): _PE_I686,
    ("coff", "x86_64"): X86_64,
    ("coff", "aarch64"): AARCH64,
    ("mingw", "x86_64"): X86_64,
    ("mingw", "aarch64"): AARCH64,
    ("macho", "x86_64"): X86_64,
    ("macho", "aarch64"): replace(
        AARCH64,
        address="adrp x0, {0}@PAGE\nadd x0, x0, {0}@PAGEOFF",
        got="adrp x0, {0}@GOTPAGE\nldr x0, [x0, {0}@GOTPAGEOFF]",
    ),
}

# What clang needs to compile for each target with no sysroot.
CLANG_TARGETS = {
    ("elf", "x86_64"): "x86_64-linux-gnu",
    ("elf", "i686"): "i686-linux-gnu",
    ("elf", "aarch64"): "aarch64-linux-gnu",
    ("elf", "arm"): "armv7a-linux-gnueabihf",
    ("elf", "riscv64"): "riscv64-linux-gnu",
    ("elf", "riscv32"): "riscv32-linux-gnu",
    ("elf", "x32"): "x86_64-linux-gnux32",
    ("elf", "armeb"): "armebv7a-linux-gnueabihf",
    ("elf", "powerpc64"): "powerpc64-linux-musl",
    ("elf", "powerpc64le"): "powerpc64le-linux-gnu",
    ("elf", "s390x"): "s390x-linux-gnu",
    ("elf", "loongarch64"): "loongarch64-linux-gnu",
    ("coff", "i686"): "i686-pc-windows-msvc",
    ("mingw", "i686"): "i686-w64-windows-gnu",
    ("coff", "x86_64"): "x86_64-pc-windows-msvc",
    ("coff", "aarch64"): "aarch64-pc-windows-msvc",
    ("mingw", "x86_64"): "x86_64-w64-windows-gnu",
    ("mingw", "aarch64"): "aarch64-w64-windows-gnu",
    ("macho", "x86_64"): "x86_64-apple-macos11",
    ("macho", "aarch64"): "arm64-apple-macos11",
    ("wasm", "wasm32"): "wasm32-unknown-unknown",
}
