"""Makes records of the kernels in programs of formats 1 and 2, which stored plain source."""

import re
from dataclasses import replace

from ...dialects.kernel import SM_90A_PREFIX, KernelRecord, LocalArray, Parameter

_NEEDS = {
    "subgroups": "sub_group_",
    "hopper": SM_90A_PREFIX,
}
_PARAMETERS = re.compile(r"^#define PARAMETERS ((?:.*\\\n)*.*)\n", re.MULTILINE)
_ARRAYS = r"  local (\S+) (\w+\[[^=;]*\]);\n"
_ENTRY = re.compile(rf"^KERNEL\((\w+)\) \w+\(PARAMETERS\) \{{\n((?:{_ARRAYS})*)", re.MULTILINE)
_LOCAL_VARIABLE = re.compile(r"^ *local \S+ [^=;]*;", re.MULTILINE)


def upgraded(kernel: KernelRecord) -> KernelRecord:
    needs = tuple(need for need, sign in _NEEDS.items() if sign in kernel.helpers)
    kernel = replace(kernel, needs=needs)
    if not (declared := _PARAMETERS.search(kernel.helpers)):
        return kernel
    listed = (each.split() for each in declared[1].replace("\\", "").split(","))
    parameters = tuple(Parameter(" ".join(words[:-1]), words[-1]) for words in listed)
    kernel = replace(kernel, helpers=kernel.helpers.replace(declared[0], ""), parameters=parameters)
    return _with_body(kernel)


def _with_body(kernel: KernelRecord) -> KernelRecord:
    """PoCL needs the body and the arrays of a kernel with one thread. Others stay whole."""
    source = kernel.helpers
    entry = _ENTRY.search(source)
    if not entry or "#define JOINABLE 1\n" not in source:
        return kernel
    helpers = source[: entry.start()]
    body = source[entry.end() :].rstrip().removesuffix("}")
    has_one_thread = entry[1] == "1" or f"#define {entry[1]} 1\n" in helpers
    if not has_one_thread or _LOCAL_VARIABLE.search(body):
        return kernel
    # Their sizes only matter to a joint kernel, and these are not joinable.
    arrays = tuple(
        LocalArray(element, name, extents, nbytes=0)
        for element, listed in re.findall(_ARRAYS, entry[2])
        for name, extents in re.findall(r"(?:^|, )(\w+)((?:\[[^\]]*\])+)", listed)
    )
    names = ", ".join(parameter.name for parameter in kernel.parameters)
    helpers = helpers.replace(f"#define CONTEXT {names}", "#define CONTEXT ARGUMENTS")
    return replace(kernel, helpers=helpers, body=body, threads=1, local_arrays=arrays)
