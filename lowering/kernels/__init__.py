"""The kernels. Each is an OpenCL C file, and a partner class with its support test and its grid."""

import inspect

from ...submodules import import_submodules
from .base import Kernel
from .product.product import PRODUCTS

_FAMILIES = "map reduce sort depthwise conv block loop tconv project attention"
"""The folders. Where no rule chooses, a site gets the first kernel that fits."""

_CLASSES = [
    each
    for family in _FAMILIES.split()
    for module in import_submodules(f"{__name__}.{family}")
    for each in vars(module).values()
    if inspect.isclass(each) and issubclass(each, Kernel) and hasattr(each, "name")
]
KERNELS: dict[str, Kernel] = {
    kernel.name: kernel for kernel in (*PRODUCTS, *(each() for each in _CLASSES))
}
