// A key is a value with its index, packed so that the larger value, and then the lower index,
// compares greater. No two keys of a row are equal, so any correct sort gives the same order.
// It is a pair, since not every device has 64-bit integers.
#pragma symbols beats same better ordered unordered place_among
#define key_of(value, index) ((Key)((KeyPart)(value), ~(KeyPart)(index)))
#define value_of(key) ((key).x)
#define index_of(key) ((int)~(key).y)

INLINE bool beats(Key a, Key b) { return (a.x > b.x) | ((a.x == b.x) & (a.y > b.y)); }
INLINE bool same(Key a, Key b) { return (a.x == b.x) & (a.y == b.y); }
INLINE Key better(Key a, Key b) { return beats(a, b) ? a : b; }

// An int that orders as the float does. The two zeros are equal, and NaN is the largest.
INLINE int ordered(float x) {
  const int magnitude = as_int(x) & INT_MAX;
  return magnitude > 0x7f800000 ? INT_MAX : as_int(x) < 0 ? -magnitude : magnitude;
}
INLINE float unordered(int n) { return as_float(n < 0 ? -n | INT_MIN : n); }

// How many of the descending keys beat this one.
INLINE int place_among(global const Key *keys, int count, Key key) {
  int low = 0;
  while (count > 0) {
    const int step = count / 2;
    const Key middle = keys[low + step];
    low = beats(middle, key) ? low + step + 1 : low;
    count = beats(middle, key) ? count - step - 1 : step;
  }
  return low;
}
