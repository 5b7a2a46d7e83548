"""The builtin ops that tflgpu does not run, by the reason that an error gives."""

_NO_KERNEL = """
    ABS BROADCAST_IN_DIM CBRT CLAMP COMPARE CONCATENATE CONVERT CONVOLUTION COSINE CUSTOM_CALL
    DIVIDE DOT_GENERAL DYNAMIC_SLICE DYNAMIC_UPDATE_SLICE EXPONENTIAL FLOOR IOTA LOG LOGISTIC
    NEGATE OR POWER REDUCE REMAINDER RESHAPE RSQRT SELECT SLICE SORT SUBTRACT TANH TRANSPOSE
    WHILE
"""

REFUSED_OPS: dict[str, tuple[str, ...]] = {
    "its result's size depends on the data": ("UNIQUE", "WHERE"),
    "it works on strings, or hashes bytes": ("LSH_PROJECTION", "SKIP_GRAM"),
    "hash tables live on the host": (
        "HASHTABLE",
        "HASHTABLE_FIND",
        "HASHTABLE_IMPORT",
        "HASHTABLE_LOOKUP",
        "HASHTABLE_SIZE",
    ),
    "it draws random numbers; pass them in as an input": (
        "MULTINOMIAL",
        "RANDOM_STANDARD_NORMAL",
        "RANDOM_UNIFORM",
        "STABLEHLO_RNG_BIT_GENERATOR",
    ),
    "LiteRT has no kernel for it either": (
        *("CALL", "CONCAT_EMBEDDINGS", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"),
        *(f"STABLEHLO_{name}" for name in _NO_KERNEL.split()),
    ),
}


def why_refused(builtin: str) -> str:
    reasons = (reason for reason, names in REFUSED_OPS.items() if builtin in names)
    return next(reasons, "this builtin op is newer than tflgpu's schema")
