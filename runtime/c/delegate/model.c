/* One model's kernels as an external delegate of TFLite, and as a GPU accelerator of LiteRT. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* For dladdr. */
#endif

#include <stddef.h>

/* So that the libraries of two models never call each other's functions. */
#pragma GCC visibility push(hidden)
#include "model.h"
#pragma GCC visibility pop

#include "../model.c"

#include "tflite.h"

#include "plan.h"

#include "plan.inc"

#include "identity.c"

#include "options.c"

#include "delegate.c"

#include "accelerator.c"
