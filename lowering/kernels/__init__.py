"""The kernels. Each is an OpenCL C file, and a partner class with its support test and its grid."""

import inspect

from ...submodules import import_submodules
from .base import Kernel
from .product.product import PRODUCTS

_FAMILIES = "map reduce sort depthwise conv block loop tconv project attention"
"""The folders. Where no rule chooses, a site gets the first kernel that fits."""

KERNELS: dict[str, Kernel] = {product.name: product for product in PRODUCTS}
KERNELS |= {
    kernel.name: kernel()
    for family in _FAMILIES.split()
    for module in import_submodules(f"{__name__}.{family}")
    for kernel in vars(module).values()
    if inspect.isclass(kernel) and issubclass(kernel, Kernel) and hasattr(kernel, "name")
}
