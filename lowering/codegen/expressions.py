"""The elementwise ops as OpenCL C expressions, valid for scalars and vectors alike.

`{a}`, `{b}` and `{c}` are variables that hold the operands. `{T}` is the first one's type,
`{U}` its unsigned twin, and `{R}` the result's type. An op's keywords go by their names.
"""

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Int, Ints, Real, Word
from ...dialects.tensors import DType
from ...errors import CompileError
from ..target import Target
from .ctext import (
    STORED_TYPES,
    float_literal,
    instantiate,
    lane,
    literal,
    register_type,
    splat,
    vector,
)
from .kernel_text import KernelText

_COMMON: dict[type[d.GraphOp], str] = {
    d.CopyOp: "{a}",
    d.ReshapeOp: "{a}",
    d.ReluOp: "{a} < ({T})(0) ? ({T})(0) : {a}",
    d.SignOp: "{a} > ({T})(0) ? ({T})(1) : {a} < ({T})(0) ? ({T})(-1) : {a}",
    # A true comparison is 1 for scalars and -1 for vectors.
    d.LessOp: "convert_{R}({a} < {b}) & 1",
    d.LessEqualOp: "convert_{R}({a} <= {b}) & 1",
    d.GreaterOp: "convert_{R}({a} > {b}) & 1",
    d.GreaterEqualOp: "convert_{R}({a} >= {b}) & 1",
    d.EqualOp: "convert_{R}({a} == {b}) & 1",
    d.NotEqualOp: "convert_{R}({a} != {b}) & 1",
    d.SelectOp: "convert_{R}({a}) != ({R})(0) ? {b} : {c}",
}
FLOAT_EXPRESSIONS: dict[type[d.GraphOp], str] = _COMMON | {
    d.AbsOp: "fabs({a})",
    d.CeilOp: "ceil({a})",
    d.CosOp: "cos({a})",
    d.EluOp: "{a} < 0.0f ? expm1({a}) : {a}",
    d.ExpOp: "exp({a})",
    d.FloorOp: "floor({a})",
    d.GeluOp: "0.5f * {a} * erfc({a} * -M_SQRT1_2_F)",
    # As a sigmoid: some drivers' tanh stops short of -1, and a large operand would magnify that.
    d.GeluTanhOp: "{a} / (1.0f + exp(-1.5957691f * ({a} + 0.044715f * {a} * {a} * {a})))",
    d.HardSwishOp: "{a} * CLAMP({a} * (1.0f / 6) + 0.5f, ({T})(0), ({T})(1))",
    d.LogOp: "log({a})",
    d.NegOp: "-{a}",
    d.RoundOp: "rint({a})",
    d.RsqrtOp: "rsqrt({a})",
    d.SigmoidOp: "1.0f / (1.0f + exp(-{a}))",
    d.SinOp: "sin({a})",
    d.SqrtOp: "sqrt({a})",
    d.SquareOp: "{a} * {a}",
    d.TanhOp: "tanh({a})",
    d.AddOp: "{a} + {b}",
    d.ZeroExtendedAddOp: "{a} + {b}",
    d.SubOp: "{a} - {b}",
    d.MulOp: "{a} * {b}",
    d.DivOp: "{a} / {b}",
    d.FloorDivOp: "floor_divide_{T}({a}, {b})",
    d.FloorModOp: "floor_remainder_{T}({a}, {b})",
    d.PowOp: "pow({a}, {b})",
    d.Atan2Op: "atan2({a}, {b})",
    d.MaximumOp: "MAXIMUM({a}, {b})",
    d.MinimumOp: "MINIMUM({a}, {b})",
    d.SquaredDiffOp: "({a} - {b}) * ({a} - {b})",
    d.PreluOp: "{a} < 0.0f ? {a} * {b} : {a}",
}
# Signed overflow is undefined in OpenCL C, so arithmetic goes through the unsigned type.
INTEGER_EXPRESSIONS: dict[type[d.GraphOp], str] = _COMMON | {
    d.AbsOp: "as_{T}(abs({a}))",
    d.NegOp: "as_{T}(-as_{U}({a}))",
    d.SquareOp: "as_{T}(as_{U}({a}) * as_{U}({a}))",
    d.AddOp: "as_{T}(as_{U}({a}) + as_{U}({b}))",
    d.ZeroExtendedAddOp: "as_{T}(as_{U}({a}) + as_{U}({b}))",
    d.SubOp: "as_{T}(as_{U}({a}) - as_{U}({b}))",
    d.MulOp: "as_{T}(as_{U}({a}) * as_{U}({b}))",
    d.SquaredDiffOp: "as_{T}((as_{U}({a}) - as_{U}({b})) * (as_{U}({a}) - as_{U}({b})))",
    d.DivOp: "divide_{T}({a}, {b})",
    d.FloorDivOp: "floor_divide_{T}({a}, {b})",
    d.FloorModOp: "floor_remainder_{T}({a}, {b})",
    d.PowOp: "power_{T}({a}, {b})",
    d.MaximumOp: "max({a}, {b})",
    d.MinimumOp: "min({a}, {b})",
    d.LogicalNotOp: "{a} ^ 1",
    d.LogicalAndOp: "{a} & {b}",
    d.LogicalOrOp: "{a} | {b}",
}
_WITH_FAST_MATH: dict[type[d.GraphOp], str] = {d.GeluOp: "gelu_{T}({a})"}
_ON_A_CPU = _WITH_FAST_MATH | {
    op: FLOAT_EXPRESSIONS[op].replace("exp(", "exp_{T}(")
    for op in (d.ExpOp, d.GeluTanhOp, d.SigmoidOp)
}
_CALL_DIVISION_HELPERS = ("divide_{T}", "remainder_{T}", "power_{T}")
_SPOILED_BY_NEIGHBOURS = ("sin", "cos", "tan")
"""In PoCL, up to 7.1 at least, a lane of 2**23 or more makes these wrong in the vector's others."""


