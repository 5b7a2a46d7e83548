/* One part, as a node of TFLite's graph. */

struct node {
  struct delegate *delegate;
  const struct part *part;
};

static int report(struct tflite_context *context, const char *message) {
  context->ReportError(context, "tflgpu: %s", message);
  return TFLITE_ERROR;
}

/* NULL makes the later steps fail, since this one has no status. */
static void *create_node(struct tflite_context *context, const char *buffer, size_t length) {
  const struct tflite_delegate_params *params = (const void *)buffer;
  struct delegate *delegate = params->delegate->data;
  const struct subgraph *subgraph = subgraph_of(context);
  const struct part *part = subgraph ? part_for(subgraph->index, params) : NULL;
  struct node *node = part ? malloc(sizeof *node) : NULL;
  (void)length;
  if (!node) return NULL;
  *node = (struct node){delegate, part};
  delegate->node_count++;
  return node;
}

static void free_node(struct tflite_context *context, void *data) {
  struct node *node = data;
  (void)context;
  if (!node) return;
  node->delegate->node_count--;
  free_delegate_if_unused(node->delegate);
  free(node);
}

/* The inputs' shapes are checked at each call, since an app may allocate before it resizes. */
static int prepare_node(struct tflite_context *context, struct tflite_node *handle) {
  const struct node *node = handle->user_data;
  if (!node) return report(context, "TFLite handed over other ops than it had announced");
  const struct part *part = node->part;
  for (size_t i = 0; i < part->outputs.count; i++) {
    const model_tensor *output = &model_describe(part->signature)->outputs[i];
    struct tflite_tensor *tensor = &context->tensors[part->outputs.of[i]];
    if (tensor->is_variable) continue;
    struct tflite_ints *shape = new_ints(output->rank);
    if (!shape) return report(context, "memory has run out");
    for (size_t axis = 0; axis < output->rank; axis++) shape->data[axis] = (int)output->shape[axis];
    tensor->type = part->output_types[i];
    if (context->ResizeTensor(context, tensor, shape) != TFLITE_OK) return TFLITE_ERROR;
  }
  return TFLITE_OK;
}

static bool has_shape(const struct tflite_tensor *tensor, const model_tensor *exported) {
  if (!tensor->dims || (size_t)tensor->dims->size != exported->rank) return false;
  for (size_t axis = 0; axis < exported->rank; axis++)
    if ((size_t)tensor->dims->data[axis] != exported->shape[axis]) return false;
  return !tensor->data || tensor->bytes >= exported->bytes;
}

static int refuse_shape(struct tflite_context *context, const struct tflite_tensor *tensor,
                        const model_tensor *exported) {
  char message[4 * LONGEST_TEXT] = "";
  append_to(message, sizeof message, "'%.256s' has the shape [", exported->name);
  for (int axis = 0; tensor->dims && axis < tensor->dims->size; axis++)
    append_to(message, sizeof message, "%s%d", axis ? ", " : "", tensor->dims->data[axis]);
  append_to(message, sizeof message, "], but this library was compiled for [");
  for (size_t axis = 0; axis < exported->rank; axis++)
    append_to(message, sizeof message, "%s%zu", axis ? ", " : "", exported->shape[axis]);
  append_to(message, sizeof message, "]. Export it with the --input-shape that the app uses");
  return report(context, message);
}

static int invoke_node(struct tflite_context *context, struct tflite_node *handle) {
  const struct node *node = handle->user_data;
  const struct part *part = node->part;
  const model_signature *signature = model_describe(part->signature);
  model_instance *instance = node->delegate->instance;
  for (size_t i = 0; i < part->inputs.count; i++) {
    const struct tflite_tensor *tensor = &context->tensors[part->inputs.of[i]];
    const model_tensor *input = &signature->inputs[i];
    if (!has_shape(tensor, input)) return refuse_shape(context, tensor, input);
    /* One without memory is empty, or only its shape is read. */
    if (tensor->data) memcpy(model_input(instance, part->signature, i), tensor->data, input->bytes);
  }
  if (model_run(instance, part->signature) != MODEL_OK)
    return report(context, model_last_error(instance));
  pass_on_warning(node->delegate);
  for (size_t i = 0; i < part->outputs.count; i++) {
    const struct tflite_tensor *tensor = &context->tensors[part->outputs.of[i]];
    const model_tensor *output = &signature->outputs[i];
    if (!tensor->data) continue;
    if (tensor->bytes < output->bytes) return refuse_shape(context, tensor, output);
    memcpy(tensor->data, model_output(instance, part->signature, i), output->bytes);
  }
  return TFLITE_OK;
}

static const struct tflite_registration REGISTRATION = {
    .init = create_node,
    .free = free_node,
    .prepare = prepare_node,
    .invoke = invoke_node,
    .builtin_code = TFLITE_DELEGATE_CODE,
    .custom_name = "tflgpu",
    .version = 1,
};
