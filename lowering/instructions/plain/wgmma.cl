// Hopper's products. Four warps start one together, and it reads both operands from local memory
// while they go on. An operand is rows of eight pieces of 16 bytes, which each row permutes.
#pragma symbols Operand Descriptor descriptor_of operand_value wgmma
typedef local const uint4 *Operand;
typedef struct { Operand rows; uint piece; } Descriptor;
#define OPERAND(pointer) (pointer)
#define same_in_warp(value) (value)

INLINE Descriptor descriptor_of(Operand rows, uint piece) { return (Descriptor){rows, piece}; }

INLINE Total operand_value(Descriptor operand, uint row, uint k) {
  Operand from = operand.rows + 8 * row + ((operand.piece + k / PIECE_VALUES) ^ row % 8);
  if (BYTES) return ((local const char *)from)[k % 16];
  if (HALF_OPERANDS) return vload_half(k % 8, (local const half *)from);
  return as_float(((local const uint *)from)[k % 4] & 0xffffe000);
}

// Two pieces of each of 64 rows of `left`, times those of each of UNIT_ROWS rows of `right`.
INLINE void wgmma(Total *sums, Descriptor left, Descriptor right, bool adds) {
  const uint warp = get_local_id(0) % 128 / 32, lane = get_local_id(0) % 32;
  _Pragma("unroll 1") for (uint i = 0; i < UNIT_ROWS / 2; i++) {
    const uint m = 16 * warp + lane / 4 + i / 2 % 2 * 8, n = i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (!adds) sums[i] = 0;
    _Pragma("unroll 1") for (uint k = 0; k < 2 * PIECE_VALUES; k++)
      sums[i] += operand_value(left, m, k) * operand_value(right, n, k);
  }
}

#define SHOW_TO_PRODUCTS
#define START_PRODUCTS(sums)
#define COMMIT_PRODUCTS
#define AWAIT_PRODUCTS(sums)
