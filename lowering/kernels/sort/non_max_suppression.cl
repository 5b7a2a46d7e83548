// A work group takes one row of scores. Each thread has its own list of the boxes that are still
// in the running, which every pick shortens. The threads meet only to agree on the next pick.
// Where that may differ from the order of a heap, one thread starts over with `pick_by_heap`.
#pragma symbols upright overlap rise take pick_by_heap best_of_group
#define NEEDS_HEAP ((Key)(INT_MAX))

INLINE float4 upright(float4 box) { return (float4)(fmin(box.lo, box.hi), fmax(box.lo, box.hi)); }

INLINE float overlap(float4 a, float4 b) {
#pragma OPENCL FP_CONTRACT OFF
  const float2 sides = fmax(fmin(a.hi, b.hi) - fmax(a.lo, b.lo), 0.0f);
  const float shared = sides.x * sides.y;
  if (!(shared > 0)) return 0;
  const float total = (a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - shared;
  // A GPU's quotient is a little off, and boxes on a grid often meet the threshold exactly.
  const float rough = shared / total;
  return rough + fma(-rough, total, shared) / total;
}

#define box_of(index) upright(box(at(0, 0, index), 0))
#define DECAYED(score, u) (decay * (u) < 0 ? (score) * exp(decay * (u) * (u)) : (score))

INLINE void rise(global Key *heap, int hole, Key key) {
  for (; hole > 0 && value_of(heap[(hole - 1) / 2]) < value_of(key); hole = (hole - 1) / 2)
    heap[hole] = heap[(hole - 1) / 2];
  heap[hole] = key;
}

// Takes the best key off a heap, which then has `size` keys.
INLINE Key take(global Key *heap, int size) {
  const Key best = heap[0], last = heap[size];
  int hole = 0;
  for (int child = 1; child < size; hole = child, child = 2 * child + 1) {
    child += child + 1 < size && value_of(heap[child + 1]) >= value_of(heap[child]);
    heap[hole] = heap[child];
  }
  rise(heap, hole, last);
  return best;
}

#if BY_HEAP
// A box is compared with the picks only when it comes to the top. Returns the count of picks.
INLINE int pick_by_heap(CONTEXT_PARAMETERS, int row, float too_close, float too_low, float decay) {
  const Place p = at(0, 0, row);
  global Key *heap = LIVE + row * BOXES;
  global int *compared = NOTES + row * 2 * BOXES, *picked = compared + BOXES;
  int size = 0, picks = 0;
  for (int i = 0; i < BOXES; i++) {
    const float value = score(p, i);
    if (value > too_low) rise(heap, size++, key_of(ordered(value), i));
    compared[i] = 0;
  }
  for (const int most = min(size, LIMIT); size > 0 && picks < most;) {
    const Key key = take(heap, --size);
    const int index = index_of(key);
    const float4 own = box_of(index);
    float value = unordered(value_of(key));
    for (int i = picks - 1; i >= compared[index] && value > too_low; i--) {
      const float u = overlap(own, box_of(picked[i]));
      value = u >= too_close ? -INFINITY : DECAYED(value, u);
    }
    if (!(value > too_low)) continue;
    compared[index] = picks;
    if (ordered(value) == value_of(key)) {
      store_index(p, picks, index);
      store_score(p, picks, value);
      picked[picks++] = index;
    }
    rise(heap, size++, key_of(ordered(value), index));
  }
  return picks;
}
#endif

// In two steps with a barrier each, where a tree would take up to eight.
INLINE Key best_of_group(local Key *keys, Key mine) {
#if THREADS > 1
  const int thread = get_local_id(0);
  keys[thread] = mine;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (thread < TEAM) {
    for (int i = thread; i < THREADS; i += TEAM) mine = better(mine, keys[i]);
    keys[THREADS + thread] = mine;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < TEAM; i++) mine = better(mine, keys[THREADS + i]);
#endif
  return mine;
}

// In local memory: keys.
KERNEL_BODY {
  const int thread = get_local_id(0), row = get_group_id(0);
  const Place p = at(0, 0, row), origin = at(0, 0, 0);
  const float too_close = iou_threshold(origin, 0), too_low = score_threshold(origin, 0);
  const float spread = sigma(origin, 0), decay = spread > 0 ? -0.5f / spread : 0;
  global Key *live = LIVE + row * BOXES;

  // For a lone thread, the heap is the quicker way too.
  Key best = NEEDS_HEAP;
  int picks = 0;
#if THREADS > 1 || !BY_HEAP
  Key mine = NO_KEY;
  int end = thread;
  for (int i = thread; i < BOXES; i += THREADS) {
    const float value = score(p, i);
    if (value > too_low) {
      mine = better(mine, live[end] = key_of(ordered(value), i));
      end += THREADS;
    }
  }
  best = best_of_group(keys, mine);
  for (; picks < LIMIT && !same(best, NO_KEY) && !same(best, NEEDS_HEAP); picks++) {
    if (thread == 0) {
      store_index(p, picks, index_of(best));
      store_score(p, picks, unordered(value_of(best)));
    }
    const float4 picked = box_of(index_of(best));
    const int old_end = end;
    mine = NO_KEY;
    end = thread;
    for (int i = thread; i < old_end; i += THREADS) {
      const Key key = live[i];
      const float u = overlap(picked, box_of(index_of(key)));
      const float value = DECAYED(unordered(value_of(key)), u);
      if (!same(key, best) && !(u >= too_close) && value > too_low) {
        mine = better(mine, live[end] = key_of(ordered(value), index_of(key)));
        end += THREADS;
      }
      // A pick that does not remove itself, a tie, or a negative score that rises as it decays.
      const bool is_tie = value_of(key) == value_of(best), rises = value_of(key) < 0 && decay < 0;
      if (BY_HEAP && (rises || (same(key, best) ? !(u >= too_close) : is_tie))) mine = NEEDS_HEAP;
    }
    best = best_of_group(keys, mine);
  }
#endif
#if BY_HEAP
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (thread == 0 && same(best, NEEDS_HEAP))
    picks = pick_by_heap(CONTEXT, row, too_close, too_low, decay);
#endif
  if (thread != 0) return;
  store_count(origin, row, picks);
  for (int i = picks; i < LIMIT; i++) {
    store_index(p, i, 0);
    store_score(p, i, 0);
  }
}
