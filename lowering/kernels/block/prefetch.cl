#define PREFETCH(from, bytes) \
  FOR_MY_ITEMS(sector, ((bytes) + 31) / 32) prefetch_sector((global const uchar *)(from) + 32 * sector);

// `address` is in terms of the place `p`, and points at `bytes` bytes.
#define PREFETCH_PIXELS(count, pixel, height, width, address, bytes)                \
  FOR_MY_ITEMS(sector, (count) * (((bytes) + 31) / 32)) {                           \
    const uint i = sector / (((bytes) + 31) / 32);                                  \
    const Place p = pixel;                                                          \
    const int c = 0;                                                                \
    if (inside(p, height, width))                                                   \
      prefetch_sector((global const uchar *)(address) + 32 * (sector - i * (((bytes) + 31) / 32))); \
  }