def _saturated(value: str, dtype: DType, lanes: int) -> str:
    stored = vector(STORED_TYPES[dtype.name], lanes)
    return f"convert_{{R}}(convert_{stored}_sat(isnan({value}) ? ({{T}})(0) : {value}))"


def _conversion(op: d.CastOp | d.QuantizationOp, lanes: int) -> str:
    source, result = d.dtype_of(op.input), d.dtype_of(op.result)
    if isinstance(op, d.CastOp):
        if result.kind == "b":
            return "convert_{R}({a} != ({T})(0)) & 1"
        if source.kind == "f" and result.kind != "f":
            return _saturated("{a}", result, lanes)
        return "convert_{R}({a})"
    scale, zero = float_literal(op.scale.value), op.zero_point.data
    steps = f"rint({{a}} * {float_literal(float(np.float32(1) / np.float32(op.scale.value)))})"
    if isinstance(op, d.FakeQuantOp):
        lowest, highest = (f"({{T}})({float_literal(n - zero)})" for n in op.range.data)
        return f"CLAMP({steps}, {lowest}, {highest}) * {scale}"
    if isinstance(op, d.QuantizeOp):
        return _saturated(f"({steps} + {float_literal(zero)})", result, lanes)
    return f"(convert_{{R}}({{a}}) - {float_literal(zero)}) * {scale}"


def narrowed(value: str, dtype: DType, lanes: int) -> str:
    """Cuts a register's value down to what its narrower element type can hold."""
    if dtype == np.float16:
        return f"round_to_{vector('half', lanes)}({value})"
    if dtype.kind not in "iu" or STORED_TYPES[dtype.name] == register_type(dtype):
        return value
    kept, sign = f"({value}) & {literal(256**dtype.itemsize - 1, dtype)}", -np.iinfo(dtype).min
    return f"(({kept}) ^ {sign}) - {sign}" if sign else kept


