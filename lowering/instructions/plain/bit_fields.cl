#define mask_and_flip(bits, mask, flipped) (((bits) & (mask)) ^ (flipped))
