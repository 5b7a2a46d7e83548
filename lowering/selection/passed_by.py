"""Says which of a vendor's rules a quantised layer misses, which its float twin would meet."""

import numpy as np
from xdsl.ir import Block, SSAValue

from ... import dialects as d
from ...dialects.attributes import Bytes
from ...dialects.layers import ProjectOp
from ...dialects.tensors import Spec
from ...passes.remarks import collect_remarks, remark
from .site import Site, chosen_kernel


def _is_quantised(layer: d.ContractionOp) -> bool:
    is_packed = isinstance(layer, ProjectOp) and d.quantized_constant(layer.weights) is not None
    return is_packed or d.dtype_of(layer.operands[0]).kind != "f"


def _float_twin(layer: d.ContractionOp) -> d.GraphOp:
    """In a block of its own."""
    block = Block()

    def operand(value: SSAValue) -> SSAValue:
        spec = Spec(d.shape_of(value), np.dtype(np.float32))
        if not d.is_constant(value):
            return block.insert_arg(d.tensor_type(*spec), len(block.args))
        # The system hands out zeros only once they are read.
        zeros = {"value": Bytes(bytes(spec.nbytes))}
        constant = d.ConstantOp.create(result_types=[d.tensor_type(*spec)], properties=zeros)
        block.add_op(constant)
        return constant.result

    kind = d.FullyConnectedOp if isinstance(layer, ProjectOp) else type(layer)
    twin = kind.create(
        operands=list(map(operand, layer.operands)),
        result_types=[d.tensor_type(d.shape_of(layer.result))],
        properties={
            name: value for name, value in layer.properties.items() if name != "zero_points"
        },
    )
    block.add_op(twin)
    return twin


def remark_on_rule_passed_by(site: Site) -> None:
    """For a site that has its kernel."""
    layer = site.anchor
    if not (isinstance(layer, d.ContractionOp) and _is_quantised(layer)):
        return
    twin = Site(_float_twin(layer), site.target)
    with collect_remarks(False):
        choices = (rule.choose(twin) for rule in site.target.vendor.rules)
        in_floats = next(filter(None, choices), None)
    own = chosen_kernel(site.op)
    if in_floats and own and in_floats[0].kernel != own.kernel:
        remark(
            site.op,
            f"is a quantised layer, so it passes by the {site.target.name} rule "
            f"that would give it {in_floats[0].kernel} in floats",
        )
