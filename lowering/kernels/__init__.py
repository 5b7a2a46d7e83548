"""The kernels. Each is an OpenCL C file, and a partner class with its support test and its grid."""

from .base import Kernel
from .block import Block
from .conv_cpu import ConvCpu
from .conv_direct import ConvDirect
from .conv_mma import ConvMma
from .conv_tiled import ConvTiled
from .cumsum import CumSum
from .depthwise import Depthwise
from .map import Map
from .matmul import MatMul
from .reduce import Reduce
from .separable_cpu import SeparableCpu
from .softmax import Softmax
from .tconv import Tconv3x3, Tconv3x3Thin, Tconv4x4, TconvGeneric, TconvThin

KERNELS: dict[str, Kernel] = {
    kernel.name: kernel()
    for kernel in (
        Map,
        Reduce,
        Softmax,
        CumSum,
        MatMul,
        Depthwise,
        ConvDirect,
        ConvTiled,
        ConvMma,
        ConvCpu,
        SeparableCpu,
        Block,
        TconvGeneric,
        TconvThin,
        Tconv3x3Thin,
        Tconv3x3,
        Tconv4x4,
    )
}
