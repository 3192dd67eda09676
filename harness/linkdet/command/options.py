"""Which options of each linker family take a value, and what that value is.

Only options that name a file or may take a separate word are listed. Anything else is one word,
so an option that is missing here still travels unchanged.
"""

from enum import Enum, auto


class Role(Enum):
    INPUT = auto()  # an object, archive, shared library or script, with no option before it
    LIBRARY = auto()  # a name to find in the search directories
    SEARCH = auto()  # a search directory
    DIRECTORY = auto()  # any other directory
    SCRIPT = auto()  # a linker script
    READ = auto()  # any other file that is read
    PROGRAM = auto()  # a plugin or a program that the linker runs
    OUTPUT = auto()  # the main output
    WRITE = auto()  # any other file that is written
    CACHE = auto()  # a folder in which the linker keeps its work for later links
    RUN_ONLY = auto()  # a trace or a reproducer: it describes one run, not the link
    TEXT = auto()  # a value that is never opened, even where it looks like a path
    OTHER = auto()  # a flag, or an option that is not known here


def _table(**names_by_role: str) -> dict[str, Role]:
    return {name: Role[role] for role, names in names_by_role.items() for name in names.split()}


# ELF, MinGW and WebAssembly. The value follows "=" or is the next word.
GNU = _table(
    LIBRARY="l library",
    SEARCH="L library-path Y",
    DIRECTORY="sysroot rpath-link C directory chroot",
    SCRIPT="T script dT default-script c mri-script",
    READ="""R just-symbols version-script dynamic-list export-dynamic-symbol-list in-implib
        retain-symbols-file symbol-ordering-file call-graph-ordering-file section-ordering-file
        remap-inputs-file lto-sample-profile lto-cs-profile-file irpgo-profile incremental-base
        allow-undefined-file""",
    PROGRAM="plugin load-pass-plugin error-handling-script thinlto-distributor",
    OUTPUT="o output",
    WRITE="""Map dependency-file out-implib output-def base-file pdb print-symbol-counts
        print-symbol-order opt-remarks-filename""",
    CACHE="thinlto-cache-dir",
    RUN_ONLY="reproduce",
    TEXT="""a A b e f F G h I m O P u y z architecture assert audit auxiliary defsym depaudit
        dynamic-linker entry error-limit exclude-libs exclude-symbols export export-if-defined
        export-dynamic-symbol filter fini flavor format gpsize hash-style icf icf-iterations
        ignore-unresolved-symbol image-base init keep-unique keep-section oformat
        orphan-handling pack-dyn-relocs compress-debug-sections compress-sections require-defined
        rpath rsp-quoting section-start soname sort-section spare-dynamic-tags
        spare-program-headers split-stack-adjust-size stub-group-size target2 task-link
        thread-count thread-count-initial thread-count-middle thread-count-final trace-symbol
        Tbss Tdata Ttext Ttext-segment Trodata-segment Tldata-segment undefined undefined-glob
        unresolved-symbols version-exports-section wrap thinlto-cache-policy opt-remarks-format
        opt-remarks-passes warn-backrefs-exclude hash-bucket-empty-fraction rosegment-gap
        build-id-chunk-size-for-treehash build-id-min-file-size-for-treehash
        file-alignment section-alignment heap stack subsystem delayload dll-search-prefix
        major-image-version minor-image-version major-os-version minor-os-version
        major-subsystem-version minor-subsystem-version""",
    OTHER="plugin-opt mllvm Xlink",
)
# GNU ld takes any start of an option's name that is not ambiguous.
GNU |= {"error-handling-script"[:length]: Role.PROGRAM for length in range(7, 21)}
# These have a value only after "=".
GNU_OPTIONAL = _table(
    WRITE="why-extract print-archive-stats print-gc-sections separate-debug-file lto-obj-path "
    "write-gc-stats",
    RUN_ONLY="repro time-trace",
    TEXT="package-metadata build-id",
)
# One letter with its value attached, where the value matters.
GNU_ATTACHED = "lLoTRY"
# What follows -plugin-opt or -mllvm, up to the next "=".
PLUGIN = _table(
    PROGRAM="-load --load",
    READ="sample-profile cs-profile-path",
    WRITE="-fresolution obj-path dwo_dir stats-file opt-remarks-filename",
    CACHE="cache-dir",
    RUN_ONLY="time-trace",
)

# lld-link. The value follows ":".
COFF = _table(
    INPUT="wholearchive",
    LIBRARY="defaultlib",
    SEARCH="libpath",
    DIRECTORY="winsysroot vctoolsdir winsdkdir diasdkdir dwodir",
    READ="""def defarm64native order natvis manifestinput stub pdbstream sectionlayout vfsoverlay
        call-graph-ordering-file lto-sample-profile lto-cs-profile-file""",
    PROGRAM="thinlto-distributor",
    OUTPUT="out",
    WRITE="""pdb pdbstripped implib map lldmap manifestfile output-def print-symbol-order
        lto-obj-path""",
    CACHE="lldltocache",
    RUN_ONLY="reproduce linkrepro",
    TEXT="pdbaltpath pdbsourcepath",
)

# ld64. The value is the next word, or the last of MACHO_WORDS.
MACHO = _table(
    INPUT="""force_load load_hidden weak_library needed_library reexport_library upward_library
        lazy_library""",
    LIBRARY="""framework weak_framework needed_framework reexport_framework upward_framework
        lazy_framework""",
    SEARCH="L F",
    DIRECTORY="syslibroot",
    READ="""filelist order_file exported_symbols_list unexported_symbols_list alias_list
        reexported_symbols_list exported_symbols_order bundle_loader sectcreate segcreate sectorder
        dirty_data_list interposable_list dtrace non_global_symbols_strip_list
        non_global_symbols_no_strip_list force_symbols_weak_list force_symbols_not_weak_list
        move_to_ro_segment move_to_rw_segment""",
    OUTPUT="o",
    WRITE="map dependency_info object_path_lto dot",
    CACHE="cache_path_lto",
    RUN_ONLY="-reproduce",
    TEXT="""arch platform_version install_name dylib_install_name dylinker_install_name rpath e u U
        init undefined compatibility_version current_version dylib_compatibility_version
        dylib_current_version objc_abi_version why_live pagezero_size stack_size stack_addr
        lto_library multiply_defined image_base seg1addr allowable_client client_name dyld_env
        dylib_file final_output headerpad mcpu prune_after_lto prune_interval_lto
        max_relative_cache_size_lto read_only_relocs rename_section rename_segment sectalign
        section_order segaddr segalign segment_order segprot seg_page_size sub_library sub_umbrella
        umbrella alias commons exported_symbol unexported_symbol add_ast_path oso_prefix
        add_empty_section sdk_version macos_version_min macosx_version_min ios_version_min
        iphoneos_version_min ios_simulator_version_min tvos_version_min watchos_version_min
        weak_reference_mismatches unaligned_pointers flavor""",
)
MACHO_WORDS = {
    **dict.fromkeys(("add_empty_section", "alias", "rename_segment", "section_order"), 2),
    **dict.fromkeys(("segaddr", "seg_page_size", "move_to_ro_segment", "move_to_rw_segment"), 2),
    **dict.fromkeys(("platform_version", "sectalign", "segprot"), 3),
    **dict.fromkeys(("sectcreate", "segcreate", "sectorder"), 3),
    "rename_section": 4,
}
# These have a value only after "=".
MACHO_OPTIONAL = _table(
    PROGRAM="load-pass-plugin", WRITE="print-symbol-order", RUN_ONLY="reproduce time-trace"
)
