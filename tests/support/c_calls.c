/* Makes the calls that standard input lists: a signature's number in a byte and then its inputs,
   or 'r' for a reset. Each call gives its status in a byte, its message, and its outputs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

int main(int count, char **words) {
  model_instance *instance;
  model_options options = {.cache_folder = getenv("KERNEL_CACHE")};
  model_status created = model_create(words[count - 1], &options, &instance);
  for (int s; (s = getchar()) != EOF;) {
    const model_signature *signature = created == MODEL_OK ? model_describe(s) : NULL;
    for (size_t i = 0; signature && i < signature->input_count; i++) {
      size_t size = signature->inputs[i].bytes;
      if (fread(model_input(instance, s, i), 1, size, stdin) != size) return 1;
    }
    putchar(s == 'r' ? model_reset(instance) : model_run(instance, s));
    fwrite(model_last_error(instance), 1, strlen(model_last_error(instance)) + 1, stdout);
    for (size_t i = 0; signature && i < signature->output_count; i++)
      fwrite(model_output(instance, s, i), 1, signature->outputs[i].bytes, stdout);
    if (created != MODEL_OK) break;
  }
  model_destroy(instance);
  return 0;
}
