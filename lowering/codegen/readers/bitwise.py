"""The expressions of the ops on bits."""

from ....dialects import bitwise
from ..expressions import FLOAT_EXPRESSIONS, INTEGER_EXPRESSIONS

# OpenCL takes a shift's count modulo the register's width, which `clz` of zero gives.
_FITS = "as_{U}({b}) < clz(({U})(0))"

FLOAT_EXPRESSIONS[bitwise.BitcastOp] = "as_{R}({a})"
INTEGER_EXPRESSIONS.update(
    {
        bitwise.BitcastOp: "as_{R}({a})",
        bitwise.LeadingZerosOp: "clz({a})",
        bitwise.BitwiseAndOp: "{a} & {b}",
        bitwise.BitwiseXorOp: "{a} ^ {b}",
        bitwise.ShiftLeftOp: _FITS + " ? as_{T}(as_{U}({a}) << as_{U}({b})) : ({T})(0)",
        bitwise.ShiftRightOp: "{a} >> (" + _FITS + " ? {b} : ({T})(-1))",
    }
)
