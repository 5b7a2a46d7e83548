/* The model's tables, and the runtime that follows them. Only what model.h declares is public. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "model.h"

#ifdef __GNUC__
/* A kernel's source may be longer than the 4095 characters that every compiler must take. */
#pragma GCC diagnostic ignored "-Woverlength-strings"
#endif

#include "program.h"

#include "suppress.c"

#include "tables.inc"

#include "search.h"

#include "search.inc"

#include "opencl.h"

#include "checksum.c"

#include "instance.h"

#include "library.c"

#include "device.c"

#include "kernels.c"

#include "self_test.c"

#include "ranking.c"

#include "weights.c"

#include "scaled.c"

#include "memory.c"

#include "flags.c"

#include "resident.c"

#include "calls.c"

#include "targets.c"

#include "tuning_file.c"

#include "agreement.c"

#include "trials.c"

#include "tuner.c"

#include "probe.c"

/* The functions of model.h. */

/* That of the target with the most kernels, so that an array of that length serves for any. */
const model_signature *model_describe(size_t signature) {
  const model_signature *longest = NULL;
  for (size_t i = 0; i < LENGTH(TARGETS) && signature < TARGETS[i].program_count; i++) {
    const model_signature *own = &TARGETS[i].programs[signature].signature;
    if (!longest || own->kernel_count > longest->kernel_count) longest = own;
  }
  return longest;
}

static model_status start_device(model_instance *m, const model_options *options) {
  static const model_options defaults = {.library = NULL};
  if (!options) options = &defaults;
  fill_crc_table(&m->crc);
  TRY(prepare_cache(m, options->cache_folder));
  TRY(open_library(m, options->library));
  return choose_device(m, options->device);
}

static model_status load_model(model_instance *m, struct weights *weights,
                               const model_options *options) {
  TRY(check_weights(m, weights));
  TRY(start_device(m, options));
  TRY(load_best_tables(m, options ? options->target : NULL, weights));
  strcpy(m->message, m->warning);
  return MODEL_OK;
}

static model_status new_instance(model_instance **instance, const void *weights) {
  if (!instance) return MODEL_ERROR_ARGUMENT;
  model_instance *m = *instance = calloc(1, sizeof *m);
  if (!m) return MODEL_ERROR_MEMORY;
  return m->created = weights ? MODEL_OK : FAIL(m, MODEL_ERROR_ARGUMENT, "the weights are NULL");
}

static model_status open_weights(model_instance *m, struct weights *weights) {
  if ((weights->file = fopen(weights->name, "rb"))) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_WEIGHTS, "can't read %s: %s", weights->name, strerror(errno));
}

static model_status create_from_file(struct weights *weights, const model_options *options,
                                     model_instance **instance) {
  TRY(new_instance(instance, weights->name));
  model_instance *m = *instance;
  TRY(m->created = open_weights(m, weights));
  m->created = load_model(m, weights, options);
  fclose(weights->file);
  return m->created;
}

model_status model_create(const char *weights_path, const model_options *options,
                          model_instance **instance) {
  struct weights weights = {.name = weights_path};
  return create_from_file(&weights, options, instance);
}

model_status model_create_from_memory(const void *bytes, size_t size, const model_options *options,
                                      model_instance **instance) {
  struct weights weights = {.name = "the given model.bin", .bytes = bytes, .size = size};
  TRY(new_instance(instance, bytes));
  return (*instance)->created = load_model(*instance, &weights, options);
}

/* An instance that has measured its device holds no model, so any call of it is an error. */
static model_status new_measuring_instance(model_instance **instance, const char *tuning_path) {
  TRY(new_instance(instance, ""));
  model_instance *m = *instance;
  m->created = MODEL_ERROR_ARGUMENT;
  return is_given(tuning_path) ? MODEL_OK : FAIL(m, m->created, "the tuning file has no name");
}

model_status model_probe(const model_options *options, const char *tuning_path,
                         model_instance **instance) {
  TRY(new_measuring_instance(instance, tuning_path));
  model_instance *m = *instance;
  TRY(start_device(m, options));
  TRY(probe_device(m, tuning_path));
  strcpy(m->message, m->warning);
  return MODEL_OK;
}

