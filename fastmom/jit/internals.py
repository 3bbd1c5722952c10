"""Whether Numba's internals are those that `cache`, `linking` and `lowering` were written against.

Each function that they replace or lean on is known by a fingerprint of its parameters and of the
names in its body. So a step that Numba adds, and that we would drop, shows. Without `CAN_LINK`
its stock compiler is used, and without `CAN_CACHE` every process compiles for itself.

After a change in Numba, read the function, follow it, and then record its new `fingerprint`.
"""

import logging
import pkgutil
import types
import zlib

import numba

CACHING = {
    "caching:NullCache.load_overload": 0x13DB0B71,
    "codegen:JITCPUCodegen.magic_tuple": 0x052090BB,
    "compiler:CompileResult._rebuild": 0x6EDFC131,
    "compiler:CompileResult._reduce": 0x8AF3E9EE,
    "dispatcher:Dispatcher.compile": 0x86ED6094,
    "environment:Environment.__reduce__": 0x21D47F44,
}
LINKING = {
    "codegen:JITCodeLibrary.__init__": 0x163F945F,
    "codegen:JITCodeLibrary._finalize_final_module": 0xA12F9C93,
    "codegen:JITCodeLibrary._get_module_for_linking": 0xD7D92D11,
    "codegen:JITCodeLibrary.add_llvm_module": 0xD76399A3,
    "codegen:JITCodeLibrary.finalize": 0xA036C9F2,
    "compiler:CompileResult._find_referenced_environments": 0xAB1246EF,
    "compiler:Compiler.__init__": 0x2DD1136B,
    "cpu:CPUContext.get_executable": 0xA181F5A8,
    "environment:Environment.from_fndesc": 0xD3ACE450,
    "lowering:Lower.init": 0x3EB93839,
    "lowering:Lower.loadvar": 0x95DC7388,
    "lowering:Lower.lower_getitem": 0x7A8D4C42,
    "lowering:Lower.lower_setitem": 0xFC8D7D13,
    "registry:CPUDispatcher.get_call_template": 0x18B3DAD5,
}


def _names(code: types.CodeType) -> set[str]:
    """With those of inner code, since Python 3.12 moved comprehensions into their function."""
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return set(code.co_names).union(*inner)


def fingerprint(name: str) -> int | None:
    """Of a function in `numba.core`; None if it is gone."""
    try:
        code = pkgutil.resolve_name(f"numba.core.{name}").__code__
    except (AttributeError, ImportError):
        return None
    return zlib.crc32(repr((code.co_varnames[: code.co_argcount], sorted(_names(code)))).encode())


def _are_known(functions: dict[str, int]) -> bool:
    changed = [name for name, known in functions.items() if fingerprint(name) != known]
    if changed:
        message = "fastmom will start more slowly: Numba %s has changed %s"
        logging.getLogger("fastmom").warning(message, numba.__version__, ", ".join(changed))
    return not changed


CAN_CACHE = _are_known(CACHING)
CAN_LINK = CAN_CACHE and _are_known(LINKING)
