/* Runs four small kernels with known answers: those of runtime/drivers/self_test.py. */

enum { TEST_ROWS = 32, TEST_COLUMNS = 64, TEST_FLOATS = TEST_ROWS * TEST_COLUMNS };

/* Scattered over -2 to 2. Each is a quarter above a whole number of 128ths, so no rounding ties. */
static int test_steps(int place) { return place * 211 % 509 - 254; }
static double test_input(int place) { return (test_steps(place) + 0.25) / 128; }

/* By their series, so that nothing has to link with libm. */
static double exponential(double x) {
  double sum = 1, term = 1;
  for (int power = 1; power < 30; power++) sum += term *= x / power;
  return sum;
}

static double square_root(double x) {
  double root = 1;
  for (int step = 0; step < 20; step++) root = (root + x / root) / 2;
  return root;
}

static double answer_of_loops(int row, int column) {
  return test_input(row / 8 * TEST_COLUMNS + column);
}

static double answer_of_local_memory(int row, int column) {
  double sum = 0;
  for (; column >= 0; column -= 4) sum += test_input((TEST_ROWS - 1 - row) * TEST_COLUMNS + column);
  return sum;
}

static double answer_of_functions(int row, int column) {
  double x = test_input(row * TEST_COLUMNS + column);
  double hyperbolic_tangent = 1 - 2 / (exponential(2 * x) + 1);
  return exponential(x) + hyperbolic_tangent + (x < 0 ? 7 : square_root(x));
}

static double answer_of_conversions(int row, int column) {
  int steps = test_steps(row * TEST_COLUMNS + column);
  int saturated = steps < INT8_MIN ? INT8_MIN : steps > INT8_MAX ? INT8_MAX : steps;
  return test_input(row * TEST_COLUMNS + column) + saturated / 3;
}

static const struct test {
  const char *entry;
  size_t groups, threads;
  double (*answer)(int row, int column);
} TESTS[] = {
    {"loops", 8, 1, answer_of_loops},
    {"local_memory", 1, 32, answer_of_local_memory},
    {"functions", 16, 32, answer_of_functions},
    {"conversions", 16, 32, answer_of_conversions},
};

/* Replaces the inputs in `values` with the kernel's results. */
static int32_t run_test(model_instance *m, cl_program program, const struct test *test,
                        float *values) {
  const size_t bytes = TEST_FLOATS * sizeof *values, items = test->groups * test->threads;
  cl_mem buffers[2] = {NULL, NULL};
  int32_t error;
  cl_kernel kernel = m->cl.CreateKernel(program, test->entry, &error);
  for (uint32_t i = 0; i < LENGTH(buffers) && !error; i++) {
    buffers[i] = m->cl.CreateBuffer(m->context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes,
                                    values, &error);
    if (!error) error = m->cl.SetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]);
  }
  if (!error)
    error = m->cl.EnqueueNDRangeKernel(m->queue, kernel, 1, NULL, &items, &test->threads, 0, NULL,
                                       NULL);
  if (!error)
    error = m->cl.EnqueueReadBuffer(m->queue, buffers[1], true, 0, bytes, values, 0, NULL, NULL);
  for (size_t i = 0; i < LENGTH(buffers); i++)
    if (buffers[i]) m->cl.ReleaseMemObject(buffers[i]);
  if (kernel) m->cl.ReleaseKernel(kernel);
  return error;
}

static double magnitude(double x) { return x < 0 ? -x : x; }

static model_status check_answers(model_instance *m, cl_program program, const struct test *test) {
  /* Wide enough for the embedded profile's functions, and for halves rounded toward zero. */
  const double tolerance = 2e-3;
  float values[TEST_FLOATS];
  for (int i = 0; i < TEST_FLOATS; i++) values[i] = (float)test_input(i);
  TRY_CL(m, run_test(m, program, test, values));
  for (int i = 0; i < TEST_FLOATS; i++) {
    double answer = test->answer(i / TEST_COLUMNS, i % TEST_COLUMNS);
    if (!(magnitude(values[i] - answer) <= tolerance * (1 + magnitude(answer))))
      return FAIL(m, MODEL_ERROR_DEVICE,
                  "%s failed its self-test at the step '%s'. Update its driver", m->device.name,
                  test->entry);
  }
  return MODEL_OK;
}

/* Its binary is cached like any other. The kernels take microseconds, so no verdict is stored. */
static model_status test_device(model_instance *m) {
  const struct kernel source = {.entry = "of its self-test", .source = SELF_TEST_SOURCE};
  cl_program program;
  model_status status = MODEL_OK;
  TRY(build_kernel(m, &source, &program));
  for (size_t i = 0; i < LENGTH(TESTS) && status == MODEL_OK; i++)
    status = check_answers(m, program, &TESTS[i]);
  m->cl.ReleaseProgram(program);
  return status;
}

/* The kernel of runtime/drivers/matrix_units.cl, whose threads each check their own sums. */
static model_status test_matrix_unit(model_instance *m, const char *feature) {
  const struct test test = {"matrix_product", 1, 32, NULL};
  char text[sizeof MATRIX_TEST_SOURCE + 32];
  snprintf(text, sizeof text, "#define %s\n%s", feature, MATRIX_TEST_SOURCE);
  const struct kernel source = {
      .entry = test.entry, .source = text, .needs_khr_dot = strcmp(feature, "khr_dot") == 0};
  float values[TEST_FLOATS];
  for (int i = 0; i < TEST_FLOATS; i++) values[i] = (float)test_input(i);
  cl_program program;
  bool is_right = build_kernel(m, &source, &program) == MODEL_OK;
  if (is_right) {
    is_right = run_test(m, program, &test, values) == 0;
    m->cl.ReleaseProgram(program);
  }
  for (size_t i = 0; i < test.threads; i++) is_right &= values[i] == 1;
  if (is_right) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_NEEDS,
              "%s failed the test of %s, which this program was compiled for. Update its driver, "
              "or compile the model with %s=false",
              m->device.name, feature, feature);
}

static model_status test_matrix_units(model_instance *m) {
  static const char *const features[] = {"wmma11",   "wmma12", "dpas8",  "dpas16", "arm_dot",
                                         "qcom_dot", "sdot4",  "sudot4", "khr_dot"};
  for (size_t i = 0; i < m->tables->need_count; i++)
    for (size_t j = 0; j < LENGTH(features); j++)
      if (strcmp(m->tables->needs[i].name, features[j]) == 0) TRY(test_matrix_unit(m, features[j]));
  return MODEL_OK;
}