def _lane_by_lane(form: str, lanes: int) -> str:
    for function in _SPOILED_BY_NEIGHBOURS:
        calls = ", ".join(f"{function}({lane('{a}', index, lanes)})" for index in range(lanes))
        # Only the whole name: asin and native_sin end as sin does.
        first, *rest = form.split(f"{function}({{a}})")
        form = first
        for text in rest:
            is_longer_name = form[-1:].isalnum() or form.endswith("_")
            form += (f"{function}({{a}})" if is_longer_name else f"({{T}})({calls})") + text
    return form


def _form(op: d.GraphOp, lanes: int) -> str:
    if isinstance(op, d.CastOp | d.QuantizationOp):
        return _conversion(op, lanes)
    if isinstance(op, d.ClampOp):
        lowest, highest = (f"({{T}})({float_literal(n.value)})" for n in (op.min, op.max))
        return f"CLAMP({{a}}, {lowest}, {highest})"
    forms = FLOAT_EXPRESSIONS if d.dtype_of(op.operands[0]).kind == "f" else INTEGER_EXPRESSIONS
    if type(op) not in forms:
        raise CompileError(d.diagnostic(op, "has no OpenCL expression for its element type"))
    return _lane_by_lane(forms[type(op)], lanes)


def exponential(lanes: int) -> str:
    """The definition of `exp_floatN`, for a CPU."""
    return instantiate("codegen/readers/exponential", n=vector("", lanes))


def _own_form(op: d.GraphOp, target: Target) -> str | None:
    """Where the driver's function would take several times as long."""
    if target.is_serial:
        return _ON_A_CPU.get(type(op))
    return _WITH_FAST_MATH.get(type(op)) if target.instruction("fast_math") else None


def include_helpers(op: d.GraphOp, lanes: int, code: KernelText) -> None:
    """Define the functions that the op's expression calls."""
    dtype = d.dtype_of(op.operands[0])
    n = vector("", lanes)
    if _own_form(op, code.target):
        if code.target.is_serial:
            code.include(exponential(lanes))
            functions = {"exp": f"exp_float{n}", "reciprocal": "1.0f / "}
        else:
            code.use("fast_math")
            functions = {"exp": "fast_exp", "reciprocal": "fast_reciprocal"}
        if isinstance(op, d.GeluOp):
            code.include(instantiate("codegen/readers/gelu", n=n, **functions))
    elif any(call in _form(op, lanes) for call in _CALL_DIVISION_HELPERS):
        file = "floor" if dtype.kind == "f" else "integer"
        code.include(instantiate(f"codegen/readers/{file}", T=register_type(dtype, lanes)))


def _keywords(op: d.GraphOp, lanes: int) -> dict[str, object]:
    """A real number fills a vector, since few of OpenCL's functions mix those with scalars."""
    found: dict[str, object] = {}
    for name, value in op.properties.items():
        if isinstance(value, Real):
            found[name] = f"({splat(value.value, np.dtype(np.float32), lanes)})"
        elif isinstance(value, Int):
            found[name] = f"({value.data})"
        elif isinstance(value, Ints):
            found[name] = [f"({number})" for number in value.data]
        elif isinstance(value, Word):
            found[name] = value.data
    return found


def expression(op: d.GraphOp, operands: list[str], lanes: int, target: Target) -> str:
    source, result = d.dtype_of(op.operands[0]), d.dtype_of(op.result)
    type_, names = register_type(source, lanes), dict(zip("abc", operands, strict=False))
    form = _own_form(op, target) or _form(op, lanes)
    names |= {"T": type_, "U": f"u{type_}", "R": register_type(result, lanes)}
    fields = _keywords(op, lanes) | names
    try:
        return form.format_map(fields)
    except (LookupError, ValueError) as error:
        problem = f"its OpenCL expression {form!r} can use only {', '.join(fields)}, not {error}"
        raise CompileError(d.diagnostic(op, f"can't be lowered: {problem}")) from None
