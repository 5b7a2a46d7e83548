/* What a delegate holds. It serves one interpreter at a time, whose variables are on the device. */

struct delegate {
  struct tflite_delegate handle;
  struct options options;
  model_instance *instance;
  const struct tflite_context *served; /* The first subgraph of its interpreter, or NULL. */
  size_t node_count;
  bool is_destroyed;
  uint64_t last_warning; /* Its hash. */
};

/* TFLite shows a delegate's messages only if a call fails. An app's standard error goes nowhere. */
static void tell(const char *message) {
  enum { ANDROID_LOG_WARN = 5 };
  int (*write_to_logcat)(int priority, const char *tag, const char *text);
  void *log = dlopen("liblog.so", RTLD_NOW | RTLD_LOCAL);
  if (log && set_function(&write_to_logcat, dlsym(log, "__android_log_write")))
    write_to_logcat(ANDROID_LOG_WARN, "tflgpu", message);
  fprintf(stderr, "tflgpu: %s\n", message);
}

/* Once, and not at each call. */
static void pass_on_warning(struct delegate *delegate) {
  const char *warning = model_last_error(delegate->instance);
  if (!*warning || hash_text(0, warning) == delegate->last_warning) return;
  delegate->last_warning = hash_text(0, warning);
  tell(warning);
}

/* A garbage collector may destroy the delegate before its interpreter. */
static void free_delegate_if_unused(struct delegate *delegate) {
  if (!delegate->is_destroyed || delegate->node_count > 0) return;
  model_destroy(delegate->instance);
  free(delegate);
}

/* The plan's entry for a context of the exported model, or NULL. */
static const struct subgraph *subgraph_of(struct tflite_context *context) {
  for (size_t i = 0; i < LENGTH(SUBGRAPHS); i++)
    if (context_of(context, SUBGRAPHS[i].index) == context) return &SUBGRAPHS[i];
  return NULL;
}

#include "node.c"

/* A new interpreter may have an old one's address, but only the old has marked tensors. */
static bool has_served(struct delegate *delegate, struct tflite_context *first) {
  if (delegate->served != first) return false;
  for (const struct part *part = PARTS; part < PARTS + LENGTH(PARTS); part++) {
    const struct tflite_context *context = context_of(first, part->subgraph);
    for (size_t i = 0; context && i < part->outputs.count; i++)
      if ((size_t)part->outputs.of[i] < context->tensors_size &&
          context->tensors[part->outputs.of[i]].delegate == &delegate->handle)
        return true;
  }
  return false;
}

/* Makes the model ready for an interpreter. Gives NULL, or why it can't. */
static const char *begin_serving(struct delegate *delegate, struct tflite_context *first) {
  if (delegate->node_count > 0)
    return "this delegate serves another interpreter; create one for each";
  delegate->served = NULL;
  const char *mismatch = find_mismatch(first);
  if (mismatch) return mismatch;
  if (model_reset(delegate->instance) != MODEL_OK) {
    model_destroy(delegate->instance);
    if (create_instance(&delegate->options, &delegate->instance) != MODEL_OK)
      return model_last_error(delegate->instance);
  }
  pass_on_warning(delegate);
  delegate->served = first;
  return NULL;
}

/* TFLite calls this for each subgraph in turn, and again after some resizes. To take nothing is a
   success, and leaves the model on the CPU. */
static int claim_operators(struct tflite_context *context, struct tflite_delegate *handle) {
  struct delegate *delegate = handle->data;
  struct tflite_context *first = context_of(context, 0);
  if (context == first && !has_served(delegate, first)) {
    char message[sizeof delegate->instance->message] = "";
    const char *reason = begin_serving(delegate, first);
    if (reason) {
      append_to(message, sizeof message, "the model runs on the CPU: %s", reason);
      tell(message);
      return TFLITE_OK;
    }
  }
  const struct subgraph *subgraph = first == delegate->served ? subgraph_of(context) : NULL;
  if (!subgraph) return TFLITE_OK;
  struct tflite_ints *claimed = claimed_operators(subgraph);
  if (!claimed) return report(context, "memory has run out");
  int status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, REGISTRATION, claimed, handle);
  free(claimed);
  return status;
}

/* The two functions of an external delegate. Only a wrong option makes this one fail. */

struct tflite_delegate *tflite_plugin_create_delegate(const char *const *keys,
                                                      const char *const *values, size_t count,
                                                      void (*report_error)(const char *)) {
  struct delegate *delegate = calloc(1, sizeof *delegate);
  if (!delegate || !read_options(&delegate->options, keys, values, count)) {
    (report_error ? report_error : tell)(delegate ? delegate->options.problem : "out of memory");
    free(delegate);
    return NULL;
  }
  delegate->handle = (struct tflite_delegate){
      .data = delegate, .prepare = claim_operators, .flags = TFLITE_ALLOW_DYNAMIC_TENSORS};
  return &delegate->handle;
}

void tflite_plugin_destroy_delegate(struct tflite_delegate *handle) {
  if (!handle) return;
  struct delegate *delegate = handle->data;
  delegate->is_destroyed = true;
  free_delegate_if_unused(delegate);
}
