/* CRC-32, as in zlib, eight bytes a step. Each user has its own table, so nothing needs a lock. */

struct crc_table {
  uint32_t of[8][256]; /* By how many bytes follow in the step, and by the byte. */
};

static void fill_crc_table(struct crc_table *table) {
  const uint32_t polynomial = 0xEDB88320u;
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ polynomial : crc >> 1;
    table->of[0][byte] = crc;
  }
  for (int later = 1; later < 8; later++)
    for (int byte = 0; byte < 256; byte++) {
      uint32_t crc = table->of[later - 1][byte];
      table->of[later][byte] = (crc >> 8) ^ table->of[0][crc & 255];
    }
}

/* `before` is the checksum of the bytes that came before these, or 0. */
static uint32_t checksum_of(const struct crc_table *table, uint32_t before, const void *data,
                            size_t count) {
  const unsigned char *bytes = data;
  uint32_t crc = ~before;
  for (; count >= 8; bytes += 8, count -= 8)
    crc = table->of[7][bytes[0] ^ (crc & 255)] ^ table->of[6][bytes[1] ^ (crc >> 8 & 255)] ^
          table->of[5][bytes[2] ^ (crc >> 16 & 255)] ^ table->of[4][bytes[3] ^ (crc >> 24)] ^
          table->of[3][bytes[4]] ^ table->of[2][bytes[5]] ^ table->of[1][bytes[6]] ^
          table->of[0][bytes[7]];
  for (; count > 0; bytes++, count--) crc = (crc >> 8) ^ table->of[0][*bytes ^ (crc & 255)];
  return ~crc;
}
