// The columns of a head's state don't depend on each other. So a team of threads keeps LANES of them
// in registers through all the tokens, with ROWS of their rows in each thread.
#define SLICES ((VALUE_SIZE + LANES - 1) / LANES)
#if TEAM > 1
#define ACROSS_ROWS(v) team_sum(parts, v, TEAM)
#else
#define ACROSS_ROWS(v) (v)
#endif

// In local memory: parts.
KERNEL_BODY {
  // Spare teams must reach the barriers too, so they repeat the last one's work, and store nothing.
  const bool is_spare = get_global_id(0) / TEAM >= BATCH * HEADS * SLICES;
  const int team = min((int)(get_global_id(0) / TEAM), BATCH * HEADS * SLICES - 1);
  const int column = team % SLICES * LANES;
  const int h = team / SLICES % HEADS;
  const int b = team / SLICES / HEADS;
  const int first_row = get_local_id(0) % TEAM * ROWS;

  VECTOR s[ROWS];
  FOR_ROWS (int i = 0; i < ROWS; i++)
    s[i] = !is_spare && first_row + i < KEY_SIZE ? state(at(b, h, first_row + i), column) : 0;

  for (int t = 0; t < TIME; t++) {
    const Place own = at(b, h, t);
    const Place shared = at(b, h / (HEADS / KEY_HEADS), t);
    float4 keys[ROWS / 4], queries[ROWS / 4];
    FOR_ROWS (int i = 0; i < ROWS; i += 4) {
      const bool exists = first_row + i < KEY_SIZE;
      keys[i / 4] = exists ? key4(shared, first_row + i) : (float4)(0);
      queries[i / 4] = exists ? query4(shared, first_row + i) : (float4)(0);
    }
    const float decay = exp(gate(own, 0));
    const float rate = beta(own, 0);
    const VECTOR wanted = value(own, column);

    VECTOR recalled = 0;
    FOR_ROWS (int i = 0; i < ROWS; i += 4) {
      const float4 k = keys[i / 4];
      recalled += (k.x * s[i] + k.y * s[i + 1]) + (k.z * s[i + 2] + k.w * s[i + 3]);
    }
    const VECTOR delta = rate * (wanted - decay * ACROSS_ROWS(recalled));

    VECTOR output = 0;
    FOR_ROWS (int i = 0; i < ROWS; i += 4) {
      const float4 k = keys[i / 4];
      const float4 q = queries[i / 4];
      s[i] = decay * s[i] + k.x * delta;
      s[i + 1] = decay * s[i + 1] + k.y * delta;
      s[i + 2] = decay * s[i + 2] + k.z * delta;
      s[i + 3] = decay * s[i + 3] + k.w * delta;
      output += (q.x * s[i] + q.y * s[i + 1]) + (q.z * s[i + 2] + q.w * s[i + 3]);
    }
    output = ACROSS_ROWS(output);
    if (!is_spare && first_row == 0) store(own, column, output);
  }

  FOR_ROWS (int i = 0; i < ROWS; i++)
    if (!is_spare && first_row + i < KEY_SIZE) write_state(at(b, h, first_row + i), column, s[i]);
}
