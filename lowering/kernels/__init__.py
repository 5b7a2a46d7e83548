"""The kernels. Each is an OpenCL C file, and a partner class with its support test and its grid."""

from .attention.cpu import AttentionCpu
from .attention.gated_delta import GatedDelta
from .attention.mma import AttentionMma
from .attention.split import AttentionSplit
from .attention.tiled import AttentionTiled
from .attention.token_cpu import AttentionTokenCpu
from .attention.visible_keys import VisibleKeys
from .base import Kernel
from .block.block import BlockKernel
from .conv.conv_cpu import ConvCpu
from .conv.conv_direct import ConvDirect
from .conv.separable_cpu import SeparableCpu
from .conv.thin_cpu import ConvThinCpu
from .conv.winograd import Winograd
from .depthwise.depthwise import Depthwise
from .loop.loop import LoopKernel
from .map.map import Map
from .map.update_slice import UpdateSlice
from .product.product import (
    ProductDpas8,
    ProductDpas16,
    ProductFma,
    ProductMma,
    ProductWgmma,
    ProductWmma11,
    ProductWmma12,
)
from .project.cpu import ProjectCpu
from .project.matvec import ProjectMatvec
from .project.prompt_cpu import ProjectPromptCpu
from .reduce.cumsum import CumSum
from .reduce.norm import Norm
from .reduce.reduce import Reduce
from .reduce.softmax import Softmax
from .sort.non_max_suppression import NonMaxSuppression
from .sort.scatter import Scatter
from .sort.top_k import TopK
from .tconv.tconv import Tconv3x3, Tconv3x3Thin, Tconv4x4, TconvGeneric, TconvThin

KERNELS: dict[str, Kernel] = {
    kernel.name: kernel()
    for kernel in (
        Map,
        UpdateSlice,
        Reduce,
        Softmax,
        CumSum,
        TopK,
        NonMaxSuppression,
        Scatter,
        Depthwise,
        ConvDirect,
        ProductFma,
        ProductMma,
        ProductWgmma,
        ProductWmma11,
        ProductWmma12,
        ProductDpas8,
        ProductDpas16,
        ConvCpu,
        ConvThinCpu,
        SeparableCpu,
        Winograd,
        BlockKernel,
        LoopKernel,
        TconvGeneric,
        TconvThin,
        Tconv3x3Thin,
        Tconv3x3,
        Tconv4x4,
        Norm,
        ProjectMatvec,
        ProjectCpu,
        ProjectPromptCpu,
        VisibleKeys,
        GatedDelta,
        AttentionSplit,
        AttentionTiled,
        AttentionMma,
        AttentionCpu,
        AttentionTokenCpu,
    )
}
