"""Telling the linker's own code from the C library, standard libraries and thread libraries."""

import re
from pathlib import PurePath

_MODULES = re.compile(
    r"(?:ld|ld-linux.*|ld-musl.*|linkdet-preload"
    r"|lib(?:c|m|dl|rt|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|unwind|atomic|gomp|omp|tbb\w*"
    r"|mimalloc|jemalloc|tcmalloc\w*|[atm]san|std-\w+)(?:-[\d.]+)?)\.so\b"
)
# LLVM's shared library is left out, as it is mostly a compiler.
_LINKER_LIBRARY = re.compile(r"lib(?:bfd|lld|\w*link)")
_FILES = re.compile(
    r"^/rustc/|^/rust/deps/|/lib/rustlib/|^/usr/include/(?!llvm|lld)|/include/c\+\+/|/lib/gcc/"
    r"|/lib/clang/|/(?:one)?tbb/|/mimalloc/|/sysdeps/|/glibc-[\d.]+/"
    r"|/(?:rayon|crossbeam|hashbrown|parking_lot|libmimalloc)[\w-]*-\d+\.[^/]*/"
    r"|/llvm/(?:lib/)?Support/(?:Unix/)?(?:Parallel|ThreadPool|Threading|thread)\.\w+$"
    r"|/llvm/ADT/(?:STLFunctionalExtras|FunctionExtras)\.h$"
)
_FUNCTIONS = re.compile(
    r"(?:std|core|alloc|__gnu_cxx|__cxxabiv1|__pstl|__rustc|tbb|rml|oneapi|hashbrown"
    r"|addr2line|gimli|rustc_demangle|panic_unwind|memchr|foldhash|indexmap|itertools|smallvec"
    r"|(?:rayon|crossbeam|parking_lot)\w*)::"
    r"|llvm::(?:parallel|\w*ThreadPool|thread\b|function_ref|unique_function|llvm_execute_on_thread)"
    r"|(?:ThreadPoolExecutor|threadFuncSync)\b|operator (?:new|delete)"
    # The shared LLVM library does not export the threads of its pool.
    r"|libLLVM[^+]*\+0x"
    # What a static linker holds of the C library and of allocators.
    r"|__|frame_dummy$|(?:de)?register_tm_clones$|_(?:start|init$|fini$|dl_|IO_|int_|Unwind_|mi_|rjem_)|(?:mi|je|pthread|sem|futex)_"
    r"|(?:start_thread|clone3?|syscall|sched_yield|(?:clock_)?nanosleep|usleep"
    r"|(?:m|c|re|sysm)alloc|c?free|mem(?:cpy|pcpy|move|set|cmp|chr)|st[rp]n?(?:cpy|len|cmp|chr)"
    r"|p?writev?(?:64)?|new_do_write|f(?:write|puts|putc|flush|close|seek|printf)|v?s?n?printf"
    r"|qsort(?:_r)?|msort_with_tmp|exit|execute_native_thread_routine)$"
)
_DOWNLOADED_CRATE = re.compile(r"/(?:registry/src/[^/]+|git/checkouts)/([^/]+?)-(?:\d+\.|\w{16}/)")
_ALLOCATOR = re.compile(
    r"(?:__libc_|_int_|__GI___libc_)?(?:malloc|free|memalign|posix_memalign|aligned_alloc)$"
    r"|(?:alloc|free)_perturb$|_?mi_(?:\w+_)?(?:malloc|free)"
)


def is_allocator(short_name: str) -> bool:
    return bool(_ALLOCATOR.match(short_name))


def is_library_module(module: str) -> bool:
    return bool(_MODULES.match(PurePath(module).name))


def is_linker_library(module: str) -> bool:
    return bool(_LINKER_LIBRARY.match(PurePath(module).name))


def is_library_file(file: str) -> bool:
    return bool(_FILES.search(file))


def is_dependency(file: str, module: str) -> bool:
    """Whether the file is in a crate that cargo has downloaded for the linker."""
    downloaded = _DOWNLOADED_CRATE.search(file)
    if not downloaded:
        return False
    crate, program = downloaded[1], PurePath(module).name.removeprefix("ld.")
    # `cargo install` builds the linker itself from a download, in a crate that has its name.
    return not {program, f"lib{program}"} & {crate, *crate.split("-")}


def is_library_function(short_name: str) -> bool:
    return bool(_FUNCTIONS.match(short_name))
