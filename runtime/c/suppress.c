/* Non-maximum suppression, for the programs that leave it to the host. */

struct suppression {
  size_t box_count, class_count;
  size_t max_detections, classes_per_detection, detections_per_class;
  float score_threshold, iou_threshold;
};

/* Where the boxes, classes, scores and count (0 to 3) start among the results, in floats. */
static size_t result_start(const struct suppression *step, size_t result) {
  return result ? (3 + result) * step->max_detections * step->classes_per_detection : 0;
}

static float shared_side(const float *a, const float *b) {
  float side = (a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
  return side < 0 ? 0 : side;
}

/* Intersection over union. An empty box overlaps none. */
static float overlap_of(const float *a, const float *b) {
  float area_a = (a[2] - a[0]) * (a[3] - a[1]), area_b = (b[2] - b[0]) * (b[3] - b[1]);
  float shared = shared_side(a, b) * shared_side(a + 1, b + 1);
  return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
}

/* The first of the highest scores that reach `least`, or `count` if none does. No NaN does. */
static size_t best_of(const float *scores, size_t count, float least) {
  size_t best = count;
  for (size_t i = 0; i < count; i++)
    if (best == count ? scores[i] >= least : scores[i] > scores[best]) best = i;
  return best;
}

/* The best of the boxes that are `open`. It and those that it overlaps get a NaN there. */
static size_t take_box(const struct suppression *step, const float *boxes, float *open) {
  size_t best = best_of(open, step->box_count, step->score_threshold);
  for (size_t i = 0; best < step->box_count && i < step->box_count; i++)
    if (i == best || (open[i] >= step->score_threshold &&
                      overlap_of(boxes + 4 * best, boxes + 4 * i) > step->iou_threshold))
      open[i] = NAN;
  return best;
}

static void put_detection(const struct suppression *step, float *results, size_t slot,
                          const float *box, float label, float score) {
  memcpy(results + 4 * slot, box, 4 * sizeof *box);
  results[result_start(step, 1) + slot] = label;
  results[result_start(step, 2) + slot] = score;
}

static size_t suppress_each_class(const struct suppression *step, const float *boxes,
                                  const float *scores, float *results, float *open) {
  const float *labels = results + result_start(step, 1), *kept = results + result_start(step, 2);
  size_t count = 0, box;
  for (size_t label = 0; label < step->class_count; label++) {
    for (size_t i = 0; i < step->box_count; i++) open[i] = scores[i * step->class_count + label];
    for (size_t taken = 0; taken < step->detections_per_class; taken++) {
      if ((box = take_box(step, boxes, open)) == step->box_count) break;
      float score = scores[box * step->class_count + label];
      size_t slot = count;
      for (; slot > 0 && kept[slot - 1] < score; slot--)
        if (slot < step->max_detections)
          put_detection(step, results, slot, results + 4 * (slot - 1), labels[slot - 1],
                        kept[slot - 1]);
      if (slot == step->max_detections) break;
      put_detection(step, results, slot, boxes + 4 * box, (float)label, score);
      count += count < step->max_detections;
    }
  }
  return count;
}

static size_t suppress_across_classes(const struct suppression *step, const float *boxes,
                                      const float *scores, float *results, float *open) {
  size_t classes = step->class_count, count = 0, box;
  float *row = open + step->box_count;
  for (size_t i = 0; i < step->box_count; i++) {
    open[i] = -INFINITY;
    for (const float *score = scores + i * classes; score < scores + (i + 1) * classes; score++)
      if (*score > open[i] || isnan(*score)) open[i] = *score;
  }
  for (; count < step->max_detections; count++) {
    if ((box = take_box(step, boxes, open)) == step->box_count) break;
    memcpy(row, scores + box * classes, classes * sizeof *row);
    for (size_t rank = 0; rank < step->classes_per_detection && rank < classes; rank++) {
      size_t label = best_of(row, classes, -INFINITY);
      put_detection(step, results, count * step->classes_per_detection + rank, boxes + 4 * box,
                    (float)label, row[label]);
      row[label] = NAN;
    }
  }
  return count;
}

/* Unused slots hold zeros. After the results, it works in a float for each box and each class. */
static void suppress_boxes(const void *options, const float *boxes, const float *scores,
                           float *results) {
  const struct suppression *step = options;
  float *count = results + result_start(step, 3), *open = count + 1;
  memset(results, 0, result_start(step, 3) * sizeof *results);
  *count = (float)(step->detections_per_class
                       ? suppress_each_class(step, boxes, scores, results, open)
                       : suppress_across_classes(step, boxes, scores, results, open));
}