model_status model_tune(const char *weights_path, const model_options *options,
                        const char *tuning_path, model_instance **instance) {
  struct weights weights = {.name = weights_path ? weights_path : ""};
  TRY(new_measuring_instance(instance, tuning_path));
  model_instance *m = *instance;
  if (SEARCH.plan_count == 0)
    return FAIL(m, MODEL_ERROR_ARGUMENT,
                "this export has nothing to time: give gpu-opt the option --candidates");
  TRY(open_weights(m, &weights));
  model_status status = check_weights(m, &weights);
  if (status == MODEL_OK) status = start_device(m, options);
  if (status == MODEL_OK) status = tune_device(m, &weights, tuning_path);
  if (status == MODEL_OK) strcpy(m->message, m->warning);
  fclose(weights.file);
  return status;
}

static const struct runner *find_runner(const model_instance *m, size_t signature) {
  return m && m->created == MODEL_OK && model_describe(signature) ? &m->runners[signature] : NULL;
}

const model_signature *model_describe_loaded(const model_instance *instance, size_t signature) {
  const struct runner *runner = find_runner(instance, signature);
  return runner ? &runner->program->signature : NULL;
}

void *model_input(model_instance *instance, size_t signature, size_t index) {
  const struct runner *runner = find_runner(instance, signature);
  if (!runner || index >= runner->program->signature.input_count) return NULL;
  return runner->inputs[index].bytes;
}

const void *model_output(const model_instance *instance, size_t signature, size_t index) {
  const struct runner *runner = find_runner(instance, signature);
  if (!runner || index >= runner->program->signature.output_count) return NULL;
  const struct origin *origin = &runner->program->origins[index];
  if (origin->kind == NOWHERE) return runner->outputs.bytes;
  if (origin->kind == FROM_VIEW) return downloaded(instance, runner, origin->index);
  return runner->host_results[origin->index] + origin->start;
}

/* An instance that could not be created goes on giving that error. */
static model_status begin_call(model_instance *m, size_t signature) {
  if (!m) return MODEL_ERROR_ARGUMENT;
  TRY(m->created);
  m->message[0] = 0;
  if (model_describe(signature)) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_ARGUMENT, "there is no signature %zu: the model has %zu", signature,
              m->tables->program_count);
}

model_status model_run(model_instance *instance, size_t signature) {
  TRY(begin_call(instance, signature));
  return make_call(instance, &instance->runners[signature]);
}

static model_status check_index(model_instance *m, const char *role, size_t index, size_t count) {
  if (index < count) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_ARGUMENT, "there is no %s %zu: the signature has %zu", role, index,
              count);
}

static model_status begin_with_input(model_instance *m, size_t signature, size_t index) {
  TRY(begin_call(m, signature));
  return check_index(m, "input", index, model_describe(signature)->input_count);
}

static model_status begin_with_output(model_instance *m, size_t signature, size_t index) {
  TRY(begin_call(m, signature));
  return check_index(m, "output", index, model_describe(signature)->output_count);
}

model_status model_keep_input(model_instance *instance, size_t signature, size_t index) {
  TRY(begin_with_input(instance, signature, index));
  return keep_input(instance, &instance->runners[signature], index);
}

model_status model_bind(model_instance *instance, size_t signature, size_t output, size_t reader,
                        size_t input) {
  TRY(begin_with_output(instance, signature, output));
  TRY(begin_with_input(instance, reader, input));
  struct runner *runners = instance->runners;
  return bind_output(instance, &runners[signature], output, &runners[reader], input);
}

model_status model_fetch_output(model_instance *instance, size_t signature, size_t index) {
  TRY(begin_with_output(instance, signature, index));
  return fetch_output(instance, &instance->runners[signature], index);
}

model_status model_time_kernels(model_instance *instance, size_t signature, double *microseconds) {
  TRY(begin_call(instance, signature));
  if (!microseconds) return FAIL(instance, MODEL_ERROR_ARGUMENT, "microseconds is NULL");
  return make_timed_call(instance, &instance->runners[signature], microseconds);
}

model_status model_reset(model_instance *instance) {
  TRY(begin_call(instance, 0));
  TRY(reset_state(instance));
  for (size_t i = 0; i < instance->tables->program_count; i++)
    TRY(reset_bound_inputs(instance, &instance->runners[i]));
  instance->is_half_changed = false;
  return MODEL_OK;
}

const char *model_device_name(const model_instance *instance) {
  return instance ? instance->device.name : "";
}

const char *model_target_name(const model_instance *instance) {
  return instance && instance->created == MODEL_OK ? instance->tables->target : "";
}

const char *model_last_error(const model_instance *instance) {
  return instance ? instance->message : "there is no instance, as when memory has run out";
}

void model_destroy(model_instance *instance) {
  if (!instance) return;
  unload_tables(instance);
  close_device(instance);
  free(instance->cache_folder);
  free(instance);
}
