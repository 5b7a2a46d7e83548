/* Whether the interpreter's graph is the one that was exported. TFLite never shows its file. */

static const char ANOTHER_MODEL[] = "the interpreter has another model than this library is for";

static bool is_among(int index, size_t count, const int *indices) {
  for (size_t i = 0; i < count; i++)
    if (indices[i] == index) return true;
  return false;
}

/* TFLite frees those that it is given to keep. NULL if memory has run out. */
static struct tflite_ints *new_ints(size_t count) {
  struct tflite_ints *ints = malloc(sizeof *ints + count * sizeof(int));
  if (ints) ints->size = (int)count;
  return ints;
}

static struct tflite_ints *claimed_operators(const struct subgraph *subgraph) {
  struct tflite_ints *ints = new_ints(subgraph->claimed.count);
  for (int i = 0; ints && i < ints->size; i++) ints->data[i] = subgraph->claimed.of[i];
  return ints;
}

struct summing {
  struct crc_table table;
  uint32_t checksum;
};

static void add_bytes(struct summing *sum, const void *bytes, size_t count) {
  if (bytes) sum->checksum = checksum_of(&sum->table, sum->checksum, bytes, count);
}

static void add_ints(struct summing *sum, const struct tflite_ints *ints) {
  add_bytes(sum, ints, sizeof *ints + (size_t)ints->size * sizeof(int));
}

static void add_operator(struct summing *sum, const struct tflite_node *node, int32_t code) {
  static const unsigned char no_options[64] = {0};
  add_bytes(sum, &code, sizeof code);
  add_ints(sum, node->inputs);
  add_ints(sum, node->outputs);
  if (code == TFLITE_CUSTOM_CODE)
    add_bytes(sum, node->custom_initial_data, (size_t)node->custom_initial_data_size);
  for (size_t i = 0; i < LENGTH(OPTION_SIZES); i++)
    if (OPTION_SIZES[i].code == code)
      add_bytes(sum, node->builtin_data ? node->builtin_data : no_options, OPTION_SIZES[i].bytes);
}

static void add_quantization(struct summing *sum, const struct tflite_tensor *tensor) {
  const struct tflite_affine_quantization *affine = tensor->quantization.params;
  bool has_scale = false;
  if (tensor->quantization.type != TFLITE_AFFINE_QUANTIZATION || !affine || !affine->scales) return;
  for (int i = 0; i < affine->scales->size; i++) has_scale |= affine->scales->data[i] != 0;
  if (!has_scale) return;
  add_bytes(sum, affine->scales->data, (size_t)affine->scales->size * sizeof(float));
  if (affine->scales->size == 1) add_bytes(sum, &tensor->grid.zero_point, sizeof(int32_t));
}

static void add_tensor(struct summing *sum, const struct tflite_tensor *tensor) {
  add_bytes(sum, &tensor->type, sizeof tensor->type);
  add_quantization(sum, tensor);
  if (tensor->allocation_type == TFLITE_READ_ONLY_MEMORY)
    add_bytes(sum, tensor->data, tensor->bytes);
}

/* Other delegates and TFLite's kernels add nodes and tensors behind the file's. */
static bool is_same_graph(struct tflite_context *context, const struct subgraph *subgraph,
                          const struct tflite_ints *plan) {
  struct summing sum = {.checksum = 0};
  int node_count = 0;
  for (int i = 0; i < plan->size; i++)
    if (plan->data[i] >= node_count) node_count = plan->data[i] + 1;
  if (node_count < subgraph->operator_count) return false;
  if (context->tensors_size < (size_t)subgraph->tensor_count) return false;
  fill_crc_table(&sum.table);
  for (int i = 0; i < subgraph->operator_count; i++) {
    struct tflite_node *node;
    struct tflite_registration *registration;
    if (context->GetNodeAndRegistration(context, i, &node, &registration) != TFLITE_OK)
      return false;
    add_operator(&sum, node, registration->builtin_code);
  }
  for (int i = 0; i < subgraph->tensor_count; i++) add_tensor(&sum, &context->tensors[i]);
  return sum.checksum == subgraph->checksum;
}

/* The part with just the operators of that node, or NULL. */
static const struct part *part_for(int subgraph, const struct tflite_delegate_params *node) {
  const struct tflite_ints *given = node->nodes_to_replace;
  for (const struct part *part = PARTS; part < PARTS + LENGTH(PARTS); part++) {
    bool is_same = part->subgraph == subgraph && part->operators.count == (size_t)given->size;
    for (int i = 0; is_same && i < given->size; i++)
      is_same = is_among(given->data[i], part->operators.count, part->operators.of);
    if (is_same) return part;
  }
  return NULL;
}

/* Each part must become one node, which owes nothing but the part's results. */
static const char *find_other_nodes(struct tflite_context *context,
                                    const struct subgraph *subgraph) {
  struct tflite_delegate_params *nodes = NULL;
  struct tflite_ints *claimed = claimed_operators(subgraph);
  int count = 0;
  if (!claimed) return "memory has run out";
  int status = context->PreviewDelegatePartitioning(context, claimed, &nodes, &count);
  free(claimed);
  if (status != TFLITE_OK) return "TFLite would not say how it groups the ops";
  for (int i = 0; i < count; i++) {
    const struct part *part = part_for(subgraph->index, &nodes[i]);
    const struct tflite_ints *owed = nodes[i].output_tensors;
    if (!part) return "TFLite would group its ops in another way, as it does without clustering";
    for (int j = 0; j < owed->size; j++)
      if (!is_among(owed->data[j], part->outputs.count, part->outputs.of) &&
          !is_among(owed->data[j], part->unwritten.count, part->unwritten.of))
        return ANOTHER_MODEL;
  }
  return NULL;
}

static const char *find_mismatch_in(struct tflite_context *context,
                                    const struct subgraph *subgraph) {
  struct tflite_ints *plan;
  if (context->GetExecutionPlan(context, &plan) != TFLITE_OK) return "TFLite shows no graph";
  if (!is_same_graph(context, subgraph, plan)) return ANOTHER_MODEL;
  for (size_t i = 0; i < subgraph->claimed.count; i++)
    if (!is_among(subgraph->claimed.of[i], (size_t)plan->size, plan->data))
      return "an earlier delegate has taken some of its ops; add this one first";
  return find_other_nodes(context, subgraph);
}

/* Why the plan does not fit the interpreter, or NULL. */
static const char *find_mismatch(struct tflite_context *context) {
  const char *reason = NULL;
  for (size_t i = 0; i < LENGTH(SUBGRAPHS) && !reason; i++) {
    struct tflite_context *other;
    if (context->AcquireSubgraphContext(context, SUBGRAPHS[i].index, &other) != TFLITE_OK)
      return ANOTHER_MODEL;
    reason = find_mismatch_in(other, &SUBGRAPHS[i]);
    context->ReleaseSubgraphContext(context, SUBGRAPHS[i].index);
  }
  return reason;
}

/* The context of one of the interpreter's subgraphs, to compare or to read tensors from. */
static struct tflite_context *context_of(struct tflite_context *context, int subgraph) {
  struct tflite_context *found;
  if (context->AcquireSubgraphContext(context, subgraph, &found) != TFLITE_OK) return NULL;
  context->ReleaseSubgraphContext(context, subgraph);
  return found;
}
