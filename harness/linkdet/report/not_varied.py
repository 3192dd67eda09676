"""The questions that the linker asked of the machine, and whose answers no condition varied."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from linkdet.report.model import Coverage

# Well-known linkers ask these. docs/conditions.md gives the reason for each.
USUAL = (
    *("cpuid", "/proc/cpuinfo", "uname machine", "sysconf _SC_PAGESIZE", "getauxval AT_PAGESZ"),
    *("*SIGSTKSZ", "sysconf _SC_CLK_TCK", "gnu_get_libc_version", "sysinfo", "getppid"),
    *("sigaction", "sigprocmask", "/proc/self/exe", "/sys/devices/system/node/*"),
    *("/proc/self/mount*", "/proc/sys/vm/nr_hugepages", "*.so", "*.so.*", "*/openssl*.cnf"),
    *("*/clang", "*/cl.exe", "*/Frameworks", "*/lib", "*/lib/*-linux-gnu"),
    *("SOURCE_DATE_EPOCH", "ZERO_AR_DATE", "GNUTARGET", "LDEMULATION", "LD_*", "COLLECT_*", "LIB"),
    *("LINK", "_LINK_", "VC*", "RC_*", "SYM64_THRESHOLD", "*LLD_*", "LLVM_*", "MOLD_*", "WILD_*"),
    *("QLD_*", "LIBCTF_*", "RUST_*", "RAYON_*", "GLIBCXX_*", "OPENSSL_*", "MIMALLOC_*"),
    *("mimalloc_*", "TBB_*", "INTEL_*", "KMP_*", "CLICOLOR_FORCE", "AS_SECURE_LOG_FILE", "bar"),
    *("dladdr", "environ", "jobserver", "*/ldscripts/*", "SFRAME_*"),
)
_LEAST_NAMED, _MOST_NAMED = 4, 20


def not_varied(tested: Iterable[Coverage]) -> tuple[list[str], int]:
    """Give the questions, and how many to name. Those that the manual does not list come first."""
    asked = [item for each in tested for item in each.asked.items()]
    names = sorted({name for name, _ in asked} - {name for name, by in asked if by})
    # Variables with one prefix, such as RUST_*, are named together.
    usual = {
        name: glob if glob.endswith("_*") else name
        for glob in USUAL
        for name in names
        if fnmatchcase(name, glob)
    }
    unusual = [name for name in names if name not in usual]
    named = min(max(len(unusual), _LEAST_NAMED), _MOST_NAMED)
    return [*unusual, *dict.fromkeys(usual.values())], named
