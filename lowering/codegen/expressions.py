"""The elementwise ops as OpenCL C expressions, valid for scalars and vectors alike.

`{a}`, `{b}` and `{c}` are variables that hold the operands. `{T}` is the first one's type,
`{U}` its unsigned twin, and `{R}` the result's type. An op's keywords go by their names.
"""

import string

import numpy as np

from ... import dialects as d
from ...dialects.attributes import Int, Ints, Real, Word
from ...dialects.tensors import DType
from ...errors import CompileError
from . import fixed_point
from .ctext import (
    FLOAT,
    INT,
    STORED_TYPES,
    lane,
    literal,
    reader_text,
    register_type,
    splat,
    vector,
    vector_of,
)
from .kernel_text import KernelText

_COMMON: dict[type[d.GraphOp], str] = {
    d.CopyOp: "{a}",
    d.ReshapeOp: "{a}",
    d.BitcastOp: "as_{R}({a})",
    d.DequantizeOp: "(convert_{R}({a}) - {zero_point}) * {scale}",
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
    d.ClampOp: "CLAMP({a}, {min}, {max})",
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
    d.BitwiseAndOp: "{a} & {b}",
    d.BitwiseXorOp: "{a} ^ {b}",
    d.LeadingZerosOp: "clz({a})",
    # OpenCL takes a shift's count modulo the register's width, which `clz` of zero gives.
    d.ShiftLeftOp: "as_{U}({b}) < clz(({U})(0)) ? as_{T}(as_{U}({a}) << as_{U}({b})) : ({T})(0)",
    d.ShiftRightOp: "{a} >> (as_{U}({b}) < clz(({U})(0)) ? {b} : ({T})(-1))",
}
_QUICKER: dict[type[d.GraphOp], str] = {
    op: FLOAT_EXPRESSIONS[op].replace("exp(", "exp_{T}(")
    for op in (d.ExpOp, d.GeluTanhOp, d.SigmoidOp)
}
_QUICKER[d.GeluOp] = "gelu_{T}({a})"
_DIVISION_HELPERS = ("divide_{T}", "remainder_{T}", "power_{T}")
_SPOILED_BY_NEIGHBOURS = {"sin", "cos", "tan"}
"""In PoCL, up to 7.1 at least, a lane of 2**23 or more makes these wrong in the vector's others."""
_ONLY_NAMES = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))


def _conversion(op: d.CastOp | d.QuantizeOp | d.FakeQuantOp, lanes: int) -> str:
    result = d.dtype_of(op.result)
    value = "{a}"
    if not isinstance(op, d.CastOp):
        steps = f"rint({{a}} * {fixed_point.inverse_scale(op)})"
        if isinstance(op, d.FakeQuantOp):
            lowest, highest = (splat(n - op.zero_point.data, FLOAT, lanes) for n in op.range.data)
            return f"CLAMP({steps}, {lowest}, {highest}) * {{scale}}"
        value = f"({steps} + {{zero_point}})"
    if result.kind == "b":
        return "convert_{R}({a} != ({T})(0)) & 1"
    if d.dtype_of(op.input).kind != "f" or result.kind == "f":
        return "convert_{R}({a})"
    stored = vector(STORED_TYPES[result.name], lanes)
    return f"convert_{{R}}(convert_{stored}_sat(isnan({value}) ? ({{T}})(0) : {value}))"


def exponential(lanes: int) -> str:
    """The definition of `exp_floatN`, for a CPU."""
    return reader_text("exponential", lanes)


def _quicker_form(op: d.GraphOp, lanes: int, code: KernelText) -> str | None:
    """Where the driver's function would take several times as long."""
    if code.target.is_serial and type(op) in _QUICKER:
        code.include(exponential(lanes))
        functions = {"exp": vector("exp_float", lanes), "reciprocal": "1.0f / "}
    elif type(op) is d.GeluOp and code.target.instruction("fast_math"):
        code.use("fast_math")
        functions = {"exp": "fast_exp", "reciprocal": "fast_reciprocal"}
    else:
        return None
    if type(op) is d.GeluOp:
        code.include(reader_text("gelu", lanes, **functions))
    return _QUICKER[type(op)]


