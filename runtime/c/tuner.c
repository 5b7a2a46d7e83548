/* Finds the quickest of the exported candidates: first the plan, and then each layer's kernel. */

/* Timings are noisy, so a candidate must beat the present choice by a margin. */
static const double LEAST_SPEEDUP = 1 / 0.97;

struct winner {
  const char *choice;
  double speedup;
};

/* The device, with room for a second program beside the instance's own. */
struct tuner {
  model_instance *m, *rival;
  struct weights *weights;
};

/* A variant that this device can't build or hold has simply lost. Damaged weights are an error. */
static model_status pardon(const struct tuner *tuner, model_status status) {
  if (status != MODEL_ERROR_WEIGHTS) return MODEL_OK;
  return FAIL(tuner->m, status, "%s", tuner->rival->message);
}

static model_status try_plan(const struct tuner *tuner, const struct plan_to_try *plan,
                             double *speedup) {
  *speedup = 0;
  model_status status = load_tables(tuner->rival, plan->variant.tables, tuner->weights);
  status = status == MODEL_OK ? time_whole_calls(tuner->m, tuner->rival, speedup)
                              : pardon(tuner, status);
  unload_tables(tuner->rival);
  return status;
}

static model_status find_plan(const struct tuner *tuner, const struct plan_to_try **best,
                              double *best_speedup) {
  *best = &SEARCH.plans[0];
  *best_speedup = 1;
  TRY(load_tables(tuner->m, (*best)->variant.tables, tuner->weights));
  for (size_t i = 1; i < SEARCH.plan_count; i++) {
    double speedup;
    TRY(try_plan(tuner, &SEARCH.plans[i], &speedup));
    if (speedup > LEAST_SPEEDUP && speedup > *best_speedup) {
      *best = &SEARCH.plans[i];
      *best_speedup = speedup;
    }
  }
  unload_tables(tuner->m);
  return MODEL_OK;
}

/* The two programs go through their sites side by side. */
static model_status step_through(const struct tuner *tuner, const struct plan_to_try *plan,
                                 const struct round *round, struct winner *winners) {
  const struct candidate *next = round->candidates, *end = next + round->candidate_count;
  for (size_t site = 0; next < end; site++) {
    const struct contender base = {tuner->m, &plan->variant.sites[site]};
    const struct contender rival = {tuner->rival, &round->variant.sites[site]};
    double unused, speedup;
    if (site != next->site) {
      TRY(run_site(base.m, base.site, &unused));
      TRY(run_site(rival.m, rival.site, &unused));
      continue;
    }
    TRY(try_candidate(base, rival, next, &speedup));
    if (speedup > LEAST_SPEEDUP && speedup > winners[next->layer].speedup)
      winners[next->layer] = (struct winner){next->choice, speedup};
    next++;
  }
  return MODEL_OK;
}

static model_status find_kernels(const struct tuner *tuner, const struct plan_to_try *plan,
                                 struct winner *winners) {
  model_instance *m = tuner->m;
  TRY(time_commands(m));
  tuner->rival->queue = m->queue;
  TRY(load_for_stepping(m, plan->variant.tables, tuner->weights));
  for (size_t i = 0; i < plan->round_count; i++) {
    const struct round *round = &plan->rounds[i];
    TRY(reset_state(m));
    model_status status = load_for_stepping(tuner->rival, round->variant.tables, tuner->weights);
    if (status == MODEL_OK) status = step_through(tuner, plan, round, winners);
    unload_tables(tuner->rival);
    TRY(pardon(tuner, status));
  }
  return MODEL_OK;
}

static model_status search_into(const struct tuner *tuner, struct tuning_file *file) {
  const struct plan_to_try *plan;
  struct winner *winners;
  double speedup;
  write_known(file, SEARCH.options, SEARCH.results);
  TRY(find_plan(tuner, &plan, &speedup));
  if (SEARCH.model) write_result(file, SEARCH.model, plan->choice, speedup);
  TRY_NEW(tuner->m, winners, plan->layer_count);
  for (size_t i = 0; i < plan->layer_count; i++)
    winners[i] = (struct winner){SEARCH.by_the_rules, 1};
  model_status status = plan->round_count ? find_kernels(tuner, plan, winners) : MODEL_OK;
  for (size_t i = 0; i < plan->layer_count; i++)
    write_result(file, plan->layers[i], winners[i].choice, winners[i].speedup);
  free(winners);
  return status;
}

/* One file holds the times of one device and driver, and none of its results may be lost. */
static model_status check_tuning_file(model_instance *m, const char *path) {
  char driver[2 * LONGEST_TEXT];
  name_driver(&m->device, driver, sizeof driver);
  if (SEARCH.device &&
      !(is_same_name(SEARCH.device, m->device.own_name) && is_same_name(SEARCH.driver, driver)))
    return FAIL(m, MODEL_ERROR_ARGUMENT,
                "this export was made from a tuning file for %s (%s), and this is %s. Probe this "
                "device, and export again",
                SEARCH.device, SEARCH.driver, m->device.name);
  if (holds_only(m, path, SEARCH.checksum)) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_ARGUMENT,
              "%s is not the tuning file that this export was made from, so its contents would be "
              "lost. Export again with it, or choose another name",
              path);
}

static model_status tune_device(model_instance *m, struct weights *weights, const char *path) {
  struct tuning_file file = {.path = path};
  struct tuner tuner = {.m = m, .weights = weights};
  TRY(check_tuning_file(m, path));
  TRY_NEW(m, tuner.rival, 0);
  *tuner.rival = *m;
  model_status status = open_tuning_file(m, &file);
  if (status == MODEL_OK) status = close_tuning_file(m, &file, search_into(&tuner, &file));
  free(tuner.rival);
  unload_tables(m);
  return status;
}