def _form(op: d.GraphOp, lanes: int, code: KernelText) -> str:
    """With the helpers that it calls included."""
    if isinstance(op, d.CastOp | d.QuantizeOp | d.FakeQuantOp):
        return _conversion(op, lanes)
    dtype = d.dtype_of(op.operands[0])
    forms = FLOAT_EXPRESSIONS if dtype.kind == "f" else INTEGER_EXPRESSIONS
    if type(op) not in forms:
        raise CompileError(d.diagnostic(op, "has no OpenCL expression for its element type"))
    if any(helper in forms[type(op)] for helper in _DIVISION_HELPERS):
        file = "floor" if dtype.kind == "f" else "integer"
        code.include(reader_text(file, lanes, T=register_type(dtype, lanes)))
    return _quicker_form(op, lanes, code) or forms[type(op)]


def _keywords(op: d.GraphOp, lanes: int) -> dict[str, object]:
    """A real number fills a vector, since few of OpenCL's functions mix those with scalars."""
    found: dict[str, object] = {}
    for name, value in op.properties.items():
        if isinstance(value, Real):
            found[name] = f"({splat(value.value, FLOAT, lanes)})"
        elif isinstance(value, Int):
            found[name] = f"({literal(value.data, INT)})"
        elif isinstance(value, Ints):
            found[name] = [f"({literal(number, INT)})" for number in value.data]
        elif isinstance(value, Word):
            found[name] = value.data
    return found


def _filled(form: str, op: d.GraphOp, operands: list[str], lanes: int) -> str:
    type_ = register_type(d.dtype_of(op.operands[0]), lanes)
    types = {"T": type_, "U": f"u{type_}", "R": register_type(d.dtype_of(op.result), lanes)}
    fields = _keywords(op, lanes) | dict(zip("abc", operands, strict=False)) | types
    try:
        return form.format_map(fields)
    except (LookupError, ValueError) as error:
        problem = f"its OpenCL expression {form!r} can use only {', '.join(fields)}, not {error}"
        raise CompileError(d.diagnostic(op, f"can't be lowered: {problem}")) from None


def narrowed(value: str, dtype: DType, lanes: int, code: KernelText) -> str:
    """Cuts a register's value down to what its narrower element type can hold."""
    if dtype == np.float16:
        code.include(reader_text("half", lanes, lanes=lanes))
        return f"round_to_{vector('half', lanes)}({value})"
    if dtype.kind not in "iu" or STORED_TYPES[dtype.name] == register_type(dtype):
        return value
    kept = f"({value}) & {literal(256**dtype.itemsize - 1, dtype)}"
    sign = -np.iinfo(dtype).min
    return f"(({kept}) ^ {sign}) - {sign}" if sign else kept


def _goes_lane_by_lane(op: d.GraphOp, code: KernelText) -> bool:
    """Whether its form is one for scalars, or is only safe with them."""
    if isinstance(op, d.RescaleByDoubleOp):
        return not code.target.is_serial
    names = FLOAT_EXPRESSIONS.get(type(op), "").translate(_ONLY_NAMES).split()
    return isinstance(op, d.LookupOp) or not _SPOILED_BY_NEIGHBOURS.isdisjoint(names)


def expression(op: d.GraphOp, operands: list[str], lanes: int, code: KernelText) -> str:
    """For the op's vector, from the variables that hold those of its operands."""
    result = d.dtype_of(op.result)
    width = 1 if _goes_lane_by_lane(op, code) else lanes
    fixed = fixed_point.form_of(op, width, code)
    form = fixed or _form(op, width, code)
    if width == lanes:
        text = _filled(form, op, operands, lanes)
    else:
        scalars = ([lane(name, index, lanes) for name in operands] for index in range(lanes))
        text = vector_of(result, lanes, (_filled(form, op, each, 1) for each in scalars))
    return text if fixed else narrowed(text, result, lanes, code)
